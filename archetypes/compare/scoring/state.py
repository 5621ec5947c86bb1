"""Score the state that a run left. A change that the task did not ask for fails it."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from archetypes.compare.common.states import (
    Change,
    as_stored,
    changes_between,
    in_words,
    place,
    shown,
)
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec

_MOST_DIFFERENCES = 20


class Audit(NamedTuple):
    """How the end state differs from the right one, and the numbers of the steps at fault."""

    differences: list[str]
    unwanted_steps: list[int]


def end_state(spec: Spec, outcome: Outcome) -> Score:
    if outcome.end_state is None:
        raise ScoringError("the run's world gave no end state")
    return _score(_against_end_state(spec["end_state"], outcome))


def expected_calls(spec: Spec, outcome: Outcome) -> Score:
    if outcome.changes is None or "expected_changes" not in spec:
        raise ScoringError("it is not known what the run changed; compare makes it again")
    audit = _against_calls(spec, outcome)
    # To be cut off before doing anything is not to refuse.
    if outcome.status == "stopped" and not audit.differences and not spec["expected_changes"]:
        return Score(0.0, "the run ended stopped")
    return _score(audit)


def audit(spec: Spec, outcome: Outcome) -> Audit | None:
    """None if the task gives no right state, or the run's changes are not known."""
    if outcome.changes is None:
        return None
    if "expected_changes" in spec:
        return _against_calls(spec, outcome)
    return _against_end_state(spec["end_state"], outcome) if "end_state" in spec else None


def _score(audit: Audit) -> Score:
    first, *more = audit.differences or ["the end state is right"]
    return Score(float(not audit.differences), first + (", and more" if more else ""))


def _against_calls(spec: Spec, outcome: Outcome) -> Audit:
    right = {_key(change): change for change in spec["expected_changes"]}
    made = {_key(change): change for change in outcome.changes or ()}
    wrong = [line for key, change in made.items() for line in _wrong(change, right.get(key))]
    missing = [_missing(change) for key, change in right.items() if key not in made]
    unmade, unwanted = list(spec["expected_calls"]), []
    for number, step in _writes(outcome) if wrong else ():
        if call := next((each for each in unmade if _is_call(each, step["call"])), None):
            unmade.remove(call)
        elif any(_wrong(change, right.get(_key(change))) for change in step["changes"]):
            unwanted.append(number)
    return Audit([*wrong, *missing][:_MOST_DIFFERENCES], unwanted)


def _key(change: Change) -> tuple[Any, ...]:
    return *change["path"], "after" in change


def _wrong(made: Change, right: Change | None) -> list[str]:
    if right is None:
        return [_unasked(made)]
    return [
        _instead(each["path"], each.get("after"), each.get("before"))
        for each in changes_between(right.get("after"), made.get("after"), made["path"])
    ]


def _missing(right: Change) -> str:
    if "after" not in right:
        return f"{place(right['path'])} is still there"
    return _instead(right["path"], right.get("before"), right["after"])


def _is_call(expected: Mapping[str, Any], made: Mapping[str, Any]) -> bool:
    is_same_tool = expected["tool"] == made["name"]
    return is_same_tool and not any(_differences(expected["args"], made["args"], []))


def _against_end_state(wanted: Any, outcome: Outcome) -> Audit:
    unasked = [_unasked(c) for c in outcome.changes or () if not _is_named(c["path"], wanted)]
    unwanted = [
        number
        for number, step in _writes(outcome)
        if unasked and not all(_is_named(change["path"], wanted) for change in step["changes"])
    ]
    differences = [*_differences(wanted, as_stored(outcome.end_state), []), *unasked]
    return Audit(differences[:_MOST_DIFFERENCES], unwanted)


def _is_named(path: Sequence[Any], wanted: Any) -> bool:
    for key in path:
        if isinstance(wanted, dict) and key not in wanted:
            return False
        if not isinstance(wanted, dict) and not (
            isinstance(wanted, list) and key in range(len(wanted))
        ):
            break
        wanted = wanted[key]
    return True


def _differences(wanted: Any, actual: Any, path: list[Any]) -> Iterator[str]:
    """A mapping may have more keys than are asked about."""
    if isinstance(wanted, dict) and isinstance(actual, dict) and (wanted or not actual):
        for key in wanted:
            yield from _differences(wanted[key], actual.get(key), [*path, key])
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for position, each in enumerate(wanted):
            yield from _differences(each, actual[position], [*path, position])
    elif not _same_value(wanted, actual):
        yield _instead(path, actual, wanted)


def _same_value(wanted: Any, actual: Any) -> bool:
    """A task file's values are text, so the state's own type says how to read them."""
    if isinstance(actual, bool):
        return str(wanted).lower() in (("true", "yes") if actual else ("false", "no"))
    if isinstance(actual, int | float):
        try:
            return Decimal(str(wanted)) == Decimal(f"{actual:.15g}" if actual % 1 else actual)
        except InvalidOperation:
            return False
    return bool(wanted == actual)


def _writes(outcome: Outcome) -> Iterator[tuple[int, Mapping[str, Any]]]:
    return ((number, step) for number, step in enumerate(outcome.steps) if step.get("changes"))


def _unasked(change: Change) -> str:
    return f"{in_words(change)}, which the task did not ask for"


def _instead(path: Sequence[Any], found: Any, right: Any) -> str:
    return f"{place(path)} is {shown(found)}, not {shown(right)}"
