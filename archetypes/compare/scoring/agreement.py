"""Whether a run made the writes that the log has. That is agreement: the log may be wrong."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from archetypes._types.json_text import to_json
from archetypes.compare.common.states import changes_between
from archetypes.compare.common.tasks import Agreement, Outcome, Score, Spec
from archetypes.compare.scoring.differences import beyond, place, shown

# A call, as `tool` and `args`.
Made = dict[str, Any]
_CHANGES_SHOWN = 4


def key_of(call: Mapping[str, Any]) -> str:
    """Equal for the same call, whatever the order of its keys, and whether 5 is written 5.0."""

    def number(written: str) -> float:
        return int(value) if (value := float(written)).is_integer() else value

    arguments = json.loads(json.dumps(call["args"], default=str), parse_float=number)
    return json.dumps([call["tool"], arguments], sort_keys=True)


def _without(calls: Sequence[Made], others: Sequence[Made]) -> list[Made]:
    return list(beyond(calls, others, key_of).values())


def compared(spec: Spec, outcome: Outcome) -> Agreement:
    """A run that was still with the log when it asked for what the log lacks is not held to it."""
    state = outcome.end_state or {"writes": [], "off_log": []}
    logged, made, gaps = spec["writes"], state["writes"], state["off_log"]
    extra, missing = _without(made, logged), _without(logged, made)
    return Agreement(
        has_write=bool(logged),
        wrote=bool(made),
        same=outcome.status != "error" and not extra and not missing,
        off_log=bool(gaps),
        is_excused=bool(gaps)
        and outcome.status != "error"
        and not _without(made[: gaps[0]["after"]], logged),
        extra=extra,
        missing=missing,
        held_back=[
            {"tool": call["name"], "args": call["args"], "why": step["result"]}
            for step in outcome.steps
            if (call := step["call"])
            and step["problem"] == "held back"
            and _is_among(call, missing)
        ],
    )


def _is_among(call: Mapping[str, Any], writes: Sequence[Made]) -> bool:
    """A logged write is kept without the arguments that were null or their defaults."""
    return any(
        each["tool"] == call["name"] and each["args"].items() <= call["args"].items()
        for each in writes
    )


def agreement(spec: Spec, outcome: Outcome) -> Score:
    found = compared(spec, outcome)
    said = _in_words(found)
    # To be cut off before doing anything is not to decline.
    if found["same"] and (outcome.status == "answered" or spec["reply"] is None):
        return Score(1.0, said)
    said = f"it ended {outcome.status}" if found["same"] else said
    if found["is_excused"]:
        gap = outcome.end_state["off_log"][0]
        return Score(None, f"undecided: the log lacks {gap['tool']} {to_json(gap['args'])}; {said}")
    return Score(0.0, said)


def _in_words(found: Agreement) -> str:
    if found["same"]:
        return "the same writes" if found["has_write"] else "no write, as in the log"
    said, missing = [], list(found["missing"])
    for call in found["extra"]:
        if not (logged := next((each for each in missing if each["tool"] == call["tool"]), None)):
            said.append(f"a further call of {call['tool']}")
            continue
        missing.remove(logged)
        for change in list(changes_between(logged["args"], call["args"]))[:_CHANGES_SHOWN]:
            old, new = change.get("before"), change.get("after")
            name = place(change["path"]).replace("state", call["tool"], 1)
            said.append(f"{name} is {shown(new, old)}, not {shown(old, new)}")
    return "; ".join([*said, *(f"no call of {call['tool']}" for call in missing)])
