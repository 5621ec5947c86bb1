"""Score a stored comparison again and rewrite its report, with no model call."""

import glob
import json
import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from archetypes.compare import scoring, settings_file
from archetypes.compare.comparison import RECORD, SCORING, Comparison, publish
from archetypes.compare.fingerprints import digests
from archetypes.compare.redaction import redact
from archetypes.compare.results import Result, ResultStore, check_format
from archetypes.compare.running.grading import has_lost_text, hidden, priced, scored, scoring_row
from archetypes.compare.running.plan import load_tasks, scorer_name
from archetypes.compare.running.rescoring import Rescoring, respecified
from archetypes.compare.settings import checked
from archetypes.compare.tasks import Outcome, Score, ScoringError
from archetypes.errors import InputError
from archetypes.secrets import HIDDEN

_BUNDLED_SCORERS = re.compile(r"(?:[^:]|(?<=number):(?=\s*[\d.±]))+")
_Rows = dict[str, dict[str, Any]]
_Scorers = dict[str, Callable[[Outcome], Score]]


def rebuild(
    folder: str | os.PathLike[str], *, tasks: Any = None, scorer: Any = None, prices: Any = None
) -> Comparison:
    """Score the stored runs again, and rewrite the summary and the report. No model is called.

    A judge's verdicts and the scores from your own function are kept as they are.

    Args:
        folder: Where `compare` saved its results.
        tasks: The same questions with corrected answers, families or scorers, or the YAML
            file of the comparison.
        scorer: Scores every task, or with `tasks`, those that name none.
        prices: Replaces the prices that the comparison was given.
    """
    store = ResultStore(Path(folder).expanduser())
    if not (store.folder / RECORD).is_file():
        raise InputError(f"{folder} holds no comparison: there is no {RECORD} in it")
    new_prices = checked({"prices": prices}).price_table
    with store.locked():
        record, rows = _read(store.folder)
        settings, own = record["settings"], {}
        if whole := settings_file.read(tasks):
            tasks, scorer = whole.get("tasks"), scorer or whole.get("scorer")
        if tasks is not None:
            own = _take_tasks(tasks, scorer or _named_scorer(settings), rows)
        elif scorer is not None:
            own = _take_scorer(scorer, rows)
        if scorer is not None:
            chosen = scoring.choose(scorer)[0]
            ids = [id for id in own if chosen.items() <= rows[id]["scoring"].items()]
            record["rescoring"] = Rescoring(
                name=str(scorer_name(scorer)), chosen=chosen, tasks=None if tasks is None else ids
            )
        settings["scorer"] = scorer_name(scorer) or settings["scorer"]
        settings["prices"] = new_prices or settings["prices"]

        def again(result: Result) -> Result:
            if row := rows.get(result["task_id"]):
                result = _rescored(result, row, own.get(row["id"]))
            return priced(result, settings["prices"])

        store.rewrite(again)
        store.save_lines(SCORING, rows.values())
        store.save(RECORD, record)
        return publish(store, record)


def _read(folder: Path) -> tuple[dict[str, Any], _Rows]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        check_format(record, folder / RECORD)
        with (folder / SCORING).open("rb") as lines:
            rows = {row["id"]: row for row in map(json.loads, lines)}
        needed = {key: record[key] for key in ("format", "planned", "settings", "graphs")}
        return record | needed, rows
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{RECORD} or {SCORING} in {folder} is damaged; repeat the compare command to mend it"
        ) from None


def _named_scorer(settings: dict[str, Any]) -> str | None:
    """The stored default, unless it is code: a folder must not choose what is imported."""
    stored = settings["scorer"]
    if stored and not _BUNDLED_SCORERS.fullmatch(stored):
        raise InputError(f"the comparison was scored by {stored[:80]}; name it with --scorer")
    return stored


def _take_tasks(source: Any, scorer: Any, rows: _Rows) -> _Scorers:
    tasks = [task for task in load_tasks(source, scorer) if task.id in rows]
    if not tasks:
        raise InputError("none of these tasks has an id that the comparison has")
    for task in tasks:
        if not _is_stored_as(task.question, rows[task.id]["question"]):
            raise InputError(f"task {task.id[:80]} is now another question; compare must run it")
        _replace(rows, scoring_row(task, []))
    return {task.id: task.scorer for task in tasks if not scoring.needs_judge(task.scoring)}


def _is_stored_as(question: str, stored: str) -> bool:
    pattern = "*".join(map(glob.escape, stored.split(HIDDEN)))
    return redact(question, []) == stored or (HIDDEN in stored and fnmatchcase(question, pattern))


def _take_scorer(scorer: Any, rows: _Rows) -> _Scorers:
    chosen, function = scoring.choose(scorer)
    for row in list(rows.values()):
        spec = respecified(row["scoring"], chosen, row["question"], row["expected"])
        _replace(rows, row | {"scoring": spec, "key": digests.of_data(spec)})
    if not function:
        return {}
    return {id: scoring.scorer_for(row["scoring"], own=function) for id, row in rows.items()}


def _replace(rows: _Rows, new: dict[str, Any]) -> None:
    if scoring.needs_judge(new["scoring"]) and new["key"] != rows[new["id"]]["key"]:
        raise InputError(
            f"task {new['id'][:80]} needs a new verdict from the judge, and this command calls "
            "no model; use compare with the same --out"
        )
    rows[new["id"]] = new


def _rescored(
    result: Result, row: dict[str, Any], own: Callable[[Outcome], Score] | None
) -> Result:
    spec = row["scoring"]
    result = {**result, "family": row["family"], "question": row["question"]}
    result["expected"] = list(row["expected"])
    key = result.get("scored_with") or []
    is_current = key[:1] == [row["key"]]
    # The first score saw the text that has since been hidden.
    if is_current and HIDDEN in json.dumps([result, spec]):
        return result
    if not own and not scoring.is_rescorable(spec):
        return result
    if has_lost_text(result) or (not own and HIDDEN in json.dumps(spec)):
        own = _needs_the_hidden_text
    key = key if is_current else [row["key"], digests.of_data(None)]
    return hidden(scored(result, spec, own or scoring.scorer_for(spec), key), [])


def _needs_the_hidden_text(outcome: Outcome) -> Score:
    raise ScoringError("a secret is hidden in the stored text; compare makes the run again")
