"""The one comparison of states: how the state that a run left differs from the right one.

It also knows the state that the run began with, to tell what was done from what was left undone.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from archetypes.compare.common.states import paired, same, value_key
from archetypes.secrets import hide_keys

ABSENT: Any = object()
_SHOWN_CHARS = 80
_UNASKED = ", which the task did not ask for"

_Path = tuple[Any, ...]


class Difference(NamedTuple):
    """`is_stray` if the run changed what is wrong there, and did not only leave it."""

    path: _Path
    words: str
    is_stray: bool


def differences(start: Any, right: Any, end: Any, path: _Path = ()) -> Iterator[Difference]:
    """There is one at least, unless `end` equals `right`."""
    if same(right, end):
        return
    if isinstance(right, dict) and isinstance(end, dict):
        states = start if isinstance(start, dict) else {}, right, end
        for key in end | right:
            was, wanted, found = (state.get(key, ABSENT) for state in states)
            yield from differences(was, wanted, found, (*path, key))
    elif not isinstance(right, list) or not isinstance(end, list):
        yield Difference(path, _in_words(start, right, end, place(path)), not same(start, end))
    elif _in_place(right, end) and (
        not isinstance(start, list) or (_in_place(start, right) and _in_place(start, end))
    ):
        for n, pair in enumerate(zip(right, end, strict=True)):
            yield from differences(
                start[n] if isinstance(start, list) else ABSENT, *pair, (*path, n)
            )
    else:
        start = start if isinstance(start, list) else []
        was_rearranged = len(start) == len(end) and not same(start, end)
        words = f"{place(path)} has the right items in another order"
        yield from list(_by_value(start, right, end, path)) or [
            Difference(path, words, was_rearranged)
        ]


def _in_place(one: list[Any], other: list[Any]) -> bool:
    """Whether no item has come, gone or moved, so that a position means the same in both."""
    if len(one) != len(other):
        return False
    ours, theirs = ([value_key(item) for item in items] for items in (one, other))
    return (Counter(ours) & Counter(theirs)).total() == sum(map(str.__eq__, ours, theirs))


def _by_value(
    start: list[Any], right: list[Any], end: list[Any], path: _Path
) -> Iterator[Difference]:
    extra, missing = beyond(end, right), beyond(right, end)
    came_from, comes_from = paired(start, end), paired(start, right)
    for e, r in _same_records(extra, missing, came_from, comes_from):
        was = start[came_from[e]] if e in came_from else ABSENT
        yield from differences(was, missing.pop(r), extra.pop(e), (*path, e))
    one_extra, one_missing = (next(iter(items.values()), None) for items in (extra, missing))
    added, removed = beyond(end, [*right, *beyond(start, right).values()]), beyond(start, end)
    for e, item in extra.items():
        where, text = place((*path, e)), shown(item, one_missing)
        if e not in added:
            yield Difference(path, f"{where} is still there: {text}", False)
        elif e in came_from and not same(start[came_from[e]], item):
            yield Difference(path, f"{where} should not be there: {text}", True)
        else:
            yield Difference(path, f"{where} was added: {text}{_UNASKED}", True)
    lost, kept = Counter(map(value_key, removed.values())), set(came_from.values())
    for r, item in missing.items():
        text = shown(item, one_extra)
        if lost[key := value_key(item)] > 0:
            lost[key] -= 1
            yield Difference(path, f"{text} was removed from {place(path)}{_UNASKED}", True)
        else:
            is_gone = r in comes_from and comes_from[r] not in kept
            yield Difference(path, f"{place(path)} lacks {text}", is_gone)


def beyond(
    items: Iterable[Any], others: Iterable[Any], key_of: Callable[[Any], str] = value_key
) -> dict[int, Any]:
    """By position, the items that are left when each of the others has taken an equal one."""
    takers, left = Counter(map(key_of, others)), {}
    for position, item in enumerate(items):
        takers[key := key_of(item)] -= 1
        if takers[key] < 0:
            left[position] = item
    return left


def _same_records(
    extra: dict[int, Any],
    missing: dict[int, Any],
    came_from: dict[int, int],
    comes_from: dict[int, int],
) -> list[tuple[int, int]]:
    """Those that began as one record, and new ones that are alike."""
    should_be = {comes_from[r]: r for r in missing if r in comes_from}
    old = [(e, should_be[came_from[e]]) for e in extra if came_from.get(e) in should_be]
    made, due = (
        [e for e in extra if e not in came_from],
        [r for r in missing if r not in comes_from],
    )
    alike = paired([missing[r] for r in due], [extra[e] for e in made])
    return old + [(made[e], due[r]) for e, r in alike.items()]


def _in_words(start: Any, right: Any, end: Any, where: str) -> str:
    if not same(start, right):
        if end is ABSENT:
            return f"{where} is missing, and should be {shown(right)}"
        if right is ABSENT:
            return f"{where} is still there"
        return f"{where} is {shown(end, right)}, not {shown(right, end)}"
    if start is ABSENT:
        return f"{where} was added: {shown(end)}{_UNASKED}"
    if end is ABSENT:
        return f"{where} was removed: {shown(start)}{_UNASKED}"
    return f"{where} went from {shown(start, end)} to {shown(end, start)}{_UNASKED}"


def place(path: Sequence[Any]) -> str:
    return "state" + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)


def shown(value: Any, unlike: Any = None) -> str:
    """Of a long value, the part where it begins to differ from `unlike`."""
    # Hidden before it is cut, since half of a secret could no longer be found.
    text, other = (hide_keys(json.dumps(each, ensure_ascii=False)) for each in (value, unlike))
    alike = len(commonprefix([text, other]))  # noqa: RUF071
    if max(len(text), len(other)) > _SHOWN_CHARS and alike > _SHOWN_CHARS // 2:
        text = f"…{text[alike - _SHOWN_CHARS // 4 :]}"
    return text if len(text) <= _SHOWN_CHARS else f"{text[: _SHOWN_CHARS - 1]}…"
