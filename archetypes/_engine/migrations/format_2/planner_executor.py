"""What had come of the steps was kept in four tables. Now each step holds its own, in waves."""

from typing import Any

from archetypes._engine.turn.turn import Turn
from archetypes._types.json_text import to_json
from archetypes._types.tools import effect_of

Notes = dict[str, Any]


def convert(notes: Notes, turn: Turn) -> Notes:
    steps = {key: _step(key, notes, turn) for key in notes.get("steps", ())}
    running, starts_at = notes.get("running", []), notes.get("latest_plan_starts", 1)
    waiting = [int(n) for n, step in steps.items() if step["status"] == "waiting"]
    ended = [n for n in map(int, steps) if n >= starts_at and n not in (*running, *waiting)]
    waves = [wave for wave in (ended, running, *([n] for n in waiting)) if wave]
    order = {"waves": waves, "wave": int(bool(ended)), "is_retry": bool(notes.get("replans"))}
    return notes | order | {"by_number": steps, "failure": notes.get("setback", "")}


def _step(key: str, notes: Notes, turn: Turn) -> Notes:
    step, number, items = notes["steps"][key], int(key), notes["items"].get(key)
    statuses = {
        "running": number in notes["running"],
        "failed": key in notes["failures"],
        "skipped": number in notes.get("skipped", ()),
        "done": items is not None,
    }
    return step | {
        "number": number,
        "is_read": effect_of(turn.tools.get(step["tool"])) == "read",
        "status": next((status for status, holds in statuses.items() if holds), "waiting"),
        "items": [*map(_item, items or ())],
        "failure": notes["failures"].get(key, ""),
    }


def _item(item: Notes) -> Notes:
    call, result = item["call"], item.get("result")
    return item | {
        "call": f"{call['tool']}({to_json(call['args'])})" if call else "",
        "result": result or "",
        "problem": item.get("problem") or ("not run" if result is None else None),
        "remark": "as a reviewer edited it" if item.get("was_edited") else "",
    }
