"""Which agent takes a turn."""
