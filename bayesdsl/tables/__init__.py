"""Users' tables, read and written a chunk at a time.

`opening` turns any source into a `Table`, `observations` encodes its cells for a model, and
`writing` writes rows out. Only `options` may be imported without loading polars.
"""
