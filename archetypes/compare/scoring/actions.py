"""Score the tools that a run called."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from archetypes.compare.common.tasks import Outcome, Score, Spec

# Tool selection adds this tool. Calling it is no act on the task.
_TOOL_SEARCH = "find_tools"


def tools(spec: Spec, outcome: Outcome) -> Score:
    """The share of the expected tools that were called with success. With none expected, none."""
    if not spec["tools"]:
        tried = sorted({call["name"] for call in _calls(outcome.steps)})
        if outcome.status == "stopped" and not tried:
            return Score(0.0, "the run ended stopped", tools_match=0.0)
        value = float(not tried)
        return Score(value, f"called {', '.join(tried) or 'no tool'}", tools_match=value)
    done = [s for s in outcome.steps if "changes" in s or (s["ok"] and s.get("changed", True))]
    called = {call["name"] for call in _calls(done)}
    missing = [name for name in spec["tools"] if name not in called]
    value = 1 - len(missing) / len(spec["tools"])
    said = f"did not call {', '.join(missing)}" if missing else "called the expected tools"
    return Score(value, said, tools_match=value)


def bfcl(spec: Spec, outcome: Outcome) -> Score:
    """Exactly the expected calls, in any order, each with accepted arguments."""
    if not spec["calls"]:
        return tools({"tools": []}, outcome)
    made = _calls(step for step in outcome.steps if step["ok"])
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


def _calls(steps: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    calls = (step["call"] for step in steps if step["kind"] == "tool")
    return [call for call in calls if call and call["name"] != _TOOL_SEARCH]
