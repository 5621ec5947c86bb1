"""Results come in the order they ended; the report wants them a task at a time."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import NamedTuple

from archetypes.compare.common.results import Result
from archetypes.compare.scoring.normalizing import currencies_in, plain_tokens


class Entry(NamedTuple):
    """One contestant's runs of one task.

    Attributes:
        place: The contestant's place in the report.
        score: The mean of the runs that have one.
        outcome: Equal for contestants that agree. One that failed differs from one that did not.
    """

    place: int
    runs: list[Result]
    score: float | None
    errors: int
    outcome: int


def by_task(results: Iterable[Result], agents: Sequence[str]) -> Iterator[list[Entry]]:
    """Sorts on disk, so that memory holds one task at a time."""
    places = {agent: place for place, agent in enumerate(agents)}
    tasks: dict[str, int] = {}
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
    said = ((currencies_in(run["answer"]), *plain_tokens(run["answer"])) for run in ran)
    errors = len(runs) - len(ran)
    key = frozenset(said) if score is None else round(score, 2), bool(errors)
    return Entry(place, runs, score, errors, outcomes.setdefault(key, len(outcomes)))
