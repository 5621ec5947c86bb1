"""A tool's result as data. LangChain has already turned whatever the tool returned into text."""

import ast
import datetime
import json
import re
from contextlib import suppress
from typing import Any

from archetypes._types.json_text import DECODER

_SPACE = re.compile(r"\s*")
_MOMENTS = {"date": datetime.date, "datetime": datetime.datetime, "time": datetime.time}
_ENUM = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|<[\w.]+: ('[^']*'|-?\d+)>""")


def as_data(result: str) -> Any:
    """JSON, or Python's way of writing records. Any other text is returned as it is."""
    text = result.strip()
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=lambda name: None)  # pandas' NaN is a gap
    if text.startswith(("[", "{", "(")) or re.match(r"[A-Z]\w*\(\w+=", text):
        with suppress(ValueError, RecursionError):
            return _one_after_another(text)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            source = _ENUM.sub(lambda found: found[1] or found[2], text)
            return _value(ast.parse(source, mode="eval").body)
    return result


def _one_after_another(text: str) -> list[Any]:
    """JSON lines, which is also how an MCP server's list of records arrives."""
    records, at = [], 0
    while at < len(text):
        if text[at] != "{":
            raise ValueError("no record")
        record, end = DECODER.raw_decode(text, at)
        records.append(record)
        at = space.end() if (space := _SPACE.match(text, end)) else end
    return records


def _value(node: ast.expr | None) -> Any:
    """A list that holds a date, a `Decimal` or a dataclass comes as its `repr`. Nothing is run."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [*map(_value, items)]
        case ast.Dict(keys, values):
            return {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("Decimal"), [ast.Constant(str(digits))]):
            number = json.loads(digits)
            # As text, if a float would lose some of its digits.
            return number if len(digits) <= 16 else digits
        case ast.Call(ast.Name("UUID"), [ast.Constant(text)]):
            return text
        case ast.Call(ast.Attribute(attr=kind), numbers, named) if kind in _MOMENTS:
            zone = "".join(ast.unparse(each.value) for each in named)
            if zone and not re.search(r"\butc\b|TzInfo\((0|UTC)\)", zone, re.IGNORECASE):
                raise ValueError("its time zone would be lost")
            return _MOMENTS[kind](*map(_value, numbers)).isoformat() + "Z" * bool(zone)
        case ast.Call(ast.Name(), [], [_, *_] as fields):
            return {field.arg: _value(field.value) for field in fields}
    if not isinstance(value := node and ast.literal_eval(node), str | int | float | None):
        raise ValueError("JSON has no such value")
    return value
