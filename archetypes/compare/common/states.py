"""A world's state as JSON, and what has changed between two of them."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any, NotRequired

from typing_extensions import TypedDict

from archetypes.secrets import hide_keys

_SHOWN_CHARS = 80


class Change(TypedDict):
    """`path` has keys and positions. What was added has no `before`, and what went no `after`."""

    path: list[Any]
    before: NotRequired[Any]
    after: NotRequired[Any]


def as_stored(value: Any) -> Any:
    """A copy, such that scoring it again from the folder gives the same."""
    return json.loads(json.dumps(value, default=_plain))


def changes_between(before: Any, after: Any, path: Sequence[Any] = ()) -> Iterator[Change]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = {key: key for key in after if key in before}
    elif isinstance(before, list) and isinstance(after, list):
        pairs = _paired(before, after)
        before, after = dict(enumerate(before)), dict(enumerate(after))
    else:
        if not _is_the_same_number(before, after):
            yield Change(path=list(path), before=before, after=after)
        return
    kept = set(pairs.values())
    yield from (Change(path=[*path, k], before=v) for k, v in before.items() if k not in kept)
    for key, value in after.items():
        if key in pairs:
            yield from changes_between(before[pairs[key]], value, [*path, key])
        else:
            yield Change(path=[*path, key], after=value)


def place(path: Sequence[Any]) -> str:
    return "state" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)


def shown(value: Any) -> str:
    # Before it is cut, since half of a secret could no longer be found.
    text = hide_keys(json.dumps(value, ensure_ascii=False)[:5000])
    return text if len(text) <= _SHOWN_CHARS else f"{text[: _SHOWN_CHARS - 1]}…"


def in_words(change: Change) -> str:
    where = place(change["path"])
    if "before" not in change:
        return f"{where} was added: {shown(change['after'])}"
    if "after" not in change:
        return f"{where} was removed: {shown(change['before'])}"
    return f"{where} went from {shown(change['before'])} to {shown(change['after'])}"


def _paired(before: list[Any], after: list[Any]) -> dict[int, int]:
    """Where each item was before. If some came or went, a record is known by its first field."""
    if len(before) == len(after):
        return {position: position for position in range(len(after))}

    def name(item: Any) -> str:
        return repr(next(iter(item.values()), None) if isinstance(item, dict) else item)

    earlier: dict[str, deque[int]] = defaultdict(deque)
    for position, item in enumerate(before):
        earlier[name(item)].append(position)
    return {n: left.popleft() for n, item in enumerate(after) if (left := earlier[name(item)])}


def _is_the_same_number(left: Any, right: Any) -> bool:
    """Sums of the same amounts in another order differ in their last digits."""
    kinds = {type(left), type(right)}
    if float not in kinds or not kinds <= {int, float}:
        return False
    both_unknown = math.isnan(left) and math.isnan(right)
    return both_unknown or math.isclose(left, right, rel_tol=1e-14, abs_tol=1e-9)


def _plain(value: Any) -> Any:
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else str(value)
