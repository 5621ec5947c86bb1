"""The contestants on the tasks that they all ran: who is best, who is cheap, who is behind."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from archetypes.compare.analysis import statistics
from archetypes.compare.analysis.figures import Measured, scores_by_task, spending, task_scores

# The gap in score that is too small to pay for.
MARGIN = 0.1
# What "cheap" means: the first of these that is known for all and not the same zero for all.
_COST_MEASURES = ("cost", "tokens", "model_calls", "seconds")


class Standings:
    """Ranks those with a run that ended without an error.

    An error scores 0, apart from those of the `excused`, which score 1. With `pass_k`, a task
    scores only if that many runs of it are all right.

    Attributes:
        names: Cheapest first.
        best: The highest score, and the cheapest among equals. None when nobody scored.
        choice: The cheapest that is not clearly worse than the best.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Measured]],
        scored_tasks: Collection[str],
        groups: int = 1,
        pass_k: int | None = None,
        excused: Collection[str] = (),
    ) -> None:
        ran = {name: own for name, own in runs.items() if any(r.status != "error" for r in own)}
        by_task = {
            name: task_scores(scores_by_task(own, scored_tasks, float(name in excused)), pass_k)
            for name, own in ran.items()
        }
        by_task = {name: scores for name, scores in by_task.items() if scores}
        shared = set.intersection(*map(set, by_task.values())) if by_task else set()
        order = sorted(shared)
        paired = {
            name: [scores[task] for task in order] for name, scores in by_task.items() if shared
        }
        self.tasks = len(shared)
        self.scores = {name: round(fmean(each), 12) for name, each in paired.items()}
        self.intervals = {name: statistics.interval(each) for name, each in paired.items()}
        self.differences = statistics.differences(paired, groups)
        self._comparisons = groups * len(self.differences) // 2

        spent = {name: _spent_on(ran[name], shared) for name in self.scores or ran}
        known = [m for m in _COST_MEASURES if all(each[m] is not None for each in spent.values())]
        self.measure = next((m for m in known if any(s[m] for s in spent.values())), "seconds")
        self.costs = {name: each[self.measure] or 0.0 for name, each in spent.items()}
        self.names = sorted(self.costs, key=lambda n: (self.costs[n], -self.scores.get(n, 0)))
        scoring = [name for name in self.names if self.scores.get(name)]
        self.best = max(scoring, key=self.scores.__getitem__, default=None)
        self.choice = next((n for n in scoring if not (self.worse(n) or self.far_behind(n))), None)

    def worse(self, name: str) -> bool:
        """Clearly worse than the best."""
        if self.best is None or name == self.best:
            return False
        return self.differences[self.best, name].clear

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
        place = self.names.index(self.choice)
        needed = {}
        for name in self.names[:place]:
            if not self.worse(name):
                gap = self.differences[self.best or "", name]
                needed[name] = statistics.tasks_to_show(
                    max(gap.mean, MARGIN), gap.spread, self._comparisons
                )
        for name in self.names[place + 1 :]:
            gap = self.differences[name, self.choice]
            if gap.high <= MARGIN:
                continue
            if gap.mean > 0:
                needed[name] = statistics.tasks_to_show(
                    max(gap.mean, MARGIN), gap.spread, self._comparisons
                )
            else:
                needed[name] = statistics.tasks_to_rule_out(MARGIN - gap.mean, gap.spread)
        return needed


def _spent_on(runs: Sequence[Measured], tasks: Collection[str]) -> dict[str, float | None]:
    return spending([r for r in runs if r.task_id in tasks and r.status != "error"] or runs)
