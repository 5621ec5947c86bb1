"""A race's results as the tables that its choices and its verdict are made from."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, Literal, get_args

import numpy as np

from archetypes.compare.analysis.figures import Measured, scores_by_task, task_scores
from archetypes.compare.analysis.keeping import current_of
from archetypes.compare.analysis.race.choosing import Race, next_runs
from archetypes.compare.analysis.standings import COST_MEASURES, MARGIN
from archetypes.compare.common.results import Result, all_calls, chargeable, token_count, total

# The tasks' ids in the order that they are run. Those in one heat are one observation.
Heats = Sequence[Sequence[str]]
# A run's task, contestant and repeat.
Place = tuple[str, str, int]
# An error scores 0, or at best 1. A run with no score is left out, or at worst scores 0.
Reading = Literal["plain", "at best", "at worst"]


class Table:
    """A cell is one contestant's runs of one heat. `settings` are as the summary gives them.

    Attributes:
        runs: Each contestant's number of runs.
        last: The number, in the whole race, of each contestant's latest run.
    """

    def __init__(self, heats: Heats, settings: Mapping[str, Any]) -> None:
        self.heats, self.names = heats, list(settings["contestants"])
        self.repeats = settings["repeats"]
        self.pass_k = self.repeats if settings.get("rank_by") == "pass^k" else None
        self.runs: Counter[str] = Counter()
        self.last: dict[str, int] = {}
        self._settings, self._kinship = settings, _kinship(settings["contestants"])
        self._rows = {name: row for row, name in enumerate(self.names)}
        self._columns = {task: column for column, heat in enumerate(heats) for task in heat}
        self._open: dict[tuple[int, int], dict[tuple[str, int], Measured]] = {}
        self._has_write: dict[str, bool] = {}  # of logged turns
        self._audits: set[int] = set()  # they replay a log, so they have no price and cannot win
        self._current = self._rows.get(current_of(settings) or "")
        shape = len(self.names), len(heats)
        self._is_whole = np.zeros(shape, dtype=bool)
        self._scores = {reading: np.full(shape, np.nan) for reading in get_args(Reading)}
        self._costs = {measure: np.full(shape, np.nan) for measure in COST_MEASURES}
        self._bills = {measure: np.zeros(shape) for measure in COST_MEASURES}
        self._known, self._above_0 = list(COST_MEASURES), set[str]()

    def add(self, result: Result) -> None:
        row, column = self._rows.get(result["agent"]), self._columns.get(result["task_id"])
        if row is None or column is None or result["repeat"] >= self.repeats:
            return
        self.runs[result["agent"]] += 1
        self.last[result["agent"]] = self.runs.total()
        run = Measured.of(result)
        for measure, bill in _bills(result, run).items():
            self._bills[measure][row, column] += bill
        if run.status != "error":
            self._known = [m for m in self._known if getattr(run, m) is not None]
            self._above_0.update(m for m in self._known if getattr(run, m))
        if "agreement" in result:
            self._has_write[run.task_id] = result["agreement"]["has_write"]
        if row != self._current and any("logged" in call for call in result.get("calls", ())):
            self._audits.add(row)
        cell = self._open.setdefault((row, column), {})
        cell[run.task_id, result["repeat"]] = run
        if len(cell) == len(self.heats[column]) * self.repeats:
            self._close(row, column, list(self._open.pop((row, column)).values()))

    @property
    def is_log(self) -> bool:
        return bool(self._has_write)

    @property
    def measure(self) -> str:
        """What "cheap" means, as in any comparison."""
        return next((measure for measure in self._known if measure in self._above_0), "seconds")

    @property
    def unit(self) -> str:
        """What the race's own spending is counted in."""
        budget = self._settings.get("budget")
        return {"USD": "cost", "tokens": "tokens"}[budget["unit"]] if budget else self.measure

    @property
    def spent(self) -> float:
        """Replayed calls count too, so that a replay makes the same choices."""
        return float(self._bills[self.unit].sum())

    @property
    def left(self) -> float:
        budget = self._settings.get("budget")
        return budget["size"] - self.spent if budget else np.inf

    def race(self, reading: Reading = "plain") -> Race:
        done = self._is_whole.cumprod(axis=1).sum(axis=1)
        ran = np.arange(done.max()) < done[:, None]
        tables = self._scores[reading], self._costs[self.measure], self._bills[self.unit]
        scores, costs, bills = (np.where(ran, each[:, : done.max()], np.nan) for each in tables)
        margin = MARGIN if self._settings.get("margin") is None else self._settings["margin"]
        costs[list(self._audits)] = np.nan
        return Race(
            scores, costs, bills, done, len(self.heats), self._kinship, margin, self._current
        )

    def rounds(self) -> Iterator[list[Place]]:
        """Add each round's results before asking for the next. A round with none ends the race."""
        before = None
        while before != (before := self.runs.total()):
            race, reached = self.race(), self._is_whole.copy()
            for cell in self._open:
                reached[cell] = True
            # Gaps come first: runs that were cut short, or that failed in an earlier command.
            # A stray run far ahead, as another kind of comparison leaves, is not worth reaching.
            places = np.arange(1, race.tasks + 1)
            goals = (places * (reached & (2 * reached.cumsum(axis=1) >= places))).max(axis=1)
            if (goals == race.done).all():
                goals = race.done + next_runs(race, self.left)
            due = (np.arange(race.tasks) < goals[:, None]) & ~self._is_whole
            yield [
                (task, self.names[row], repeat)
                for column, row in np.argwhere(due.T).tolist()
                for task, repeat in product(self.heats[column], range(self.repeats))
                if (task, repeat) not in self._open.get((row, column), ())
            ]

    def _close(self, row: int, column: int, runs: Sequence[Measured]) -> None:
        self._is_whole[row, column] = True
        for reading, table in self._scores.items():
            table[row, column] = self._score(runs, reading)
        ran = [run for run in runs if run.status != "error"]  # failing early is not being cheap
        for measure in self._known if ran else ():
            self._costs[measure][row, column] = fmean(getattr(run, measure) for run in ran)

    def _score(self, runs: Sequence[Measured], reading: Reading) -> float:
        """On a log, the lower of the agreements on turns with a write and on those without."""
        if reading == "at worst":
            runs = [run._replace(score=run.score or 0) for run in runs]
        by_task = scores_by_task(runs, self._columns, float(reading == "at best"))
        kinds: dict[bool | None, list[float]] = {self._has_write.get(r.task_id): [] for r in runs}
        for task, score in task_scores(by_task, self.pass_k).items():
            kinds[self._has_write.get(task)].append(score)
        return min(map(fmean, kinds.values())) if all(kinds.values()) else np.nan


def _bills(result: Result, run: Measured) -> dict[str, float]:
    return {
        "cost": result.get("bill") or 0,
        "tokens": token_count(total(chargeable(all_calls(result)))) or 0,
        "model_calls": run.model_calls or 0,
        "seconds": run.seconds or 0,
    }


def _kinship(contestants: Mapping[str, Mapping[str, Any]]) -> np.ndarray:
    """Only the traits in which some contestants differ are counted."""
    traits = [_traits(name, each) for name, each in contestants.items()]
    same = []
    for trait in sorted({trait for each in traits for trait in each}):
        values = [json.dumps(each.get(trait, each["model"])) for each in traits]
        kinds = np.unique(values, return_inverse=True)[1]
        same += [kinds[:, None] == kinds] if kinds.any() else []
    return np.mean(same, axis=0) if same else np.eye(len(traits))


def _traits(name: str, setup: Mapping[str, Any]) -> dict[str, Any]:
    roles = setup.get("options", {}).get("roles", {})
    return {
        "agent": setup.get("archetype") or setup.get("baseline") or setup.get("graph") or name,
        "model": setup.get("model"),
        **{f"role {role}": each["model"] for role, each in roles.items() if "model" in each},
    }
