"""The call that takes a finished write back."""

from collections.abc import Mapping

from langchain_core.tools import BaseTool

from archetypes.kit import (
    Action,
    argument_problems,
    effect_of,
    fit_arguments,
    json_objects,
    parameters_of,
    undo_of,
)


def undo_call(tools: Mapping[str, BaseTool], write: Action, result: str | None) -> Action | None:
    """The undo tool's arguments are taken by name from the write's JSON result, else its own."""
    tool = tools.get(write.tool)
    undo = tools.get(undo_of(tool) or "")
    if undo is None or effect_of(tool) == "irreversible":
        return None
    known = write.args | (json_objects(result or "") or [{}])[-1]
    wanted = parameters_of(undo)["properties"]
    args = fit_arguments(undo, {name: known[name] for name in wanted if name in known})
    return None if argument_problems(undo, args) else Action(tool=undo.name, args=args)
