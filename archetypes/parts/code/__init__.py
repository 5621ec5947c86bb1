"""A model's Python: the sandbox, the tools as its functions, and the record that is replayed."""
