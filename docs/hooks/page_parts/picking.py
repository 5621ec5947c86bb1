"""Which recorded runs the pages show. Among equals it is always the first."""

from collections.abc import Collection, Sequence
from statistics import pvariance

from archetypes.compare.common.results import Result

from .choices import own_family


def best_run(runs: Sequence[Result], name: str) -> Result | None:
    """The best in its own family, unless none scored there; then the best anywhere."""
    own = _ended(runs, name)
    at_home = [run for run in own if run["family"] == own_family(name) and run["score"]]
    return max(at_home or own, key=_score, default=None)


def worst_run(runs: Sequence[Result], name: str) -> Result | None:
    """Of the other runs that lost marks: the worst in its own family, else the worst anywhere."""
    best = best_run(runs, name)
    failed = [run for run in _ended(runs, name) if _score(run) < 1 and run is not best]
    at_home = [run for run in failed if run["family"] == own_family(name)]
    return min(at_home or failed, key=_score, default=None)


def lesson_run(runs: Sequence[Result]) -> Result | None:
    """ReAct's best run whose first call worked: the shortest with several calls, if any."""

    def merit(run: Result) -> tuple[float, bool, int]:
        calls = sum(step["kind"] == "tool" for step in run["steps"])
        return _score(run), calls > 1, -len(run["steps"])

    def first_call_worked(run: Result) -> bool:
        return next((step["ok"] for step in run["steps"] if step["kind"] == "tool"), False)

    return max(filter(first_call_worked, _ended(runs, "react")), key=merit, default=None)


def dividing_task(runs: Sequence[Result], names: Collection[str]) -> dict[str, Result]:
    """Each contestant's run of the task on which the scores of `names` differ most."""
    tasks: dict[str, dict[str, Result]] = {}
    for run in runs:
        tasks.setdefault(run["task_id"], {}).setdefault(run["agent"], run)

    def merit(task: dict[str, Result]) -> tuple[int, float]:
        scores = [_score(task[n]) for n in names if n in task and task[n]["status"] != "error"]
        return len(scores), pvariance(scores or [0])

    return max(tasks.values(), key=merit)


def _ended(runs: Sequence[Result], name: str) -> list[Result]:
    return [run for run in runs if run["agent"] == name and run["status"] != "error"]


def _score(run: Result) -> float:
    return run["score"] or 0.0
