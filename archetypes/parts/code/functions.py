"""The tools as Python functions: what the model is told of them, and how a call is read."""

import builtins
import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, StructuredTool

from archetypes.kit import Action, InputError, Unusable, describe, fit_arguments, parameters_of

# It has no function, since the archetype itself carries its calls out.
RUN_PYTHON = StructuredTool(
    name="run_python",
    description="Run Python code.",
    args_schema={
        "type": "object",
        "properties": {"code": {"type": "string"}},
        "required": ["code"],
    },
)


def as_run_python(tools: Sequence[BaseTool]) -> tuple[BaseTool, str]:
    """The one tool that the model is offered, and the functions that its prompt lists."""
    renamed = [
        t if t.name == _name(t.name) else t.model_copy(update={"name": _name(t.name)})
        for t in tools
    ]
    return RUN_PYTHON, describe(renamed, "Functions") if tools else ""


def check_code(reply: AIMessage) -> None:
    for call in reply.tool_calls:
        if call["name"] == RUN_PYTHON.name and not isinstance(call["args"].get("code"), str):
            raise Unusable("run_python takes one argument, `code`, which is text")


def functions(tools: Iterable[str]) -> dict[str, str]:
    """Each tool's name, by that of its function."""
    names: dict[str, str] = {}
    for tool in tools:
        if (other := names.setdefault(_name(tool), tool)) != tool:
            raise InputError(f"the tools {other} and {tool} have one name in Python; rename one")
    return names


def _name(tool: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", tool)
    is_taken = keyword.iskeyword(name) or name in _BUILT_IN or name == RUN_PYTHON.name
    return name + "_" * is_taken


# Not what `site` or a notebook adds, which differs from one process to the next.
_BUILT_IN = {
    name for name, it in vars(builtins).items() if getattr(it, "__module__", "") == "builtins"
}


def as_action(
    tools: Mapping[str, BaseTool], name: str, values: list[Any], named: dict[str, Any]
) -> Action:
    """Raises as Python would. A tool would ignore an unknown argument, such as `dry_run=True`."""
    if name not in tools:
        raise NameError(f"name {_name(name)!r} is not defined")
    tool, schema = tools[name], parameters_of(tools[name])
    fields = list(schema["properties"])
    placed = dict(zip(fields, values, strict=False))
    args = fit_arguments(tool, placed | named)
    known = {*fields, *getattr(tool.args_schema, "model_fields", ())}
    is_open = schema.get("additionalProperties", not fields and isinstance(tool.args_schema, dict))
    if len(placed | named) < len(values) + len(named) or not (is_open or known.issuperset(args)):
        raise TypeError(f"{_name(name)}() takes only these arguments, once each: {fields}")
    return Action.model_construct(tool=name, args=args)
