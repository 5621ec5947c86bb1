"""Score what a run did: the tools that it called, and the state that it left."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from archetypes.compare.tasks import Outcome, Score, ScoringError, Spec

# Tool selection adds this tool. Calling it is no act on the task.
_TOOL_SEARCH = "find_tools"


def tools(spec: Spec, outcome: Outcome) -> Score:
    """The share of the expected tools that were called with success. With none expected, none."""
    if not spec["tools"]:
        tried = sorted({call["name"] for call in _calls(outcome, even_failed=True)})
        if outcome.status == "stopped" and not tried:
            return Score(0.0, "the run ended stopped", tools_match=0.0)
        value = float(not tried)
        return Score(value, f"called {', '.join(tried) or 'no tool'}", tools_match=value)
    done = replace(outcome, steps=[step for step in outcome.steps if step.get("changed", True)])
    called = {call["name"] for call in _calls(done)}
    missing = [name for name in spec["tools"] if name not in called]
    value = 1 - len(missing) / len(spec["tools"])
    said = f"did not call {', '.join(missing)}" if missing else "called the expected tools"
    return Score(value, said, tools_match=value)


def end_state(spec: Spec, outcome: Outcome) -> Score:
    if outcome.end_state is None:
        raise ScoringError("the run's world gave no end state")
    # As it is stored, so that scoring it again gives the same result.
    state = json.loads(json.dumps(outcome.end_state, default=str))
    difference = _difference(spec["end_state"], state, "state")
    return Score(float(not difference), difference or "the end state is right")


def _difference(wanted: Any, actual: Any, place: str) -> str:
    """The first one, in words. A mapping may have more keys than are asked about."""
    if isinstance(wanted, dict) and isinstance(actual, dict) and (wanted or not actual):
        inside = (_difference(wanted[key], actual.get(key), f"{place}.{key}") for key in wanted)
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        inside = (_difference(each, actual[i], f"{place}[{i}]") for i, each in enumerate(wanted))
    elif _same_value(wanted, actual):
        return ""
    else:
        found, right = (json.dumps(each, ensure_ascii=False)[:80] for each in (actual, wanted))
        return f"{place} is {found}, not {right}"
    return next(filter(None, inside), "")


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


def bfcl(spec: Spec, outcome: Outcome) -> Score:
    """Exactly the expected calls, in any order, each with accepted arguments."""
    if not spec["calls"]:
        return tools({"tools": []}, outcome)
    made = _calls(outcome)
    for wanted in spec["calls"]:
        fitting = (
            call
            for call in made
            if call["name"] == wanted["name"] and _accepts(wanted["args"], call["args"])
        )
        if (call := next(fitting, None)) is None:
            return Score(0.0, f"no call of {wanted['name']} has the right arguments")
        made.remove(call)
    if made:
        return Score(0.0, f"made a further call, of {made[0]['name']}")
    return Score(1.0, "made the expected calls")


def _accepts(wanted: Any, given: Any) -> bool:
    """In a mapping each key lists its accepted values, and "" lets it be left out."""
    if isinstance(wanted, dict):
        return (
            isinstance(given, dict)
            and given.keys() <= wanted.keys()
            and all(
                any(_accepts(choice, given.get(key, "")) for choice in _listed(choices))
                for key, choices in wanted.items()
            )
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list | tuple) and len(given) == len(wanted)
        return same_length and all(map(_accepts, wanted, given))
    if isinstance(wanted, str) and isinstance(given, str):
        return _loosely(wanted) == _loosely(given)
    return wanted == given and isinstance(wanted, bool) == isinstance(given, bool)


def _listed(choices: Any) -> list[Any]:
    return choices if isinstance(choices, list) else [choices]


def _loosely(text: str) -> str:
    """The leaderboard's own way to compare strings."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')


def _calls(outcome: Outcome, *, even_failed: bool = False) -> list[Mapping[str, Any]]:
    calls = (s["call"] for s in outcome.steps if s["kind"] == "tool" and (s["ok"] or even_failed))
    return [call for call in calls if call and call["name"] != _TOOL_SEARCH]
