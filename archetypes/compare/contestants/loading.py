"""A contestant's middleware, rules and builder, loaded alike in a comparison and once shipped."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from archetypes.loading import load_object

BUNDLED = Path(__file__).parents[1]
_BY_POSITION = ("model", "tools")
_BY_NAME = (*_BY_POSITION, "system_prompt", "limits", "middleware")
_MEMORY = ("checkpointer", "store")  # a graph can be given these once it is built


def load_middleware(given: Any) -> Any:
    """Middleware, or what makes it, as an object or as `module:attr`."""
    found = load_object(given) if isinstance(given, str) else given
    return found() if callable(found) else found


def bundled_rules(file: str | Path, tools: Sequence[BaseTool]) -> list[Any]:
    """The reflex's rules for these tools. The suite's families share a file, but not all tools."""
    from archetypes.reflex import load_rules

    names = {None, *(tool.name for tool in tools)}
    return [rule for rule in load_rules(BUNDLED / file) if rule.tool in names]


def own_graph(source: Any, model: Any, tools: Sequence[BaseTool], **options: Any) -> Any:
    """Your graph, or what your function builds when it is called as a comparison calls it."""
    source = load_object(source) if isinstance(source, str) else source
    is_ready_made = hasattr(source, "invoke")
    names = {} if is_ready_made else takes(source)
    offered = {"model": model, "tools": list(tools), "middleware": []}
    offered |= {name: options.pop(name) for name in _BY_NAME if name in options}
    if offered["middleware"] and "middleware" not in names:
        options["middleware"] = offered["middleware"]
    own = () if is_ready_made else inspect.signature(source).parameters
    memory = {key: options.pop(key) for key in _MEMORY if key in options and key not in own}
    if is_ready_made and options:
        raise TypeError(f"a compiled graph takes no {min(options)!r}")
    if not is_ready_made:
        source = source(**{name: offered[thing] for thing, name in names.items()} | options)
    return source.copy(memory) if memory else source


def takes(build: Callable[..., Any]) -> dict[str, str]:
    """What a user's builder calls each thing that it can be given."""
    parameters = list(inspect.signature(build).parameters.values())
    names = {each.name: each.name for each in parameters if each.name in _BY_NAME}
    for thing, each in zip(_BY_POSITION, parameters, strict=False):
        is_required = each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        if is_required and each.name not in (*_BY_NAME, *_MEMORY):
            names.setdefault(thing, each.name)
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        names["system_prompt"] = "system_prompt"
    return names
