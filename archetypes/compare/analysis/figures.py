"""One contestant's counts, means and intervals."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from sys import intern
from typing import Any, NamedTuple, TypeVar

import numpy as np

from archetypes.compare.analysis import statistics
from archetypes.compare.common.results import Result, is_replayed, token_count, total

T = TypeVar("T")


class Measured(NamedTuple):
    """A result without its texts, so that many thousands fit in memory."""

    task_id: str
    status: str
    score: float | None
    exact_match: float | None
    f1: float | None
    model_calls: int | None
    tool_calls: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None  # a replay's are no latency
    unwanted_writes: int | None
    turns: int | None
    user_tokens: int | None
    user_cost: float | None
    group: str = ""  # its conversation, or else its task

    @classmethod
    def of(cls, result: Result) -> "Measured":
        usage = result["usage"]
        return cls(
            intern(result["task_id"]),
            intern(result["status"]),
            result["score"],
            result["exact_match"],
            result["f1"],
            usage["model_calls"] if usage else None,
            usage["tool_calls"] if usage else None,
            token_count(usage),
            result.get("cost"),
            None if is_replayed(result) else result["seconds"],
            result.get("unwanted_writes"),
            len(result["dialogue"]) if "dialogue" in result else None,
            token_count(total(result["user_calls"])) if "user_calls" in result else None,
            result.get("user_cost"),
            intern(result.get("group", result["task_id"])),
        )


def by_judge(result: Result) -> bool:
    return "judge" in result.get("scorer", "").split("+")


def figures(
    runs: Sequence[Measured], scored_tasks: Collection[str], repeats: int
) -> dict[str, Any]:
    """An error is not a wrong answer, so `score` leaves it out. But failing on the hard tasks
    must not pay, so what contestants are ranked by, `score_with_errors`, counts it as 0."""
    ran = [run for run in runs if run.status != "error"]
    by_task = scores_by_task(runs, scored_tasks) if ran else {}
    means = list(by_group(task_scores(by_task), groups_of(runs)).values())
    passing = statistics.pass_k(by_task.values())
    audited = [run.unwanted_writes for run in runs if run.unwanted_writes is not None]
    seconds = [run.seconds for run in ran if run.seconds is not None]
    is_timed = ran and len(seconds) == len(ran)
    median, p95 = np.percentile(seconds, [50, 95]).tolist() if is_timed else (None, None)
    return {
        "runs": len(runs),
        "errors": len(runs) - len(ran),
        "unanswered": sum(run.status == "unanswered" for run in ran),
        "stopped": sum(run.status == "stopped" for run in ran),
        "scored_tasks": len(by_task),
        "score": _mean(run.score for run in ran),
        "score_with_errors": _mean(means),
        "interval": list(statistics.interval(means)) if means else None,
        "pass_k": {str(k): chance for k, chance in passing.items() if k <= repeats},
        "exact_match": _mean(run.exact_match for run in ran),
        "f1": _mean(run.f1 for run in ran),
        **spending(runs),
        "seconds_median": median,
        "seconds_p95": p95,
        "unwanted_writes": sum(audited) if audited else None,
        "turns": _mean(run.turns for run in ran),
        "user_tokens": _mean(run.user_tokens for run in ran),
        "user_cost": _mean(run.user_cost for run in ran),
    }


def spending(runs: Sequence[Measured]) -> dict[str, float | None]:
    """The means of a run. Errors are left out, as failing early is not being cheap."""
    ran = [run for run in runs if run.status != "error"]
    means = {}
    for measure in ("model_calls", "tool_calls", "tokens", "cost", "seconds"):
        values = [getattr(run, measure) for run in ran]
        # A mean over only the runs that reported could be far from the truth.
        means[measure] = None if None in values else _mean(values)
    return means


def scores_by_task(
    runs: Iterable[Measured], scored_tasks: Collection[str], error_score: float = 0.0
) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for run in runs:
        score = error_score if run.status == "error" else run.score
        if score is not None and run.task_id in scored_tasks:
            found.setdefault(run.task_id, []).append(score)
    return found


def task_scores(by_task: Mapping[T, Sequence[float]], k: int | None = None) -> dict[T, float]:
    """Each task's mean. With `k`, its pass^k, and a task with fewer runs is left out."""
    if not k:
        return {task: fmean(scores) for task, scores in by_task.items()}
    return {
        task: statistics.pass_k([scores])[k] for task, scores in by_task.items() if len(scores) >= k
    }


def groups_of(runs: Iterable[Measured]) -> dict[str, str]:
    return {run.task_id: run.group or run.task_id for run in runs}


def by_group(by_task: Mapping[str, float], groups: Mapping[str, str]) -> dict[str, float]:
    """The mean of each set of tasks that belong together, which is one observation."""
    found: dict[str, list[float]] = {}
    for task, value in by_task.items():
        found.setdefault(groups.get(task, task), []).append(value)
    return task_scores(found)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
