"""Production logs as tasks: each logged turn is one, and its tools answer from the log."""
