"""JSON as models and tools write it: in any language, and amid other text."""

import json
from typing import Any

DECODER = json.JSONDecoder(strict=False)
_MAX_FALSE_STARTS = 50


def to_json(value: Any) -> str:
    """One line of JSON, with every letter as it is."""
    return json.dumps(value, ensure_ascii=False, default=str)


def json_objects(text: str) -> list[dict[str, Any]]:
    """The whole, outermost JSON objects in the text. Nothing is completed or repaired."""
    found, position, false_starts = [], 0, 0
    while (start := text.find("{", position)) >= 0 and false_starts < _MAX_FALSE_STARTS:
        try:
            data, position = DECODER.raw_decode(text, start)
            found += [data] if can_be_sent(data) else []
        except json.JSONDecodeError as error:
            # Going on from the fault skips the whole objects inside a broken one.
            position, false_starts = max(error.pos, start + 1), false_starts + 1
        except (ValueError, RecursionError):
            break
    return found


def can_be_sent(data: Any) -> bool:
    """Python also reads NaN and half of a surrogate pair, which no request can carry."""
    try:
        json.dumps(data, ensure_ascii=False, allow_nan=False, default=str).encode()
    except ValueError:
        return False
    return True
