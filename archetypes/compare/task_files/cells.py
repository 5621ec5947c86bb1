"""Read one value of a row, whichever kind of file it came from."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from numbers import Number
from typing import Any

from archetypes.compare.common.tasks import Message
from archetypes.compare.logs.messages import Broken, paired, read_messages
from archetypes.compare.task_files.columns import NAMES
from archetypes.errors import InputError
from archetypes.files import data_files
from archetypes.files.tables import column_name, tidied
from archetypes.files.workbooks import Unreadable, scalar_text

MAX_TEXT_CHARS = 131_072
_CALL_FORM = '[{"tool": "NAME", "args": {…}}], or [] for none'
_HISTORY_FORM = '[{"role": "user", "content": "…"}, …], or rename the column'
_LIST_OF_TEXTS = re.compile(r"""\[\s*(?:["'].*["']\s*)?\]""", re.DOTALL)
_CALL_KEYS = {"tool": "tool", "name": "tool", "args": "args", "arguments": "args", "kwargs": "args"}

Row = Mapping[str, Any]


def text(row: Row, column: str) -> str:
    return _scalar(*_cell(row, column))


def _cell(row: Row, column: str) -> tuple[Any, str]:
    name = next((name for name in NAMES.get(column, ()) if name in row), column)
    return row.get(name), name


def _scalar(value: Any, name: str) -> str:
    if isinstance(value, Unreadable):
        raise InputError(f"`{name}` {value.why}")
    if not isinstance(value, str | Number | date | time | None):
        raise InputError(f"`{name}` must be text or a number")
    written = tidied(scalar_text(value))
    if len(written) > MAX_TEXT_CHARS:
        raise InputError(f"`{name}` is over the limit of {MAX_TEXT_CHARS:,} characters")
    if re.search("[\ud800-\udfff]", written):
        raise InputError(f"`{name}` holds half of a \\u escape pair")
    return written


def items(row: Row, column: str, separators: list[str]) -> list[str]:
    """A list, or text that is split at the first of the separators that it holds."""
    value, name = _cell(row, column)
    value = value.tolist() if _is_array(value) else value
    if isinstance(value, Unreadable) or not isinstance(value, list | tuple):
        written = _scalar(value, name)
        separator = next((each for each in separators if re.search(each, written)), None)
        value = re.split(separator, written) if separator else [written]
        if separators and _LIST_OF_TEXTS.fullmatch(written):
            with suppress(InputError):  # it only looks like one
                value = _structure(written, name, "a list")
    return [item for each in value if (item := _scalar(each, name))]


def texts(row: Row, column: str) -> list[str]:
    """Prose has `;` and brackets in it, so a cell is a JSON list, or is split at `|` or lines."""
    value = row.get(column)
    if isinstance(value, str) and re.fullmatch(r"\[.*\]", tidied(value), re.DOTALL):
        value = _structure(_scalar(value, column), column, '["first", "second"]')
    if isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
        raise InputError(f"`{column}` is a list of texts; in YAML, quote one that holds `: `")
    return items({column: value}, column, [r"\|", r"\n"])


def calls(row: Row, column: str) -> list[dict[str, Any]] | None:
    """None for a blank cell, which is not an empty list."""
    if not is_filled(value := row.get(column)):
        return None
    if isinstance(value, str | Unreadable):
        written = _scalar(value, column)
        value = [] if written.lower() == "none" else _structure(written, column, _CALL_FORM)
    data_files.check_depth(value, f"`{column}`")
    listed: Any = value if isinstance(value, list | tuple) or _is_array(value) else [value]
    return [_call(each, column) for each in listed]


def history(row: Row) -> list[Message]:
    value: Any = row.get("history")
    if not is_filled(value):
        return []
    if isinstance(value, str | Unreadable):
        value = _structure(_scalar(value, "history"), "history", _HISTORY_FORM)
    data_files.check_depth(value, "`history`")
    try:
        listed = list(value) if _is_array(value) else value
        if isinstance(listed, list) and any(isinstance(each, str) for each in listed):
            raise Broken("a message does not say whose it is")
        return paired(read_messages(_with_numbers(listed)))
    except Broken as cause:
        raise InputError(f"`history`: {cause}; write {_HISTORY_FORM}") from None


def _with_numbers(value: Any, is_argument: bool = False) -> Any:
    """A file's numbers are read as text, which in a call's arguments they are not."""
    if isinstance(value, dict):
        inside = ("args", "arguments", "input")
        return {k: _with_numbers(v, is_argument or k in inside) for k, v in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each, is_argument) for each in value]
    is_number = is_argument and isinstance(value, data_files.Unquoted)
    return json.loads(value.lower()) if is_number else value


def _call(given: Any, column: str) -> dict[str, Any]:
    fields = given.items() if isinstance(given, Mapping) else [("", None)]
    call: dict[Any, Any] = {_CALL_KEYS.get(column_name(key)): value for key, value in fields}
    arguments = call.get("args") or {}
    if None in call or not isinstance(call.get("tool"), str) or not isinstance(arguments, Mapping):
        raise InputError(f"`{column}` should be {_CALL_FORM}")
    return {"tool": tidied(call["tool"]), "args": {str(k): v for k, v in arguments.items()}}


def _structure(written: str, column: str, form: str) -> Any:
    """JSON, or what pandas writes for a list."""
    try:
        [(_, value)] = data_files.json_values(written, f"`{column}`", numbers_as_text=True)
    except ValueError:
        try:
            value = ast.literal_eval(written)
        except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            hint = ", with straight quotes" if re.search("[“”«»„]", written) else ""
            raise InputError(f"`{column}` is not JSON; write {form}{hint}") from None
    return value


def json_value(value: Any) -> Any:
    if not isinstance(value, str | Unreadable):
        return plain(value)
    written = _scalar(value, "end_state")
    if not written.startswith(("{", "[")):
        return written
    (_, state), *more = data_files.json_values(written, "`end_state`", numbers_as_text=True)
    if more:
        raise InputError("`end_state` should be one JSON value")
    return state


def plain(value: Any, depth: int = 0) -> Any:
    """As JSON whose values are text, whichever format they came from."""
    if depth > data_files.MAX_DEPTH:
        raise InputError(f"it is nested too deeply; the limit is {data_files.MAX_DEPTH} levels")
    if value is None or isinstance(value, Unreadable):
        return None
    if isinstance(value, Mapping):
        return {str(key): plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) or _is_array(value):
        return [plain(each, depth + 1) for each in value]
    return scalar_text(value)


def is_filled(value: Any) -> bool:
    is_many = isinstance(value, Mapping | list | tuple) or _is_array(value)
    return is_many or bool(scalar_text(value).strip())


def _is_array(value: Any) -> bool:
    """A data frame from Parquet or Arrow holds its lists as arrays."""
    return bool(getattr(value, "ndim", 0))
