"""Score the state that a run left. A change that the task did not ask for fails it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from archetypes.compare.common.states import Change, changed, changes_between, parts_of, snapshot
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec
from archetypes.compare.scoring.differences import differences, shown
from archetypes.compare.scoring.right_state import fits, right_state

_MOST_DIFFERENCES = 20


class Audit(NamedTuple):
    """How the end state differs from the right one, and the numbers of the steps at fault."""

    differences: list[str]
    unwanted_steps: list[int]


def end_state(spec: Spec, outcome: Outcome) -> Score:
    if outcome.end_state is None:
        raise ScoringError("the run's world gave no end state")
    return _score(_audit(spec, outcome))


def expected_calls(spec: Spec, outcome: Outcome) -> Score:
    if outcome.changes is None or "expected_changes" not in spec:
        raise ScoringError("it is not known what the run changed; compare makes it again")
    audit = _audit(spec, outcome)
    is_to_act = spec["expected_changes"] or spec.get("required_calls")
    # To be cut off before doing anything is not to refuse.
    if outcome.status == "stopped" and not audit.differences and not is_to_act:
        return Score(0.0, "the run ended stopped")
    return _score(audit)


def audit(spec: Spec, outcome: Outcome) -> Audit | None:
    """None if the task gives no right state, or the run's changes are not known."""
    if outcome.changes is not None and spec.keys() & {"expected_changes", "end_state"}:
        with suppress(ScoringError):
            return _audit(spec, outcome)
    return None


def _score(audit: Audit) -> Score:
    first, *more = audit.differences or ["the end state is right"]
    return Score(float(not audit.differences), first + (", and more" if more else ""))


def _audit(spec: Spec, outcome: Outcome) -> Audit:
    end = snapshot(outcome.end_state)
    try:
        start = changed(end, outcome.changes or (), undo=True)
        right = changed(start, spec.get("expected_changes", ()))
    except LookupError:
        raise ScoringError("the run's world did not begin as the task's did") from None
    if "expected_changes" not in spec:
        right = right_state(spec["end_state"], start, end, outcome.sets)
    found = sorted(differences(start, right, end), key=lambda each: not each.is_stray)
    lines = [*(each.words for each in found), *_not_called(spec, outcome)]
    spoiled = {_region(each.path) for each in found if each.is_stray}
    unwanted = _unwanted(spec, outcome.steps, start, right, spoiled) if spoiled else ()
    return Audit(lines[:_MOST_DIFFERENCES], sorted(unwanted))


def _not_called(spec: Spec, outcome: Outcome) -> Iterator[str]:
    made = [step["call"] for step in outcome.steps if step["call"] and step["ok"]]
    for due in spec.get("required_calls", ()):
        given = (call["args"] for call in made if call["name"] == due["tool"])
        if not any(not due["args"] or fits(due["args"], args) for args in given):
            yield f"did not call {due['tool']}" + (f" {shown(due['args'])}" if due["args"] else "")


def _unwanted(
    spec: Spec, steps: Sequence[Mapping[str, Any]], state: Any, right: Any, spoiled: set[Any]
) -> Iterator[int]:
    """The writes that made something wrong, where it is still wrong at the end.

    After a stray write even the right one can leave a wrong value. So the expected calls are
    excused once each, and so is changing a number by the right amount.
    """
    calls, amounts = list(spec.get("expected_calls", ())), _amounts(changes_between(state, right))
    regions = spoiled | {region[:n] for region in spoiled for n in range(len(region))}
    writes = [(number, step) for number, step in enumerate(steps) if step.get("changes")]
    for number, step in sorted(writes, key=lambda write: write[1].get("nth_write", 0)):
        before = state
        with suppress(LookupError):  # a call that left no step has changed it too
            state = changed(state, step["changes"])
        excused = amounts & _amounts(step["changes"])
        amounts -= excused
        if call := next((each for each in calls if _is_call(each, step["call"])), None):
            calls.remove(call)
            continue
        strays = {each.path for each in differences(before, right, state) if each.is_stray}
        for region in map(_region, strays - {path for path, _ in excused}):
            if region in regions or any(region[:n] in spoiled for n in range(len(region))):
                yield number
                break


def _region(path: Sequence[Any]) -> tuple[Any, ...]:
    """As far as the first list, since its positions shift from one write to the next."""
    return tuple(takewhile(lambda key: isinstance(key, str), path))


def _amounts(changes: Iterable[Change]) -> set[tuple[tuple[Any, ...], float]]:
    return {
        (tuple(each["path"]), round(each["after"] - each["before"], 9))
        for each in changes
        if {type(each.get("before")), type(each.get("after"))} <= {int, float}
    }


def _is_call(expected: Mapping[str, Any], made: Mapping[str, Any]) -> bool:
    return expected["tool"] == made["name"] and _has_only(expected["args"], made["args"])


def _has_only(expected: Any, given: Any) -> bool:
    """An argument or a field that was to be left out makes it another call."""
    parts, wanted = dict(parts_of(given)), dict(parts_of(expected))
    inside = (key in wanted and _has_only(wanted[key], part) for key, part in parts.items())
    return fits(expected, given) and all(inside)
