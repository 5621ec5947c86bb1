"""Checks a call's name and arguments, and repairs them where only one reading exists."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from jsonschema.validators import validator_for
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError

from archetypes._types.tools import parameters_of

_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}


def known_name(name: str, names: Collection[str]) -> str:
    """`functions.GetWeather` is `get_weather`. A near miss is left alone: it would be a guess."""
    if name in names:
        return name
    bare = re.sub(r"^(functions?|tools?|default_api)[.:/]|<\|.*", "", name.strip())
    matches = [known for known in names if _letters(known) == _letters(bare)]
    return matches[0] if len(matches) == 1 else name


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def fit_arguments(
    tool: BaseTool, arguments: dict[str, Any], unknown_yet: Collection[str] = ()
) -> dict[str, Any]:
    """The arguments with the names and types that the tool takes, where only one reading exists.

    One in `unknown_yet` may stand for a whole list, so it is not put in one.
    """
    schema = parameters_of(tool)
    fields, fitted = schema["properties"], {}
    for given, value in arguments.items():
        name = known_name(given, fields)
        name = given if name in arguments else name
        kinds = _kinds(fields.get(name))
        if (
            value is None
            and kinds
            and "null" not in kinds
            and name not in schema.get("required", ())
        ):
            continue
        fit = _fit_value(value, kinds)
        fitted[name] = value if given in unknown_yet and fit == [value] else fit
    return fitted


def _kinds(schema: Any) -> list[str]:
    """The JSON types that fit; none if anything does."""
    if not isinstance(schema, dict):
        return []
    if options := schema.get("anyOf") or schema.get("oneOf"):
        kinds = [_kinds(option) for option in options]
        return [kind for option in kinds for kind in option] if all(kinds) else []
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else kind


def _fits(value: Any, kinds: Iterable[str]) -> bool:
    return any(isinstance(value, _PYTHON_TYPES.get(kind, object)) for kind in kinds)


def _fit_value(value: Any, kinds: list[str]) -> Any:
    if not kinds or value is None or _fits(value, kinds):
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if _fits(decoded := json.loads(value), kinds):
                return decoded
    if "string" in kinds and type(value) in (int, float):
        return str(value)
    # "a, b" could be one item or two.
    if "array" in kinds and not (isinstance(value, str) and re.search(r"[,\[\n]", value)):
        return [value]
    return value


def argument_problems(
    tool: BaseTool, arguments: dict[str, Any], unknown_yet: Collection[str] = ()
) -> list[str]:
    """What is wrong with the arguments, a line each, leaving aside those in `unknown_yet`."""
    schema = tool.tool_call_schema
    found: list[tuple[list[Any], str]] = []
    if isinstance(schema, dict):
        errors = validator_for(schema)(schema).iter_errors(dict.fromkeys(unknown_yet) | arguments)
        found = [(list(error.path), error.message) for error in errors]
    elif issubclass(schema, BaseModel) and tool.args_schema is not None:
        try:
            schema.model_validate(arguments)
        except ValidationError as invalid:
            found = [(list(error["loc"]), error["msg"]) for error in invalid.errors()]
    return [
        f"{'.'.join(map(str, path))}: {message}" if path else message
        for path, message in found
        if not (path and path[0] in unknown_yet)
    ]
