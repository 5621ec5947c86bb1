"""What is known of a tool: its effect, its arguments, and how to show it to a model."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from archetypes._types.json_text import to_json
from archetypes._types.steps import Effect
from archetypes.errors import InputError

MARKS = ("effect", "undo", "read_back", "agent")  # the keys of its metadata that a thread may store
_NOT_A_CONSTRAINT = {"type", "title", "description", "properties", "required", "items", "enum"}
_NOT_A_CONSTRAINT |= {"anyOf", "oneOf", "format"}
_parameters: dict[int, dict[str, Any]] = {}


def marks_of(tool: BaseTool | None) -> Mapping[str, Any]:
    return (tool and tool.metadata) or {}


def effect_of(tool: BaseTool | None) -> Effect:
    """What calling it does. An unmarked tool counts as a write."""
    return marks_of(tool).get("effect", "write")


def is_marked(tool: BaseTool | None) -> bool:
    """Whether it declares its effect. One that does not may only read."""
    return "effect" in marks_of(tool)


def is_agent(tool: BaseTool | None) -> bool:
    """Whether `as_tool` made it. All that it changes is then done by calls that are traced."""
    return "agent" in marks_of(tool)


def is_archetype(tool: BaseTool | None) -> bool:
    return marks_of(tool).get("agent") == "archetype"


def undo_of(tool: BaseTool | None) -> str | None:
    """The name of the tool that takes this one's change back."""
    return _tool_named(tool, "undo")


def read_back_of(tool: BaseTool | None) -> str | None:
    """The name of the `read` tool that shows what this one did."""
    return _tool_named(tool, "read_back")


def _tool_named(tool: BaseTool | None, key: str) -> str | None:
    named = marks_of(tool).get(key)
    return getattr(named, "name", named)


def check_effects(tools: Mapping[str, BaseTool]) -> None:
    for name, tool in tools.items():
        if effect_of(tool) not in get_args(Effect):
            choices = ", ".join(get_args(Effect))
            raise InputError(
                f"tool {name} has the effect {effect_of(tool)!r}; use one of {choices}"
            )
        if not (callable(failed := marks_of(tool).get("failed", False)) or failed is False):
            raise InputError(f"`failed` of tool {name} must be a function of its result, or False")


def parameters_of(tool: BaseTool) -> dict[str, Any]:
    """The JSON schema of the arguments that a model may give. Injected ones are left out."""
    if id(tool) not in _parameters:
        schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
        _parameters[id(tool)] = {"type": "object", "properties": {}} | schema
        # Tools are not hashable, so the cache is keyed by identity and follows their lifetime.
        weakref.finalize(tool, _parameters.pop, id(tool), None)
    return _parameters[id(tool)]


def describe(tools: Iterable[BaseTool], heading: str = "Tools") -> str:
    """A line for each tool, in a fraction of the tokens that its JSON schema takes."""
    lines = [
        f"- {tool.name}({_fields(parameters_of(tool))}): {' '.join(tool.description.split())}"
        for tool in tools
    ]
    return f"{heading}:\n" + "\n".join(lines) if lines else "There are no tools."


def _fields(schema: Mapping[str, Any]) -> str:
    fields = []
    for name, field in schema.get("properties", {}).items():
        optional = "" if name in schema.get("required", ()) else "?"
        note = f" ({field['description']})" if _is_dict(field) and "description" in field else ""
        fields.append(f"{name}{optional}: {_kind(field)}{note}")
    return ", ".join(fields)


def _kind(schema: Any) -> str:
    """The type, and then all else that the schema asks, such as a `pattern` or a `default`."""
    if not _is_dict(schema):
        return "any"
    rest = (f" {key}={to_json(v)}" for key, v in schema.items() if key not in _NOT_A_CONSTRAINT)
    return _bare_kind(schema) + "".join(rest)


def _bare_kind(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(to_json(value) for value in schema["enum"])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(map(_kind, options))
    if "items" in schema:
        return f"[{_kind(schema['items'])}]"
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    kind = schema.get("format") or schema.get("type", "any")
    return kind if isinstance(kind, str) else "|".join(kind)


def _is_dict(schema: Any) -> bool:
    """JSON Schema also allows `true` where a schema is expected."""
    return isinstance(schema, dict)
