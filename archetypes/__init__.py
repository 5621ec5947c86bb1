"""Seven agent architectures, each a drop-in for `langchain.agents.create_agent`."""

from archetypes import registry
from archetypes._types.limits import Limits
from archetypes.errors import ModelError

__all__ = ["Limits", "ModelError", "registry"]
