"""The one path for a tool call."""
