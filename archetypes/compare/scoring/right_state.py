"""Make the whole right state from a task's `end_state`, which is text, and names only a part."""

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from archetypes.compare.common.states import in_set_order, paired, parts_of
from archetypes.compare.scoring.differences import ABSENT


def right_state(
    wanted: Any, start: Any, end: Any, sets: Sequence[list[Any]] = (), path: Sequence[Any] = ()
) -> Any:
    """What is not named stays as it began, or in a new record, as the run made it."""
    if isinstance(wanted, dict) and wanted:
        was, found = (state if isinstance(state, dict) else {} for state in (start, end))
        right = dict(was if isinstance(start, dict) else found)
        for key, each in wanted.items():
            states = was.get(key, ABSENT), found.get(key, ABSENT)
            right[key] = right_state(each, *states, sets, [*path, key])
            if each is None and key not in found:
                del right[key]
        return right
    if isinstance(wanted, list):
        before, after = (state if isinstance(state, list) else [] for state in (start, end))
        is_set = isinstance(end, list) and list(path) in sets
        if len(before) == len(wanted) == len(after) and not is_set:
            meant = dict(enumerate(zip(before, after, strict=True)))
        else:
            meant = _items_meant(wanted, before, after)
        items = [
            right_state(each, *meant.get(n, (ABSENT, ABSENT)), sets, [*path, n])
            for n, each in enumerate(wanted)
        ]
        return in_set_order(items) if is_set else items
    for known in (end, start):
        if fits(wanted, known):
            return known
    if isinstance(wanted, str) and any(isinstance(known, int | float) for known in (end, start)):
        with suppress(ValueError):
            return json.loads(wanted)
    return wanted


def fits(wanted: Any, actual: Any) -> bool:
    """A mapping may have more keys. `actual` says how to read a file's text."""
    if isinstance(wanted, dict) and isinstance(actual, dict) and wanted:
        return all(fits(each, actual.get(key)) for key, each in wanted.items())
    if isinstance(wanted, list) and isinstance(actual, list):
        return len(wanted) == len(actual) and all(map(fits, wanted, actual))
    if isinstance(actual, bool):
        return str(wanted).lower() in (("true", "yes") if actual else ("false", "no"))
    if isinstance(actual, int | float):
        try:
            return Decimal(str(wanted)) == Decimal(f"{actual:.15g}" if actual % 1 else actual)
        except InvalidOperation:
            return False
    return bool((str(wanted) if isinstance(wanted, int | float) else wanted) == actual)


def _items_meant(wanted: list[Any], start: list[Any], end: list[Any]) -> dict[int, tuple[Any, Any]]:
    """The item that each stands for, as it began and ended: one that fits, or else fits best."""
    origins = paired(start, end)
    gone = sorted(set(range(len(start))) - set(origins.values()))
    items = [(start[origins[n]] if n in origins else ABSENT, item) for n, item in enumerate(end)]
    free = dict(enumerate([*items, *((start[n], ABSENT) for n in gone)]))

    def latest(at: int) -> Any:
        return free[at][0] if free[at][1] is ABSENT else free[at][1]

    def fitting_parts(each: Any, at: int) -> int:
        parts = dict(parts_of(latest(at)))
        return sum(key in parts and fits(part, parts[key]) for key, part in parts_of(each))

    meant = {}
    for n, each in enumerate(wanted):
        if (at := next((at for at in free if fits(each, latest(at))), None)) is not None:
            meant[n] = free.pop(at)
    for n, each in enumerate(wanted):
        if n not in meant and free:
            best, at = max((fitting_parts(each, at), -at) for at in free)
            if best:
                meant[n] = free.pop(-at)
    return meant
