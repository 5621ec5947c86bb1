"""Where a model comes from: a spec such as `local` or `openai:gpt-4o`, a recording or a script."""

from archetypes.models.recording.miss import NotRecorded
from archetypes.models.recording.model import recorded
from archetypes.models.scripted import ScriptedModel
from archetypes.models.specs import resolve

__all__ = ["NotRecorded", "ScriptedModel", "recorded", "resolve"]
