"""Results come in the order they ended; the report wants them a task at a time."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from archetypes.compare.analysis.figures import by_judge
from archetypes.compare.common.results import Result
from archetypes.compare.scoring.normalizing import currencies_in, plain_tokens


class Entry(NamedTuple):
    """One contestant's runs of one task.

    Attributes:
        place: The contestant's place in the report.
        score: The mean of the runs that have one.
        outcome: Equal for contestants that are right, or that went wrong in the same way.
        has_failed: No run was right, and one at least was wrong or ended in an error.
    """

    place: int
    runs: list[Result]
    score: float | None
    errors: int
    outcome: int
    has_failed: bool
    unwanted_writes: int


def by_task(
    results: Iterable[Result], agents: Sequence[str], first: Sequence[str] = ()
) -> Iterator[list[Entry]]:
    """Sorts on disk, so that memory holds one task at a time. The `first` tasks lead."""
    places = {agent: place for place, agent in enumerate(agents)}
    tasks = {task: place for place, task in enumerate(first)}
    rows = (
        (tasks.setdefault(r["task_id"], len(tasks)), place, r.get("repeat", 0), json.dumps(r))
        for r in results
        if (place := places.get(r["agent"])) is not None
    )
    with closing(sqlite3.connect("")) as spool:
        spool.execute("CREATE TABLE runs (task, place, repeat, result)")
        spool.execute("CREATE INDEX in_order ON runs (task, place, repeat)")
        spool.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", rows)
        in_order = spool.execute("SELECT * FROM runs ORDER BY task, place, repeat")
        for _, of_task in groupby(in_order, itemgetter(0)):
            outcomes: dict[object, int] = {}
            yield [
                _entry(place, [json.loads(row[3]) for row in own], outcomes)
                for place, own in groupby(of_task, itemgetter(1))
            ]


def _entry(place: int, runs: list[Result], outcomes: dict[object, int]) -> Entry:
    ran = [run for run in runs if run["status"] != "error"]
    scores = [run["score"] for run in ran if run["score"] is not None]
    score = fmean(scores) if scores else None
    errors = len(runs) - len(ran)
    key = score and round(score, 9), frozenset(map(_how_it_went, runs))
    has_failed = bool(scores or errors) and max(scores, default=0) < 1
    unwanted = sum(run.get("unwanted_writes") or 0 for run in runs)
    return Entry(
        place, runs, score, errors, outcomes.setdefault(key, len(outcomes)), has_failed, unwanted
    )


def _how_it_went(run: Result) -> object:
    if run["score"] == 1 or run["status"] == "error":
        return run["score"], *run.get("differences", ())
    if differences := run.get("differences"):
        return tuple(differences)
    said = currencies_in(run["answer"]), *plain_tokens(run["answer"])
    # A judge words each verdict anew.
    return run["status"], said, None if by_judge(run) else run["explanation"]
