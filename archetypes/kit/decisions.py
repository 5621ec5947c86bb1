"""Typed decisions: how a pydantic model is described to the model, and read from its reply."""

import json
import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Annotated, Any, Self, TypeVar

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.json_schema import dereference_refs
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from archetypes._engine.model.replies import json_objects
from archetypes.kit.arguments import argument_problems, mend_arguments, mend_name
from archetypes.kit.signals import Unusable
from archetypes.kit.tools import parameters_of

# A server that constrains decoding ends a rambling thought here. A longer one is still accepted.
Brief = Annotated[str, Field(json_schema_extra={"maxLength": 300})]
# Bounds that some servers cannot compile to a grammar. Validation still applies them.
_NOT_FOR_GRAMMARS = {"pattern", "maxLength", "maxItems", "format", "description", "default"}


class Decision(BaseModel):
    """A reply that code acts on. A field's description tells the model what to write there."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def __str__(self) -> str:
        """How the decision reads in the trace."""
        return "; ".join(
            f"{name.replace('_', ' ')}: {value}"
            for name, value in self
            if isinstance(value, str | bool) and value != ""
        )


class Action(Decision):
    """A call that the model wants made. It is checked against the tools that the model saw."""

    model_config = ConfigDict(json_schema_extra={"action": "exact"})

    tool: str = Field(validation_alias=AliasChoices("tool", "name"))
    args: dict[str, Any] = Field(default={}, validation_alias=AliasChoices("args", "arguments"))

    def __str__(self) -> str:
        return f"{self.tool}({json.dumps(self.args, ensure_ascii=False, default=str)})"

    def placeholders(self) -> Collection[str]:
        """The arguments whose value is not known yet."""
        return ()

    @model_validator(mode="after")
    def _fits_its_tool(self, info: ValidationInfo) -> Self:
        if not info.context:
            return self
        tools = info.context["tools"]
        self.tool = mend_name(self.tool, tools)
        if self.tool not in tools:
            raise ValueError(f"there is no tool {self.tool!r}; the tools are {list(tools)}")
        self.args = mend_arguments(tools[self.tool], self.args)
        if problems := argument_problems(tools[self.tool], self.args, self.placeholders()):
            raise ValueError(f"bad arguments for {self.tool}: {'; '.join(problems)}")
        if (self.tool, self.args) in info.context["rejected"]:
            raise ValueError(f"the user rejected {self}; do not propose it again")
        return self


class Answer(Decision):
    """The way out of a loop. A small model picks this from a union, but seldom writes a null."""

    answer: str = Field(description="the final answer")

    @field_validator("answer")
    @classmethod
    def _is_not_blank(cls, answer: str) -> str:
        if not answer.strip():
            raise ValueError("it is blank")
        return answer.strip()


class Critique(Decision):
    why: Brief = Field(description="one short sentence")
    correct: bool


D = TypeVar("D", bound=Decision)


@cache
def _own_schema(decision: type[Decision]) -> dict[str, Any]:
    schema = dereference_refs(decision.model_json_schema())
    schema.pop("$defs", None)
    return schema


def json_schema(decision: type[Decision], tools: Collection[BaseTool]) -> dict[str, Any]:
    """The decision's schema with every field required, and each action as a choice of tools."""

    def tighten(schema: dict[str, Any]) -> dict[str, Any]:
        if "action" in schema:
            choices = [_call_schema(tool, schema["action"] == "planned") for tool in tools]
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
    if planned:  # any argument may be a reference to an earlier step, which is a string
        arguments["properties"] = {
            name: field if field == {"type": "string"} else {"anyOf": [field, {"type": "string"}]}
            for name, field in arguments["properties"].items()
        }
    return _object({"tool": {"type": "string", "enum": [tool.name]}, "args": arguments})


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
            return '{"tool": <name>, "args": {...}}'
        if "anyOf" in schema:
            return " or ".join(draw(option, hint) for option in schema["anyOf"])
        if "items" in schema:
            return f"[{draw(schema['items'], hint)}, ...]"
        if "properties" in schema:
            fields = (f'"{name}": {draw(f, name)}' for name, f in schema["properties"].items())
            return "{" + ", ".join(fields) + "}"
        if "enum" in schema:
            return " or ".join(map(json.dumps, schema["enum"]))
        return {"null": "null", "boolean": "true or false"}.get(schema["type"], f"<{hint}>")

    return draw(_own_schema(decision), "")


@cache
def names_tools(decision: type[Decision]) -> bool:
    return '"tool": <name>' in outline(decision)


def read_decision(decision: type[D], reply: AIMessage, context: dict[str, Any]) -> D:
    """Finds the decision in a tool call or in the text, whichever way the model gave it."""
    candidates = [call["args"] for call in reply.tool_calls] + json_objects(reply.text)
    problem = Unusable("it holds no JSON object")
    for data in reversed(candidates):
        try:
            return validate(decision, data, context)
        except Unusable as unusable:
            problem = unusable
    raise problem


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
