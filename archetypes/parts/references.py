"""References from one step of a plan to another's result: `#E1`, or `#E1.field` for JSON."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from archetypes.kit import to_json

# A colour such as #E6E6FA is no reference, and nor is a ticket such as #E1042.
_REFERENCE = re.compile(r"#E(\d{1,3})(?![A-Za-z0-9])((?:\.\w+)*)")
_WORDS_IN_A_VALUE = 3


def references_in(value: Any) -> set[int]:
    return {int(found[1]) for found in _REFERENCE.finditer(to_json(value))}


def needs_reading(value: Any, results: Mapping[int, str]) -> bool:
    """Whether a reference points at prose, or at a field that is not there, and not at a value."""
    for found in _REFERENCE.finditer(to_json(value)):
        target = _target(found, results)
        is_prose = isinstance(target, str) and len(target.split()) > _WORDS_IN_A_VALUE
        # A whole record suits an argument of its own, but not the middle of a sentence or a sum.
        is_record = isinstance(target, dict | list) and not found[2]
        if target is None or is_prose or is_record:
            return True
    return False


def substituted(value: Any, results: Mapping[int, str]) -> Any:
    def target(found: re.Match[str]) -> Any:
        looked_up = _target(found, results)
        return found[0] if looked_up is None else looked_up

    def as_text(found: re.Match[str]) -> str:
        return part if isinstance(part := target(found), str) else to_json(part)

    def replace(text: str) -> Any:
        whole = _REFERENCE.fullmatch(text)
        return target(whole) if whole and whole[2] else _REFERENCE.sub(as_text, text)

    return _map_strings(value, replace)


def _target(reference: re.Match[str], results: Mapping[int, str]) -> Any:
    target: Any = results.get(int(reference[1]))
    with suppress(ValueError, TypeError, RecursionError):
        if isinstance(decoded := json.loads(target), dict | list):
            target = decoded
    for key in reference[2].split(".")[1:]:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(key) if isinstance(target, dict) else None
    return target


def _map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
