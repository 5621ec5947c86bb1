"""All that an archetype is written in. The bundled six use nothing else of the engine.

Each name is imported when it is first used, since `archetypes list` must not wait for LangGraph.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from archetypes.errors import InputError, ModelError
    from archetypes.kit.agent_tool import as_tool, name_of, tools_of
    from archetypes.kit.arguments import argument_problems, fit_arguments, known_name
    from archetypes.kit.decisions import Action, Answer, Brief, Decision, Verdict
    from archetypes.kit.graph import Agent, AgentGraph
    from archetypes.kit.json_text import json_objects, to_json
    from archetypes.kit.limits import Limits
    from archetypes.kit.options import Model, Options, Tools, at_least
    from archetypes.kit.roles import Ask, Coach, Protocol, Question, Role
    from archetypes.kit.run import Run
    from archetypes.kit.scratch import Scratch
    from archetypes.kit.signals import NoUsableReply, Stop, Unusable
    from archetypes.kit.steps import Call, Status, Step, Usage
    from archetypes.kit.tools import effect_of, is_marked, parameters_of, read_back_of, undo_of

__all__ = [
    "Action",
    "Agent",
    "AgentGraph",
    "Answer",
    "Ask",
    "Brief",
    "Call",
    "Coach",
    "Decision",
    "InputError",
    "Limits",
    "Model",
    "ModelError",
    "NoUsableReply",
    "Options",
    "Protocol",
    "Question",
    "Role",
    "Run",
    "Scratch",
    "Status",
    "Step",
    "Stop",
    "Tools",
    "Unusable",
    "Usage",
    "Verdict",
    "argument_problems",
    "as_tool",
    "at_least",
    "effect_of",
    "fit_arguments",
    "is_marked",
    "json_objects",
    "known_name",
    "name_of",
    "parameters_of",
    "read_back_of",
    "to_json",
    "tools_of",
    "undo_of",
]

_MODULES = (
    *("limits", "steps", "signals", "json_text", "scratch", "tools", "arguments", "decisions"),
    *("roles", "options", "run", "graph", "agent_tool"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for path in ("archetypes.errors", *(f"{__name__}.{each}" for each in _MODULES)):
            if hasattr(module := import_module(path), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
