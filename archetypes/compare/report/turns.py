"""A log's turns as `scoring.jsonl` keeps them: to show in the report, and to save as tasks."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from archetypes.compare.common.results import Result
from archetypes.errors import InputError

_Rows = Mapping[str, Mapping[str, Any]]


def logged_turns(rows: _Rows) -> dict[str, dict[str, Any]]:
    """By task. A conversation is kept once, in the row of one of its turns."""
    places = {id: row["scoring"].get("logged") for id, row in rows.items()}
    kept = {places[id]["conversation"]: row["log"] for id, row in rows.items() if "log" in row}
    return {
        id: {**rows[id], **place, **kept[place["conversation"]]}
        for id, place in places.items()
        if place and place["conversation"] in kept
    }


def differing(results: Iterable[Result]) -> dict[str, bool]:
    """The turns on which some run did not go as the log did, and whether its writes differ."""
    found: dict[str, bool] = {}
    for result in results:
        if (own := result.get("agreement")) and (
            not own["same"] or result["score"] != 1 or own.get("judged") == "better"
        ):
            found[result["task_id"]] = found.get(result["task_id"], False) or not own["same"]
    return found


def standing(run: Result) -> str:
    found: Mapping[str, Any] = run.get("agreement", {})
    if run["score"] is None:
        return "undecided"
    calls = run.get("calls", ())
    if run["score"] and calls and all("logged" in call for call in calls):
        return "as logged"  # that the log agrees with itself says nothing for it
    said = "agrees" if found.get("same") and (run["score"] or "judged" in found) else "differs"
    return f"{said}, judged {found['judged']}" if "judged" in found else said


def held_back(results: Iterable[Result]) -> Iterator[dict[str, Any]]:
    for result in results:
        for write in result["agreement"]["held_back"] if "agreement" in result else ():
            yield write | {"agent": result["agent"], "task": result["task_id"]}


def save_turns(path: Path, rows: _Rows, results: Iterable[Result]) -> int:
    """As a log whose rows name one turn each, with what is to be corrected at the top."""
    if not (turns := logged_turns(rows)):
        raise InputError("only a comparison of a log has turns to save")
    if not (chosen := [turns[id] for id in differing(results) if id in turns]):
        raise InputError("no turn differs from the log, so there is none to save")
    try:
        path.touch(mode=0o600, exist_ok=False)  # one that exists may hold corrections
    except FileExistsError:
        raise InputError(f"{path} exists; give another file") from None
    with path.open("w", encoding="utf-8") as file:
        file.write("[\n" + ",\n".join(map(_row, chosen)) + "\n]\n")
    return len(chosen)


def _row(turn: Mapping[str, Any]) -> str:
    fields = {
        "id": turn["conversation"],
        "turn": turn["turn"],
        "user_said": turn["question"],
        "expected_calls": turn["scoring"]["writes"],
        "messages": turn["messages"],
        "tools": turn["tools"],
    }
    lines = (f'  "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    return "{\n" + ",\n".join(lines) + "\n}"
