"""The user's `response_format`: asking for it, and checking what comes back."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from langchain.agents.middleware import ModelRequest
from langchain.agents.structured_output import (
    AutoStrategy,
    OutputToolBinding,
    ProviderStrategy,
    ResponseFormat,
    ToolStrategy,
)
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from archetypes._types.json_text import json_objects
from archetypes._types.repairs import decoded
from archetypes._types.signals import Stop, Unusable
from archetypes.models.clients import takes_schema_beside_tools

# The one field around a union, since no provider takes a union as a whole schema.
_EITHER = "response"


def as_strategy(wanted: Any) -> ResponseFormat[Any] | None:
    if wanted is None or isinstance(wanted, ToolStrategy | ProviderStrategy):
        return wanted
    schema = wanted.schema if isinstance(wanted, AutoStrategy) else wanted
    # Without a title, LangChain makes up another name each time that it reads the schema.
    if isinstance(schema, dict) and "title" not in schema:
        return AutoStrategy({"title": "Response"} | schema)
    return wanted if isinstance(wanted, AutoStrategy) else AutoStrategy(schema)


@lru_cache
def _as(strategy: type, auto: AutoStrategy[Any]) -> Any:
    """Making one writes out the whole JSON schema."""
    return strategy(auto.schema)


def _forms(wanted: Any) -> dict[str, OutputToolBinding[Any]]:
    """Each accepted form by name: a union has several."""
    strategy = as_strategy(wanted)
    if strategy is None:
        return {}
    if isinstance(strategy, ProviderStrategy):
        specs = [strategy.schema_spec]
    elif isinstance(strategy, ToolStrategy):
        specs = strategy.schema_specs
    else:
        specs = _as(ToolStrategy, strategy).schema_specs
    return {spec.name: OutputToolBinding.from_schema_spec(spec) for spec in specs}


def output_schema(wanted: Any) -> dict[str, Any]:
    schemas: list[Any] = [form.tool.args_schema for form in _forms(wanted).values()]
    if len(schemas) == 1:
        return schemas[0] | {"title": "Response"}
    shared = {name: part for schema in schemas for name, part in schema.get("$defs", {}).items()}
    options = [{key: part for key, part in each.items() if key != "$defs"} for each in schemas]
    around = {"type": "object", "properties": {_EITHER: {"anyOf": options}}, "required": [_EITHER]}
    return {"title": "Response"} | around | ({"$defs": shared} if shared else {})


def native_output(request: ModelRequest[Any]) -> tuple[dict[str, Any], list[BaseTool]]:
    """The settings that ask for the format, if the model takes them, and the tools that do too."""
    strategy, forms = as_strategy(request.response_format), _forms(request.response_format)
    capable = (request.model.profile or {}).get("structured_output")
    capable = capable and (not request.tools or takes_schema_beside_tools(request.model))
    if isinstance(strategy, AutoStrategy) and capable and len(forms) == 1:
        strategy = _as(ProviderStrategy, strategy)
    settings = strategy.to_model_kwargs() if isinstance(strategy, ProviderStrategy) else {}
    return settings, [form.tool for form in forms.values()]


def read_output(wanted: Any, reply: AIMessage) -> Any:
    """The typed value in the reply's tool call or text."""
    forms = _forms(wanted)
    given = [(call["name"], call["args"]) for call in reply.tool_calls]
    attempts = [
        (form, reading)
        for name, whole in given or [("", data) for data in json_objects(reply.text)]
        for data in _unwrapped(whole, len(forms) > 1 and name not in forms)
        for form in ([forms[name]] if name in forms else _closest(list(forms.values()), data))
        for reading in (data, {key: decoded(value) for key, value in data.items()})
    ]
    problem = "it holds no JSON object with the fields asked for"
    for form, data in attempts:
        if isinstance(form.schema, dict):
            error = best_match(validator_for(form.schema)(form.schema).iter_errors(data))
            if error:
                problem = error.message
                continue
        try:
            return form.parse(data)
        except ValueError as invalid:
            problem = str(invalid)
    raise Unusable(problem)


def _unwrapped(data: dict[str, Any], is_union: bool) -> list[dict[str, Any]]:
    inner = decoded(data[_EITHER]) if is_union and list(data) == [_EITHER] else None
    return [inner, data] if isinstance(inner, dict) else [data]


def _closest(forms: list[OutputToolBinding[Any]], data: dict[str, Any]) -> list[Any]:
    """A form whose fields are all optional takes anything, so the keys must say which is meant."""

    def strangers(form: Any) -> int:
        fields = form.tool.args_schema.get("properties")
        return len(data.keys() - fields.keys()) if fields else 0

    fewest = min(map(strangers, forms), default=0)
    is_unrelated = bool(data) and fewest == len(data)
    return [] if is_unrelated else [form for form in forms if strangers(form) == fewest]


def from_plain_text(wanted: Any, text: Any) -> Any:
    """For an agent with no model: a pydantic format may have a validator that reads text."""
    for form in _forms(wanted).values():
        if form.schema_kind == "pydantic":
            with suppress(ValueError):
                return form.parse(text)
    raise Stop("it is not JSON of that form, and there is no model to convert it")


def read_native_output(wanted: Any, reply: AIMessage) -> tuple[Any, ToolMessage | None]:
    """The typed value if this reply gives it, and the result that its call needs in the thread."""
    forms = _forms(wanted)
    calls = [call for call in reply.tool_calls if call["name"] in forms]
    if calls and len(reply.tool_calls) > 1:
        raise Unusable(f"call {calls[0]['name']} once and alone, after the other tools")
    if calls:
        value = read_output(wanted, reply)
        text = getattr(wanted, "tool_message_content", None)
        text = text or f"Returning structured response: {value}"
        return value, ToolMessage(text, tool_call_id=calls[0]["id"], name=calls[0]["name"])
    if forms and not reply.tool_calls:
        # A plain answer is put into the format by a call of its own, at the turn's end.
        with suppress(Unusable):
            return read_output(wanted, reply), None
    return None, None
