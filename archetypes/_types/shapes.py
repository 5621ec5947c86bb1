"""How a `Decision` is described to a model, and read from its reply."""

import json
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.json_schema import dereference_refs
from pydantic import ValidationError

from archetypes._types.arguments import known_name
from archetypes._types.decisions import D, Decision
from archetypes._types.json_text import json_objects
from archetypes._types.repairs import as_a_whole, decoded
from archetypes._types.signals import Unusable
from archetypes._types.tools import parameters_of

# Bounds that some servers cannot compile to a grammar. The prompt lists them, and they are checked.
_NOT_FOR_GRAMMARS = {"pattern", "maxLength", "maxItems", "format", "description", "default"}
_LOOKS_TYPED = re.compile(r'\A\s*(\{|```|<|Action:)|"(answer|tool|name)"\s*:')


@cache
def _own_schema(decision: type[Decision]) -> dict[str, Any]:
    schema = dereference_refs(decision.model_json_schema())
    schema.pop("$defs", None)
    return schema


def json_schema(decision: type[Decision], tools: Collection[BaseTool]) -> dict[str, Any]:
    """The decision's schema with every field required, and each action as a choice of tools."""

    def tighten(schema: dict[str, Any]) -> dict[str, Any]:
        if "action" in schema:
            planned = schema["action"] == "planned"
            if tools and (further := _further_fields(schema)):
                return _calls_with({k: tighten(v) for k, v in further.items()}, tools, planned)
            choices = [_call_schema(tool, planned) for tool in tools]
            return {"anyOf": choices} if len(choices) > 1 else (choices or [{"type": "null"}])[0]
        tight = {k: v for k, v in schema.items() if k not in ("title", "description", "default")}
        if "anyOf" in schema:
            options = [tighten(option) for option in schema["anyOf"]]
            tight["anyOf"] = [one for option in options for one in option.get("anyOf", [option])]
        if "items" in schema:
            tight["items"] = tighten(schema["items"])
            if tight["items"] == {"type": "null"}:
                return {"type": "array", "items": {"type": "string"}, "maxItems": 0}
        if "properties" in schema:
            return _object({name: tighten(field) for name, field in schema["properties"].items()})
        return tight

    return {"title": decision.__name__} | tighten(_own_schema(decision))


def _object(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _call_schema(tool: BaseTool, planned: bool) -> dict[str, Any]:
    arguments = {"additionalProperties": False} | _for_grammar(parameters_of(tool))
    if planned:  # any argument may be left for later, or be a reference, which is a string
        arguments.pop("required", None)
        arguments["properties"] = {
            name: field if field == {"type": "string"} else {"anyOf": [field, {"type": "string"}]}
            for name, field in arguments["properties"].items()
        }
    return _object({"tool": {"type": "string", "enum": [tool.name]}, "args": arguments})


def _further_fields(action: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a subclass of `Action` adds."""
    return {k: v for k, v in action["properties"].items() if k not in ("tool", "args")}


def _calls_with(
    further: dict[str, Any], tools: Collection[BaseTool], planned: bool
) -> dict[str, Any]:
    """One object for all tools, so that the further fields are not repeated for each of them."""
    each = (_call_schema(tool, planned)["properties"]["args"] for tool in tools)
    arguments = list({json.dumps(schema): schema for schema in each}.values())
    name = {"type": "string", "enum": [tool.name for tool in tools]}
    args = {"anyOf": arguments} if len(arguments) > 1 else arguments[0]
    return _object({"tool": name, **further, "args": args}) | {"required": ["tool", "args"]}


def _for_grammar(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_for_grammar(option) for option in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _for_grammar(v) for key, v in schema.items() if key not in _NOT_FOR_GRAMMARS}
    if isinstance(fields := schema.get("properties"), dict):
        kept["properties"] = {name: _for_grammar(field) for name, field in fields.items()}
    return kept


def ask_for(decision: type[Decision]) -> str:
    return f"Reply with one line of JSON: {outline(decision)}"


@cache
def outline(decision: type[Decision]) -> str:
    """The reply's shape, for the prompt: a server that enforces a schema does not show it."""

    def draw(schema: Mapping[str, Any], hint: str) -> str:
        hint = schema.get("description", hint)
        if "action" in schema:
            further = _further_fields(schema).items()
            optional = (f'"{k}": <optional: {v.get("description", k)}>, ' for k, v in further)
            return '{"tool": <name>, ' + "".join(optional) + '"args": {...}}'
        if "anyOf" in schema:
            return " or ".join(draw(option, hint) for option in schema["anyOf"])
        if "items" in schema:
            return f"[{draw(schema['items'], hint)}, ...]"
        if "properties" in schema:
            fields = (f'"{name}": {draw(f, name)}' for name, f in schema["properties"].items())
            return "{" + ", ".join(fields) + "}"
        if "enum" in schema:
            return " or ".join(map(json.dumps, schema["enum"]))
        if schema.get("type") == "boolean":
            return f"<true or false: {hint}>" if "description" in schema else "true or false"
        return "null" if schema.get("type") == "null" else f"<{hint}>"

    return draw(_own_schema(decision), "")


@cache
def names_tools(decision: type[Decision]) -> bool:
    return '"tool": <name>' in outline(decision)


def check_one_call(reply: AIMessage, name: str) -> None:
    """A typed reply may come as a call. A model that sees tools listed may call those instead."""
    calls = [(known_name(call["name"], [name]), call["args"]) for call in reply.tool_calls]
    if any(call != (name, calls[0][1]) for call in calls):
        raise Unusable(f"nothing ran. Call {name} once, with your whole reply, and no other tool")


def read_decision(decision: type[D], reply: AIMessage, context: dict[str, Any]) -> D:
    """Finds the decision in a tool call or in the text, whichever way the model gave it."""
    check_one_call(reply, decision.__name__)
    whole = reply.tool_calls[0]["args"] if reply.tool_calls else None
    whole = decoded(reply.text.strip().strip("`").removeprefix("json")) if whole is None else whole
    # A decision may name a field that a reply in plain words is taken for.
    field = getattr(decision, "words_go_to", None)
    if isinstance(whole, dict):
        candidates = [as_a_whole(decision, whole)]
    elif field and not _LOOKS_TYPED.search(reply.text):
        candidates = [{field: reply.text}]
    else:  # each may be one piece of a list, or of a broken reply
        candidates = json_objects(reply.text)
    found, problem = [], Unusable("it holds no JSON object")
    for data in reversed(candidates):
        try:
            found.append(validate(decision, data, context))
        except Unusable as unusable:
            problem = unusable
    if not found:
        raise problem
    first, *others = [each for each in found if each.model_fields_set] or found
    if any(other != first for other in others):
        raise Unusable("it holds more than one JSON object; give your whole reply as one")
    return first


def validate(decision: type[D], data: Any, context: dict[str, Any]) -> D:
    try:
        return decision.model_validate(data, context=context)
    except ValidationError as invalid:
        # The arms of a union that the model did not mean fail too, by lacking their fields.
        errors = [error for error in invalid.errors() if error["type"] != "missing"]
        problems = (
            (_place(error["loc"]), error["msg"].removeprefix("Value error, "))
            for error in (errors or invalid.errors())[:5]
        )
        raise Unusable("; ".join(": ".join(filter(None, p)) for p in problems)) from None


def _place(location: tuple[int | str, ...]) -> str:
    """The path in the reply, without pydantic's labels for the arms of a union."""
    return ".".join(str(part) for part in location if re.fullmatch(r"[a-z_0-9]+", str(part)))


def held_to(schema: dict[str, Any]) -> dict[str, Any]:
    """The `response_format` of Chat Completions that constrains a reply to the schema."""
    # Not strict: OpenAI's strict mode refuses tools that have optional arguments.
    return {"type": "json_schema", "json_schema": {"name": schema["title"], "schema": schema}}
