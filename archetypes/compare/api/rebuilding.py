"""Score a stored comparison again and rewrite its report, with no model call."""

import glob
import json
import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from archetypes.compare import scoring
from archetypes.compare.analysis.gate import Gate
from archetypes.compare.api import settings_file
from archetypes.compare.api.comparison import Comparison, publish
from archetypes.compare.common.redaction import redact
from archetypes.compare.common.results import (
    RECORD,
    SCORING,
    Result,
    ResultStore,
)
from archetypes.compare.common.settings import KEPT, check_current, checked
from archetypes.compare.common.states import as_stored
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Task
from archetypes.compare.fingerprints import digests
from archetypes.compare.running.grading import has_lost_text, hidden, priced, scored, scoring_row
from archetypes.compare.running.plan import load_tasks, scorer_name
from archetypes.compare.running.rescoring import Rescoring, respecified
from archetypes.errors import InputError
from archetypes.secrets import HIDDEN

_BUNDLED_SCORERS = re.compile(r"(?:[^:]|(?<=number):(?=\s*[\d.±]))+")
_FROM_THE_WORLD = ("expected_changes", "required_calls")
_Rows = dict[str, dict[str, Any]]
_Scorers = dict[str, Callable[[Outcome], Score]]


def rebuild(
    folder: str | os.PathLike[str],
    *,
    tasks: Any = None,
    scorer: Any = None,
    prices: Any = None,
    allow_scorers: Any = None,
    rank_by: str | None = None,
    current: str | None = None,
    margin: float | None = None,
    fail_under: float | None = None,
    baseline: str | os.PathLike[str] | None = None,
    allow_unwanted_writes: int | None = None,
    max_cost_rise: float | str | None = None,
) -> Comparison:
    """Score the stored runs again, and rewrite the summary and the report. No model is called.

    A judge's verdicts and the scores from your own function are kept as they are.

    Args:
        folder: Where `compare` saved its results.
        tasks: The same questions with corrected answers, families or scorers, or the YAML
            file of the comparison.
        scorer: Scores every task, or with `tasks`, those that name none.
        prices: Replaces the prices that the comparison was given.
        allow_scorers: The functions that the file of `tasks` may name.
        rank_by: "score" or "pass^k". The folder keeps it.
        current: The contestant in production. The folder keeps it.
        margin: The loss in score that is too small to pay for. The folder keeps it.
        fail_under: As in `compare`, the lowest score that passes.
        baseline: As in `compare`, the folder that no contestant may be clearly worse than.
        allow_unwanted_writes: How many more than the baseline's a contestant may make.
        max_cost_rise: How far a run's cost may rise above the baseline's, such as "20%".
    """
    store = ResultStore(Path(folder).expanduser())
    store.record()  # before the lock, which would make the folder
    gating = {"rank_by": rank_by, "fail_under": fail_under, "baseline": baseline}
    gating |= {"allow_unwanted_writes": allow_unwanted_writes, "max_cost_rise": max_cost_rise}
    terms = {"current": current, "margin": margin}
    given = checked({"prices": prices, "allow_scorers": allow_scorers, **gating, **terms})
    with store.locked():
        record, rows = store.record(), store.scoring()
        settings, own, allowed = record["settings"], {}, given.allow_scorers
        gate = Gate.of(given, list(record["graphs"]), store.folder)
        if given.rank_by == "pass^k" and not any(result["repeat"] for result in store.rows()):
            raise InputError("--rank-by pass^k needs a comparison that was run with --repeats")
        check_current(given.current, record["graphs"])
        settings |= given.model_dump(include=set(KEPT), exclude_none=True)
        if "log" in settings and (tasks is not None or scorer is not None):
            raise InputError("a log's turns are scored again by compare, with the same --out")
        if whole := settings_file.read(tasks):
            tasks, scorer = whole.get("tasks"), scorer or whole.get("scorer")
            allowed = [*allowed, *whole.get("allow_scorers", ())]
        if tasks is not None:
            own = _take_tasks(tasks, scorer or _named_scorer(settings), allowed, rows)
        elif scorer is not None:
            own = _take_scorer(scorer, rows)
        if scorer is not None:
            chosen = scoring.choose(scorer)[0]
            specs = {id: rows[id]["scoring"] for id in own}
            ids = [id for id, spec in specs.items() if scoring.with_required(spec | chosen) == spec]
            record["rescoring"] = Rescoring(
                name=str(scorer_name(scorer)), chosen=chosen, tasks=None if tasks is None else ids
            )
        settings["scorer"] = scorer_name(scorer) or settings["scorer"]
        settings["prices"] = given.price_table or settings["prices"]

        def again(result: Result) -> Result:
            if row := rows.get(result["task_id"]):
                result = _rescored(result, row, own.get(row["id"]))
            return priced(result, settings["prices"])

        store.rewrite(again)
        store.save_lines(SCORING, rows.values())
        store.save(RECORD, record)
        return publish(store, record, gate=gate)


def _named_scorer(settings: dict[str, Any]) -> str | None:
    """The stored default, unless it is code: a folder must not choose what is imported."""
    stored = settings["scorer"]
    if stored and not _BUNDLED_SCORERS.fullmatch(stored):
        raise InputError(f"the comparison was scored by {stored[:80]}; name it with --scorer")
    return stored


def _take_tasks(source: Any, scorer: Any, allowed: list[str], rows: _Rows) -> _Scorers:
    tasks = [task for task in load_tasks(source, scorer, allowed=allowed) if task.id in rows]
    tasks = [_with_stored_changes(task, rows[task.id]["scoring"]) for task in tasks]
    if not tasks:
        raise InputError("none of these tasks has an id that the comparison has")
    for task in tasks:
        if not _is_stored_as(task.question, rows[task.id]["question"]):
            raise InputError(f"task {task.id[:80]} is now another question; compare must run it")
        _replace(rows, scoring_row(task, []))
    return {task.id: task.scorer for task in tasks if not scoring.needs_judge(task.scoring)}


def _with_stored_changes(task: Task, stored: dict[str, Any]) -> Task:
    if (calls := task.scoring.get("expected_calls")) is None:
        return task
    if calls and redact(as_stored(calls), []) != stored.get("expected_calls"):
        raise InputError(
            f"task {task.id[:80]} has other `expected_calls`, which need the world; compare with "
            "the same --out scores the stored runs again"
        )
    learned = {key: stored[key] for key in _FROM_THE_WORLD if calls and key in stored}
    return scoring.with_spec(task, {**task.scoring, "expected_changes": [], **learned})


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
