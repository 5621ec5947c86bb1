"""All that an archetype is written in. The bundled ones use nothing else of the engine.

Each name is imported when it is first used, since `archetypes list` must not wait for LangGraph.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from archetypes._engine.agent.as_tool import as_tool, name_of, tools_of
    from archetypes._types.arguments import argument_problems, fit_arguments, known_name
    from archetypes._types.decisions import Action, Answer, Brief, Decision, Verdict
    from archetypes._types.json_text import json_objects, to_json
    from archetypes._types.limits import Limits, is_cut
    from archetypes._types.options import Model, Options, Tools, at_least
    from archetypes._types.records import as_data
    from archetypes._types.roles import Ask, Coach, Protocol, Question, Role
    from archetypes._types.scratch import Scratch
    from archetypes._types.signals import NoUsableReply, Stop, Unusable
    from archetypes._types.steps import Call, Mismatch, Status, Step, Usage
    from archetypes._types.tools import (
        describe,
        effect_of,
        is_marked,
        parameters_of,
        read_back_of,
        undo_of,
    )
    from archetypes.errors import InputError, ModelError
    from archetypes.kit.graph import Agent, AgentGraph
    from archetypes.kit.run import Run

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
    "Mismatch",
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
    "as_data",
    "as_tool",
    "at_least",
    "describe",
    "effect_of",
    "fit_arguments",
    "is_cut",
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

_TYPES = "limits steps signals json_text records scratch tools arguments decisions roles options"
_MODULES = (
    "errors",
    *(f"_types.{name}" for name in _TYPES.split()),
    *("_engine.agent.as_tool", "kit.run", "kit.graph"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for path in _MODULES:
            if hasattr(module := import_module(f"archetypes.{path}"), name):
                return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
