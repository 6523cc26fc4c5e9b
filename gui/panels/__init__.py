"""The views of a spec that surround its text."""
