"""What the model is shown of a piece of code. Of its calls' results, only what it chose to show."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from archetypes.kit import Step, to_json
from archetypes.parts.code.cells import Cell, Ended

_CALLS_NAMED, _CALL_CHARS = 10, 200
_REUSED = "already made, so not run again, and the code got the earlier result"


def output_of(cells: Sequence[Cell], ended: Ended, steps: Mapping[str, Step]) -> str:
    """For the last of these cells."""
    cell, lines = cells[-1], [ended.shown, ended.error]
    if ended.is_fatal:
        lines.append("What this code did to variables is lost.")
    if ended.never_awaited:
        lines.append(f"{ended.never_awaited} of its calls did not run: they were never awaited.")
    if cell.edited:
        lines.append(f"A reviewer changed calls, which ran as: {_some(cell.edited)}")
    lines += _calls_made(cells, ended, steps)
    if ended.error and any(
        steps[i]["ok"] and steps[i]["effect"] != "read" for i in cell.ids if i in steps
    ):
        lines.append("If you run it again, the changes that are done will not be made twice.")
    return "\n".join(filter(None, lines)) or "It ran, and printed nothing."


def _calls_made(cells: Sequence[Cell], ended: Ended, steps: Mapping[str, Step]) -> Iterator[str]:
    seen = {call_id for cell in cells[:-1] for call_id in cell.ids}
    groups: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for step in filter(None, map(steps.get, cells[-1].ids)):
        if call := step["call"]:
            outcome = _REUSED if call["id"] in seen else step["problem"] or "done"
            groups[call["name"], outcome, step["effect"] == "read"].append(to_json(call["args"]))
            seen.add(call["id"])
    for (name, outcome, is_read), calls in groups.items():
        # Which calls were done matters only if the code did not get as far as to say so.
        is_named = outcome != "done" or (ended.error and not is_read)
        if cells[-1].went_wrong or not ended.shown or outcome != "done":
            yield f"[{name}: {len(calls)} {outcome}{f': {_some(calls)}' if is_named else ''}]"


def _some(calls: Sequence[str]) -> str:
    named = [
        call if len(call) <= _CALL_CHARS else f"{call[:_CALL_CHARS]}…"
        for call in calls[:_CALLS_NAMED]
    ]
    more = len(calls) - len(named)
    return ", ".join(named) + f" and {more} more" * bool(more)
