"""What a race has shown: a firm recommendation, or a best guess and what settling it would cost."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from archetypes.compare.analysis import keeping, statistics
from archetypes.compare.analysis.race import choosing
from archetypes.compare.analysis.race.table import Table
from archetypes.compare.common.wording import count, show, spent

# With less chance than this of being the cheapest within the margin, a contestant is dropped.
IN_THE_RUNNING = 0.02


class Finish:
    """Where a race stands. Some run must have ended with a score above 0."""

    def __init__(self, table: Table) -> None:
        self._table, self._names = table, table.names
        self._race = race = table.race()
        self._belief = choosing.believe(race)
        self._scores, self._prices = self._belief.scores.clip(0, 1), self._belief.prices
        self._guess, self._chances, *_ = choosing.best_guess(race, self._belief)
        self._unproven = choosing.unproven(race, self._guess)
        self._ranked = np.flatnonzero(np.isfinite(race.costs).any(axis=1))
        self._yours = next((int(n) for n in self._ranked if n == race.current), None)
        self._choice = self._guess
        if self._yours is not None and self._unproven[self._yours]:
            self._choice = self._yours
        self._best = int(self._ranked[self._scores[self._ranked].argmax()])
        self._tasks = np.cumsum([0, *map(len, table.heats)])[race.done].tolist()
        self._more = choosing.tasks_to_prove(race, self._belief, self._guess)
        self._all = sum(map(len, table.heats))
        self._heat = self._all / race.tasks

    @classmethod
    def of(cls, table: Table) -> "Finish | None":
        race = table.race()
        return cls(table) if (race.scores[np.isfinite(race.costs)] > 0).any() else None

    def recommendation(self, is_finished: bool) -> dict[str, Any]:
        """The keys of any comparison's. Scores and costs are estimates for all the tasks."""
        names, intervals = self._names, choosing.intervals(self._race).tolist()
        by_price = sorted(self._ranked, key=lambda n: (self._prices[n], -self._scores[n]))
        peaks = np.maximum.accumulate(self._scores[by_price])
        verdict = "too_few_tasks" if self._unproven.any() else "recommended"
        if verdict == "recommended" and self._errors_decide():
            verdict = "errors_could_change_it"
        verdict = verdict if is_finished else "unfinished"
        return {
            "verdict": verdict,
            "contestant": names[self._choice],
            "best": names[self._best],
            "saving": self._saving(self._choice),
            "headline": self._headline(verdict),
            "text": " ".join(self._reasons(verdict)),
            "tasks": self._tasks[self._choice],
            "tasks_needed": self._tasks_needed() if self._unproven.any() else None,
            "pass_k": self._table.pass_k,
            "cost_measure": self._table.measure,
            "standings": {
                names[n]: {
                    "score": float(self._scores[n]),
                    "interval": intervals[n],
                    "cost": float(self._prices[n]),
                }
                for n in by_price
            },
            "pareto_front": [
                names[n] for n, peak in zip(by_price, peaks, strict=True) if self._scores[n] == peak
            ],
        }

    def course(self) -> dict[str, Any]:
        """The summary's `race`."""
        table, tasks = self._table, self._race.tasks
        return {
            "best_guess": self._names[self._guess],
            "measure": table.unit,
            "spent": {"runs": table.runs.total(), "amount": table.spent},
            "full_grid": self._price_of(np.full(len(self._names), tasks)),
            "to_settle": self._price_of(self._more) if self._unproven.any() else None,
            "contestants": {
                name: {
                    "state": self._state(n),
                    "tasks": self._tasks[n],
                    "last_run": table.last.get(name),
                    "chance": float(self._chances[n]),
                }
                for n, name in enumerate(self._names)
            },
        }

    def _state(self, n: int) -> str:
        if n == self._guess or self._chances[n] >= IN_THE_RUNNING:
            return "running"
        return "dropped" if self._table.runs[self._names[n]] else "never run"

    def _errors_decide(self) -> bool:
        """Would the proof fail, had the rivals' failed runs been right, and its unscored wrong?"""
        scores = self._race.scores.copy()
        scores[self._ranked] = self._table.race("at best").scores[self._ranked]
        scores[self._guess] = self._table.race("at worst").scores[self._guess]
        return bool(choosing.unproven(self._race._replace(scores=scores), self._guess).any())

    def _headline(self, verdict: str) -> str:
        guess, measure = self._names[self._guess], self._table.measure
        saved, is_firm = self._saving(self._guess), verdict == "recommended"
        if verdict == "unfinished":
            return f"Unfinished: {self._names[self._choice]} so far."
        if saved is None or self._yours is None:
            return f"Use {guess}." if is_firm else f"Best guess: {guess}."
        if is_firm or self._guess == self._yours:
            return keeping.headline(guess, self._names[self._yours], saved, measure, is_firm)
        keep = "Keep yours for now. " * (self._choice != self._guess)
        return f"{keep}Best guess: {guess}, which {keeping.saves(saved, measure)}."

    def _reasons(self, verdict: str) -> Iterator[str]:
        guess, yours, margin = self._guess, self._yours, f"{self._race.margin:g}"
        it = "it" if guess == self._choice != yours else self._names[guess]
        yield f"After {count(self._tasks[guess], 'task')}, {it} is put at {self._record(guess)}."
        if verdict == "errors_could_change_it":
            yield "Whether it is within the margin rests on runs that have no score."
        elif self._unproven.any():
            switch = "" if guess == self._choice else ", and worth a switch"
            yield f"It is not yet shown to be within {margin} of the best{switch}."
            yield self._to_settle()
        else:
            yield f"It is shown, at 95%, that none is more than {margin} ahead of it."
            is_cheaper = self._prices < self._prices[guess] * (1 - statistics.MIN_SAVING)
            if (hope := self._chances * is_cheaper).max() >= IN_THE_RUNNING:
                yield f"{self._names[hope.argmax()]} costs less, and is not ruled out."
        if yours is not None and yours != guess:
            yield f"Yours, {self._names[yours]}, is put at {self._record(yours)}."
        if self._best not in (guess, yours):
            yield f"The top estimate is {self._record(self._best)}, by {self._names[self._best]}."
        if self._table.is_log:
            yield (
                "A score is agreement with the log, which may be wrong: in each conversation, the "
                "lower of that on turns with a write and on those without."
            )
        elif self._scores[self._best] < 0.5:
            yield "Even the best gets under half of the marks."

    def _to_settle(self) -> str:
        more, needed = self._price_of(self._more), self._tasks_needed()
        tasks = f", and {needed:,} tasks in place of {self._all:,}" * (needed > self._all)
        return (
            f"Settling that would take about {spent(more['amount'], self._table.unit)} more, in "
            f"{count(statistics.round_up(more['runs']), 'run')}{tasks}."
        )

    def _record(self, n: int) -> str:
        k = self._table.pass_k
        score = show(self._scores[n]) + (f" (pass^{k})" if k else "")
        return f"{score} for {spent(self._prices[n], self._table.measure)} a run"

    def _saving(self, n: int) -> float | None:
        if self._yours is None:
            return None
        return keeping.RUNS * float(self._prices[self._yours] - self._prices[n])

    def _tasks_needed(self) -> int:
        heats = self._race.done[self._guess] + self._more[self._guess]
        needed = statistics.round_up(heats * self._heat)
        return needed if heats > self._race.tasks else min(needed, self._all)

    def _price_of(self, heats: np.ndarray) -> dict[str, Any]:
        runs = round(heats.sum() * self._heat * self._table.repeats)
        return {"runs": runs, "amount": float(heats @ self._belief.bills)}
