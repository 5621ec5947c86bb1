"""A reflex's rules."""
