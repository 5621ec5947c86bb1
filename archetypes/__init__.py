"""Six agent architectures, each a drop-in for `langchain.agents.create_agent`."""

from archetypes import registry
from archetypes.errors import ModelError
from archetypes.kit.limits import Limits

__all__ = ["Limits", "ModelError", "registry"]
