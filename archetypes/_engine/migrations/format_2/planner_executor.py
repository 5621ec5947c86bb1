"""What had come of the steps was kept in four tables. Now each step holds its own, in waves.

A plan could also hold JMESPath and `when`. Calls that were already asked for go on, and so do the
steps before the first such one that waits. The rest is planned anew.
"""

import re
from itertools import takewhile
from typing import Any

from archetypes._engine.turn.turn import Turn
from archetypes._types.json_text import to_json
from archetypes._types.tools import effect_of

Notes = dict[str, Any]
_PATH = re.compile(r"#(?:E\d+|item)(?:\.\w+|\[(?:-?\d+|\*)\])*")
# With § for each path. It errs towards a new plan.
_MORE_THAN_A_PATH = re.compile(r"§(\.?[\[({]|\.\*|\s*[|&<>=]|\s*!=)|\w\([^)]*§|\{\{ *[!\[{]")


def convert(notes: Notes, turn: Turn) -> Notes:
    starts_at = notes.get("latest_plan_starts", 1)
    steps = {int(key): _step(key, notes, turn) for key in notes.get("steps", ())}
    running = notes.get("running", [])
    waiting = [n for n, step in steps.items() if step["status"] == "waiting"]
    kept = [*takewhile(lambda n: _is_plain(notes["steps"][str(n)]), waiting)]
    ended = [n for n in steps if n >= starts_at and n not in (*running, *waiting)]
    short = [n for n in ended if any(_is_left(item) for item in steps[n]["items"])]
    steps |= {n: steps[n] | {"gaps": [n]} for n in short}
    waves = [wave for wave in (ended, running, *([n] for n in kept)) if wave]
    notes = notes | {"waves": waves, "wave": int(bool(ended)), "fell_short": short}
    notes |= {"is_retry": bool(notes.get("replans")), "failure": notes.get("setback", "")}
    if dropped := waiting[len(kept) :]:
        written = to_json([notes["steps"][str(n)] for n in dropped])
        missing = f"These steps have not run, and a plan can no longer be written so: {written}"
        steps = {n: step for n, step in steps.items() if n not in dropped}
        # That is no failure of the plan, so it is not to count against `max_replans`.
        notes |= {"more": True, "missing": missing, "replans": notes.get("replans", 0) - 1}
    return notes | {"by_number": steps}


def _is_plain(step: Notes) -> bool:
    written = _PATH.sub("§", " ".join(map(to_json, [*step["args"].values()])))
    each = step.get("for_each")
    is_list = not isinstance(each, str) or _PATH.fullmatch(each)
    return bool(is_list) and step.get("when") is None and not _MORE_THAN_A_PATH.search(written)


def _is_left(item: Notes) -> bool:
    return item["problem"] not in (None, "skipped")


def _step(key: str, notes: Notes, turn: Turn) -> Notes:
    step, number, items = notes["steps"][key], int(key), notes["items"].get(key)
    statuses = {
        "running": number in notes["running"],
        "failed": key in notes["failures"],
        "skipped": number in notes.get("skipped", ()),
        "done": items is not None,
    }
    status = next((status for status, holds in statuses.items() if holds), "waiting")
    if not items and status in ("failed", "skipped"):
        problem = notes["failures"].get(key, "skipped")
        items = [{"call": None, "label": step["tool"], "problem": problem}]
    starts_at = notes.get("latest_plan_starts", 1)
    return {name: value for name, value in step.items() if name != "when"} | {
        "number": number,
        "plan": starts_at if number >= starts_at else number,
        "is_read": effect_of(turn.tools.get(step["tool"])) == "read",
        "status": status,
        "items": [*map(_item, items or ())],
    }


def _item(item: Notes) -> Notes:
    call, result, problem = item["call"], item.get("result"), item.get("problem")
    remark = "as a reviewer edited it" if item.get("was_edited") else ""
    if not call and problem != "skipped":
        problem, remark = "its arguments could not be filled in", problem or ""
    return item | {
        "args": call and call["args"],
        "label": item.get("label") or to_json(call and call["args"]),
        "result": result or "",
        "problem": problem or ("not run" if result is None else None),
        "remark": remark,
    }
