"""What a race has shown: a firm recommendation, or a best guess and what settling it would cost."""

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
        is_kept = race.current is not None and self._unproven[race.current]
        self._choice = race.current if is_kept and race.current is not None else self._guess
        self._ranked = np.flatnonzero(np.isfinite(race.costs).any(axis=1))
        self._best = int(self._ranked[self._scores[self._ranked].argmax()])
        self._tasks = np.cumsum([0, *map(len, table.heats)])[race.done].tolist()
        self._more = choosing.tasks_to_prove(race, self._belief, self._guess)
        self._heat = sum(map(len, table.heats)) / race.tasks

    @classmethod
    def of(cls, table: Table) -> "Finish | None":
        return cls(table) if np.nansum(table.race().scores) > 0 else None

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
        if verdict == "unfinished":
            return f"Unfinished: {self._names[self._choice]} so far."
        saved, is_firm = self._saving(self._guess), verdict == "recommended"
        if saved is None or self._race.current is None:
            return f"Use {guess}." if is_firm else f"Best guess: {guess}."
        current = self._names[self._race.current]
        if is_firm or guess == current:
            return keeping.headline(guess, current, saved, measure, is_firm)
        keep = "Keep yours for now. " * (self._choice != self._guess)
        return f"{keep}Best guess: {guess}, which {keeping.saves(saved, measure)}."

    def _reasons(self, verdict: str) -> list[str]:
        guess, current, margin = self._guess, self._race.current, f"{self._race.margin:g}"
        reasons = [
            f"After {count(self._tasks[guess], 'task')}, it is put at {self._record(guess)}."
        ]
        if guess != self._choice or guess == current:
            reasons = [reasons[0].replace(", it is", f", {self._names[guess]} is", 1)]
        if current not in (None, guess) and current in self._ranked:
            reasons.append(f"Yours, {self._names[current]}, is put at {self._record(current)}.")
        if self._best not in (guess, current):
            best = self._names[self._best]
            reasons.append(f"The top estimate is {self._record(self._best)}, by {best}.")
        if verdict == "errors_could_change_it":
            reasons.append("Whether it is within the margin rests on runs that have no score.")
        elif not self._unproven.any():
            reasons.append(f"It is shown, at 95%, that none is more than {margin} ahead of it.")
            cheaper = self._prices < self._prices[guess] * (1 - statistics.MIN_SAVING)
            if (hope := self._chances * cheaper).max() >= IN_THE_RUNNING:
                name = self._names[hope.argmax()]
                reasons.append(f"{name} costs less, and might be as good: that is not settled.")
        else:
            more, needed = self._price_of(self._more), self._tasks_needed()
            there_are = sum(map(len, self._table.heats))
            reasons.append(
                f"It is not yet shown to be within {margin} of the best"
                f"{'' if guess == self._choice else ', and worth a switch'}. Settling that would "
                f"take about {spent(more['amount'], self._table.unit)} more, in "
                f"{count(statistics.round_up(max(1, more['runs'])), 'run')}"
                + (
                    f", and {needed:,} tasks in place of {there_are:,}."
                    if needed > there_are
                    else "."
                )
            )
        if self._scores[self._best] < 0.5:
            reasons.append("Even the best gets under half of the marks.")
        return reasons

    def _record(self, n: int) -> str:
        k = self._table.pass_k
        score = show(self._scores[n]) + (f" (pass^{k})" if k else "")
        return f"{score} for {spent(self._prices[n], self._table.measure)} a run"

    def _saving(self, n: int) -> float | None:
        costs = {self._names[each]: float(self._prices[each]) for each in self._ranked}
        current = self._race.current
        return keeping.saving(
            costs, None if current is None else self._names[current], self._names[n]
        )

    def _tasks_needed(self) -> int:
        heats = self._race.done + self._more
        needed = statistics.round_up(heats[self._guess] * self._heat)
        there_are = sum(map(len, self._table.heats))
        return needed if heats[self._guess] > self._race.tasks else min(needed, there_are)

    def _price_of(self, heats: np.ndarray) -> dict[str, Any]:
        runs = round(heats.sum() * self._heat * self._table.repeats)
        return {"runs": runs, "amount": float(heats @ self._belief.bills)}
