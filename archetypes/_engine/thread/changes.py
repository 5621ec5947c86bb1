"""The difference between two JSON values, so that a thread stores only what each step changed."""

from collections.abc import Iterator, Sequence
from typing import Any

# `[path, value]` sets a value. `[path]` removes the items of a list from that index on.
Change = list[Any]


def changes(old: Any, new: Any, path: Sequence[str | int] = ()) -> Iterator[Change]:
    if isinstance(old, dict) and isinstance(new, dict) and list(new)[: len(old)] == list(old):
        for key, value in new.items():
            if key not in old:
                yield [[*path, key], value]
            elif old[key] != value:
                yield from changes(old[key], value, [*path, key])
    elif isinstance(old, list) and isinstance(new, list):
        if len(new) < len(old):
            yield [[*path, len(new)]]
        for index, value in enumerate(new):
            if index >= len(old):
                yield [[*path, index], value]
            elif old[index] != value:
                yield from changes(old[index], value, [*path, index])
    else:
        yield [list(path), new]


def apply_changes(value: Any, writes: Sequence[Sequence[Change] | dict[str, Any]]) -> Any:
    """Leaves `value` as it is, since earlier states may share its parts."""
    for write in writes:
        if isinstance(write, dict):  # a whole value, as any other channel is given
            value = write
            continue
        for path, *new in write:
            value = _changed(value, path, new)
    return value


def last_of(value: Any, writes: Sequence[Any]) -> Any:
    """For a large value that seldom changes: it is stored when it is set, and not at each step."""
    return writes[-1] if writes else value


def _changed(value: Any, path: Sequence[Any], new: list[Any]) -> Any:
    if not path:
        return new[0]
    key, *rest = path
    if rest:
        new = [_changed(value[key], rest, new)]
    if isinstance(value, dict):
        return value | {key: new[0]}
    return [*value[:key], *new, *value[key + 1 :]] if new else value[:key]
