"""The contestants on the tasks that they all ran: who is best, who is cheap, who is behind."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from archetypes.compare.analysis import statistics
from archetypes.compare.analysis.figures import (
    Measured,
    by_group,
    groups_of,
    scores_by_task,
    spending,
    task_scores,
)

# The gap in score that is too small to pay for.
MARGIN = 0.1
# With a margin of 0, the tasks needed are those for this gap, as none would show a gap of 0.
_LEAST_GAP = 0.01
# What "cheap" means: the first of these that is known for all and not the same zero for all.
COST_MEASURES = ("cost", "tokens", "model_calls", "seconds")


class Standings:
    """Ranks those with a run that ended without an error.

    An error scores 0, apart from those of the `excused`, which score 1. With `pass_k`, a task
    scores only if that many runs of it are all right. With no `margin`, a clear loss of any size
    rules a contestant out.

    Attributes:
        names: Cheapest first.
        best: The highest score, and the cheapest among equals. None when nobody scored.
        choice: The cheapest that is not clearly worse than the best. With a `current`, only of
            those that are shown to be worth a switch.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Measured]],
        scored_tasks: Collection[str],
        groups: int = 1,
        pass_k: int | None = None,
        excused: Collection[str] = (),
        current: str | None = None,
        margin: float | None = None,
    ) -> None:
        self.margin, self._forgiven = MARGIN if margin is None else margin, margin or 0
        ran = {name: own for name, own in runs.items() if any(r.status != "error" for r in own)}
        by_task = {
            name: task_scores(scores_by_task(own, scored_tasks, float(name in excused)), pass_k)
            for name, own in ran.items()
        }
        by_task = {name: scores for name, scores in by_task.items() if scores}
        shared = set.intersection(*map(set, by_task.values())) if by_task else set()
        order = sorted(shared)
        together = groups_of(run for own in ran.values() for run in own)
        paired = {
            name: list(by_group({task: scores[task] for task in order}, together).values())
            for name, scores in by_task.items()
            if shared
        }
        self.tasks, self.observations = len(shared), len({together[task] for task in shared})
        self.scores = {name: round(fmean(each), 12) for name, each in paired.items()}
        self.intervals = {name: statistics.interval(each) for name, each in paired.items()}
        self.differences = statistics.differences(paired, groups)
        self._comparisons = groups * len(self.differences) // 2

        spent = {name: _spent_on(ran[name], shared) for name in self.scores or ran}
        known = [m for m in COST_MEASURES if all(each[m] is not None for each in spent.values())]
        self.measure = next((m for m in known if any(s[m] for s in spent.values())), "seconds")
        self.costs = {name: each[self.measure] or 0.0 for name, each in spent.items()}
        self.names = sorted(self.costs, key=lambda n: (self.costs[n], -self.scores.get(n, 0)))
        scoring = [name for name in self.names if self.scores.get(name)]
        self.best = max(scoring, key=self.scores.__getitem__, default=None)
        fit = [name for name in scoring if not (self.worse(name) or self.far_behind(name))]
        self.current = current if current in self.scores else None
        self.cheaper: list[str] = []  # clearly, than the current one
        if self.current:
            costs = {name: _costs_by_task(ran[name], self.measure) for name in self.names}
            usual = costs[self.current]
            self.cheaper = [n for n in fit if _is_cheaper(costs[n], usual, together, len(fit))]
            better = [name for name in fit if self.is_better(name, self.current)]
            safe = [
                n for n in self.cheaper if self.differences[n, self.current].low >= -self.margin
            ]
            fit = [n for n in fit if n in better or n in safe] or (
                [self.current] if self.current in fit else fit
            )
        self.choice = next(iter(fit), None)

    def is_better(self, name: str, other: str) -> bool:
        """Clearly, and by more than the margin if one was given."""
        gap = self.differences.get((name, other))
        return gap is not None and gap.clear and gap.mean > self._forgiven

    def worse(self, name: str) -> bool:
        """Clearly worse than the best."""
        return self.best is not None and self.is_better(self.best, name)

    def far_behind(self, name: str) -> bool:
        """Half the best score or less. On a few tasks even that is not clearly worse."""
        return self.scores[name] <= max(self.scores.values()) / 2

    def front(self) -> list[str]:
        """The Pareto front: those that no other matches on one axis and beats on the other."""
        front: list[str] = []
        for name in self.names if self.scores else ():
            last = front[-1] if front else name
            same = all(of[name] == of[last] for of in (self.scores, self.costs))
            if same or self.scores[name] > self.scores[last]:
                front.append(name)
        return front

    def doubts(self) -> dict[str, float]:
        """Those that more tasks could yet put in the choice's place, and how many would tell."""
        if self.choice is None:
            return {}
        needed = {}
        for name in self.names:
            if self.would_save(name):
                if not self.worse(name):
                    rival = self.choice if name == self.best else self.best or ""
                    needed[name] = self.tasks_to_tell(self.differences[rival, name])
            elif name != self.choice and self.differences[name, self.choice].high > self.margin:
                needed[name] = self.tasks_to_tell(self.differences[name, self.choice])
        return {name: each * self.tasks / self.observations for name, each in needed.items()}

    def would_save(self, name: str) -> bool:
        """It costs less than the choice, and if that is in production, by enough for a switch."""
        choice = self.choice or name
        if self.current in (choice, name):
            return self.costs[name] < self.costs[choice] * (1 - statistics.MIN_SAVING)
        return self.names.index(name) < self.names.index(choice)

    def tasks_to_tell(self, gap: statistics.Difference) -> float:
        if gap.mean > self._forgiven:
            size = max(gap.mean, self.margin, _LEAST_GAP)
            return statistics.tasks_to_show(size, gap.spread, self._comparisons)
        return statistics.tasks_to_rule_out(max(self.margin - gap.mean, _LEAST_GAP), gap.spread)


def _costs_by_task(runs: Sequence[Measured], measure: str) -> dict[str, float]:
    found: dict[str, list[float]] = {}
    for run in runs:
        if run.status != "error" and (cost := getattr(run, measure)) is not None:
            found.setdefault(run.task_id, []).append(cost)
    return task_scores(found)


def _is_cheaper(
    costs: Mapping[str, float], usual: Mapping[str, float], groups: Mapping[str, str], claims: int
) -> bool:
    tasks = sorted(costs.keys() & usual.keys())
    new, old = (list(by_group({t: of[t] for t in tasks}, groups).values()) for of in (costs, usual))
    return statistics.is_cheaper(new, old, claims)


def _spent_on(runs: Sequence[Measured], tasks: Collection[str]) -> dict[str, float | None]:
    return spending([r for r in runs if r.task_id in tasks and r.status != "error"] or runs)
