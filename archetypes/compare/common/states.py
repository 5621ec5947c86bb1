"""A world's state as JSON, and what has changed between two of them."""

import json
import math
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from itertools import product
from numbers import Number
from pathlib import PurePath
from typing import Any, NotRequired
from uuid import UUID

from pydantic import BaseModel
from typing_extensions import TypedDict

from archetypes.errors import InputError

_TOLD_BY_TEXT = (Enum, date, time, timedelta, UUID, PurePath, Number, bytes, bytearray)
_SET = "\0set"
# Past this, records that changed are given as gone and come, which is as true but longer.
_MOST_PAIRS_TRIED = 10_000


class Change(TypedDict):
    """`path` has keys and positions. What was added has no `before`, and what went no `after`.

    The position of an item that went is the one that it had. Any other is the one that it has.
    """

    path: list[Any]
    before: NotRequired[Any]
    after: NotRequired[Any]


class _WasASet(list[Any]):
    pass


def as_stored(value: Any) -> Any:
    """A copy of a trace or a call, such that scoring it again from the folder gives the same."""
    return json.loads(json.dumps(value, default=str))


def snapshot(state: Any) -> Any:
    """A copy as JSON that differs whenever the state does. An object gives its fields."""
    try:
        return json.loads(json.dumps(state, default=_plain), object_pairs_hook=_mapping)
    except InputError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"the world's end_state cannot be compared: {error}; give mappings, lists, sets, "
            "plain values, and objects that hold those"
        ) from None


def sets_in(state: Any, path: Sequence[Any] = ()) -> Iterator[list[Any]]:
    """The paths of a snapshot's lists that were sets."""
    if isinstance(state, _WasASet):
        yield list(path)
    elif isinstance(state, dict | list):
        for key, each in parts_of(state):
            yield from sets_in(each, [*path, key])


def in_set_order(items: Iterable[Any]) -> list[Any]:
    def rank(item: Any) -> tuple[float, str]:
        return (item if isinstance(item, int | float) else math.inf), value_key(item)

    return sorted(items, key=rank)


def _plain(value: Any) -> Any:
    if isinstance(value, Set):
        return {_SET: in_set_order(map(snapshot, value))}
    if hasattr(value, "columns") and hasattr(value, "to_dict"):
        return value.to_dict("split")
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    if isinstance(value, _TOLD_BY_TEXT):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Collection) and not hasattr(value, "__dict__"):
        return list(value)
    return {"__class__": type(value).__name__, **_fields(value)}


def _fields(value: Any) -> dict[str, Any]:
    """All that it holds, declared or not, but for what merely reading it has cached."""
    held: Any = {} if callable(value) else object.__getstate__(value) or {}
    held = {**(held[0] or {}), **held[1]} if isinstance(held, tuple) else held  # with slots
    if isinstance(value, BaseModel):
        held = dict(value) | (value.__pydantic_private__ or {})
    elif is_dataclass(value):
        held = {field.name: getattr(value, field.name) for field in fields(value)} | held
    elif not held:
        raise TypeError(f"it holds a {type(value).__name__}, which has no fields")
    cached = [name for name in held if isinstance(getattr(type(value), name, 0), cached_property)]
    return {name: each for name, each in held.items() if name not in (*cached, "__orig_class__")}


def _mapping(pairs: list[tuple[str, Any]]) -> Any:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError('a mapping has a key both as text and not, as in 1 and "1"')
    return _WasASet(found[_SET]) if _SET in found else found


def same(left: Any, right: Any) -> bool:
    return not any(changes_between(left, right))


def changes_between(before: Any, after: Any, path: Sequence[Any] = ()) -> Iterator[Change]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = {key: key for key in after if key in before}
    elif isinstance(before, list) and isinstance(after, list):
        pairs = _kept_in_order(before, after)
    else:
        if not _is_the_same_number(before, after):
            yield Change(path=list(path), before=before, after=after)
        return
    kept = set(pairs.values())
    yield from (Change(path=[*path, k], before=v) for k, v in parts_of(before) if k not in kept)
    for key, value in parts_of(after):
        if key in pairs:
            yield from changes_between(before[pairs[key]], value, [*path, key])
        else:
            yield Change(path=[*path, key], after=value)


def changed(state: Any, changes: Iterable[Change], *, undo: bool = False) -> Any:
    """A copy with the changes made, or undone. Raises `LookupError` if they are another's."""
    edits, emptied, gone = [], None, 0
    for change in changes:
        *parent, key = 0, *change["path"]
        is_item_gone = "after" not in change and isinstance(key, int)
        gone = gone + 1 if is_item_gone and parent == emptied else 0
        emptied = parent if is_item_gone else None
        edits.append((parent, key - gone if gone else key, dict(change)))
    old, new = ("after", "before") if undo else ("before", "after")
    whole = [as_stored(state)]
    for parent, key, edit in reversed(edits) if undo else edits:
        holder: Any = whole
        for part in parent:
            holder = holder[part] if _holds(holder, part) else None
        if not _holds(holder, key):
            raise LookupError(key)
        if new not in edit:
            del holder[key]
        elif old not in edit and isinstance(holder, list):
            holder.insert(key, as_stored(edit[new]))
        else:
            holder[key] = as_stored(edit[new])
    return whole[0]


def _holds(holder: Any, key: Any) -> bool:
    return isinstance(holder, list if isinstance(key, int) else dict)


def paired(before: Sequence[Any], after: Sequence[Any]) -> dict[int, int]:
    """Where each item was before: an equal one, or else the record that is most like it."""
    earlier: dict[str, deque[int]] = defaultdict(deque)
    for position, item in enumerate(before):
        earlier[value_key(item)].append(position)
    pairs = {n: at.popleft() for n, item in enumerate(after) if (at := earlier[value_key(item)])}
    left = {position for positions in earlier.values() for position in positions}
    new = [n for n in range(len(after)) if n not in pairs]
    if len(left) * len(new) <= _MOST_PAIRS_TRIED:
        alike = ((_likeness(before[b], after[a]), a, b) for a, b in product(new, left))
        for likeness, a, b in sorted(alike, key=lambda each: (-each[0], *each[1:])):
            if likeness and a not in pairs and b in left:
                left.remove(pairs.setdefault(a, b))
    return pairs


def value_key(value: Any) -> str:
    """Equal for equal values."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{value_key(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(value_key, value))}]"
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.15g}"
    return repr(int(value) if isinstance(value, int | float) else value)


def parts_of(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def _likeness(one: Any, other: Any) -> int:
    parts = dict(parts_of(one))
    return sum(key in parts and parts[key] == each for key, each in parts_of(other))


def _kept_in_order(before: list[Any], after: list[Any]) -> dict[int, int]:
    """An item that has moved is given as gone and come."""
    if len(before) == len(after):
        return {position: position for position in range(len(after))}
    pairs, last = {}, -1
    for position, was in sorted(paired(before, after).items()):
        if was > last:
            pairs[position] = last = was
    return pairs


def _is_the_same_number(left: Any, right: Any) -> bool:
    """Sums of the same amounts in another order differ in their last digits."""
    kinds = {type(left), type(right)}
    if float not in kinds or not kinds <= {int, float}:
        return False
    both_unknown = math.isnan(left) and math.isnan(right)
    return both_unknown or math.isclose(left, right, rel_tol=1e-14, abs_tol=1e-9)
