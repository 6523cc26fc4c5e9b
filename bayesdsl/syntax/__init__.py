"""From text to a syntax tree and back. The only part that knows lark."""
