"""The error for a request that a recording lacks."""

from langgraph.errors import GraphBubbleUp

from archetypes.errors import InputError


# Middleware and tool nodes let a `GraphBubbleUp` through, where they would retry or word an error.
class NotRecorded(InputError, GraphBubbleUp):
    """Offline, a model was sent a request that is not recorded. The message shows the change."""
