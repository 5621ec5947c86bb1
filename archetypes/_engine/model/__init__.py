"""The one path for a model call."""
