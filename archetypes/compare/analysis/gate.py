"""Whether a comparison is good enough to release: against a floor, and against an earlier one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from archetypes.compare.analysis import statistics
from archetypes.compare.analysis.figures import Measured, T, by_group, task_scores
from archetypes.compare.common.results import Result, ResultStore
from archetypes.compare.common.settings import Settings
from archetypes.compare.common.wording import count, listed, show, spent
from archetypes.errors import InputError

_TASKS_NAMED = 20
_MEASURED = ("score", "unwanted_writes", "cost", "tokens")
_Task = tuple[str, str]  # its id and its question
# By contestant, by measure and by task: a value for each run.
_Values = dict[str, dict[str, dict[_Task, list[Any]]]]


class Gate(NamedTuple):
    settings: Settings
    baseline: _Values | None

    @classmethod
    def of(cls, settings: Settings, agents: Sequence[str], out: Any) -> "Gate | None":
        """Reads the baseline at once, so that a wrong folder costs no run."""
        if (baseline := settings.baseline) is None:
            if settings.allow_unwanted_writes or settings.max_cost_rise is not None:
                raise InputError("--allow-unwanted-writes and --max-cost-rise need --baseline DIR")
            return None if settings.fail_under is None else cls(settings, None)
        folder = Path(baseline).expanduser()
        if out and folder.resolve() == Path(out).expanduser().resolve():
            raise InputError("--baseline is the folder of an earlier comparison, not this one's")
        # Were its errors to count as 0, an outage then would hide a loss now.
        values = _values(ResultStore(folder).rows(), error_score=None)
        if not (scored := [name for name, own in values.items() if own["score"]]):
            raise InputError(f"--baseline: {baseline} has no results.jsonl with a scored run")
        if not set(scored) & set(agents):
            have = ", ".join(scored[:20])
            raise InputError(f"--baseline has none of these contestants, only {have}")
        return cls(settings, values)

    def verdict(self, summary: Mapping[str, Any], results: Iterable[Result]) -> dict[str, Any]:
        """The summary's `gate`. `results` is read several times."""
        k, given = summary["recommendation"].get("pass_k"), self.settings
        failures, changes = _unfinished(summary, results), {}
        if given.fail_under is not None:
            failures += _under(given.fail_under, summary["agents"], k)
        if self.baseline is not None:
            groups = {run["task_id"]: run["group"] for run in results if "group" in run}
            changes = _changes(self.baseline, _values(results, error_score=0.0), groups, k)
            for name, change in changes.items():
                failures += [_loss(name, change)] if change["worse"] else []
                failures += _harm(name, change["unwanted_writes"], given.allow_unwanted_writes)
                failures += _rise(name, change["cost"], given.max_cost_rise)
            if not changes:
                failures.append("No contestant has a scored task in common with the baseline.")
        return {
            "passed": not failures,
            "failures": failures,
            "fail_under": given.fail_under,
            "baseline": None if self.baseline is None else changes,
        }


def _unfinished(summary: Mapping[str, Any], results: Iterable[Result]) -> list[str]:
    failures = [] if summary["complete"] else ["The comparison is unfinished."]
    if errors := sum(each["errors"] for each in summary["agents"].values()):
        failures.append(f"{count(errors, 'run')} ended in an error.")
    if unscored := sum(r["status"] != "error" and not r.get("scored_with") for r in results):
        failures.append(f"The scorer failed on {count(unscored, 'run')}.")
    return failures


def _under(floor: float, agents: Mapping[str, Any], k: int | None) -> list[str]:
    failures = []
    for name, each in agents.items():
        score = each["pass_k"].get(str(k)) if k else each["score_with_errors"]
        if score is None:
            failures.append(f"{name} has no score.")
        elif round(score, 9) < floor:
            measure = f"pass^{k}" if k else "score"
            text = show(score, next(n for n in range(3, 11) if round(score, n) < floor or n == 10))
            failures.append(f"{name} has a {measure} of {text}, which is under {floor:g}.")
    return failures


def _values(results: Iterable[Result], error_score: float | None) -> _Values:
    """A run that failed has no cost, as failing early is not being cheap. Its writes stand."""
    found: _Values = {}
    for result in results:
        run, task = Measured.of(result), (result["task_id"], result["question"])
        if "group" in result:  # many turns say only "yes", so it is known by its id alone
            task = result["task_id"], f"{result['task_id']} {result['question']}"
        has_failed = run.status == "error"
        own = found.setdefault(result["agent"], {measure: {} for measure in _MEASURED})
        score = error_score if has_failed else run.score
        for measure, value in [("score", score), ("unwanted_writes", run.unwanted_writes)]:
            if value is not None:
                own[measure].setdefault(task, []).append(value)
        for measure in () if has_failed else ("cost", "tokens"):
            own[measure].setdefault(task, []).append(getattr(run, measure))
    return found


def _paired(old: Mapping[_Task, T], new: Mapping[_Task, T]) -> dict[str, tuple[T, T]]:
    """By the task's id now. An id that is a row's position moves when a row is inserted."""
    by_question = {question: value for (_, question), value in old.items()}
    return {
        task[0]: (old.get(task, by_question[task[1]]), value)
        for task, value in new.items()
        if task[1] in by_question
    }


def _changes(
    baseline: _Values, now: _Values, groups: Mapping[str, str], k: int | None
) -> dict[str, dict[str, Any]]:
    """The 5% chance of a false alarm is shared among the contestants."""
    names, changes = [name for name in now if name in baseline], {}
    for name in names:
        old, new = baseline[name], now[name]
        if not (pairs := _paired(task_scores(old["score"], k), task_scores(new["score"], k))):
            continue
        sides = ({task: pair[side] for task, pair in pairs.items()} for side in (0, 1))
        before, after = (list(by_group(side, groups).values()) for side in sides)
        gap = statistics.differences({"now": after, "before": before}, len(names))["now", "before"]
        changes[name] = {
            "tasks": len(pairs),
            "before": fmean(before),
            "now": fmean(after),
            "p": gap.p,
            "worse": gap.clear and gap.mean < 0,
            "lost": [task for task, (was, is_now) in pairs.items() if is_now < was - 1e-9],
            "gained": [task for task, (was, is_now) in pairs.items() if is_now > was + 1e-9],
            "unwanted_writes": _writes(old["unwanted_writes"], new["unwanted_writes"]),
            "cost": _cost(old, new, "cost") or _cost(old, new, "tokens"),
        }
    return changes


def _writes(old: Mapping[_Task, list[int]], new: Mapping[_Task, list[int]]) -> Any:
    """The baseline's are scaled to as many runs. On a task that it lacks, it made none."""
    usual = {task: fmean(was) * len(now) for task, (was, now) in _paired(old, new).items()}
    made = {task: sum(runs) for (task, _), runs in new.items()}
    more_on = [task for task in made if made[task] > usual.get(task, 0) + 1e-9]
    totals = {"before": round(sum(usual.values()), 6), "now": sum(made.values())}
    return totals | {"more_on": more_on} if made else None


def _cost(old: Mapping[str, Any], new: Mapping[str, Any], measure: str) -> dict[str, Any] | None:
    pairs = _paired(old[measure], new[measure]).values()
    if not pairs or any(None in runs for pair in pairs for runs in pair):
        return None
    before, now = (fmean(map(fmean, side)) for side in zip(*pairs, strict=True))
    return {"measure": measure, "before": before, "now": now}


def _harm(name: str, writes: Mapping[str, Any] | None, allowed: int) -> list[str]:
    if not writes or writes["now"] <= writes["before"] + allowed:
        return []
    return [
        f"{name} made {count(writes['now'], 'unwanted write')}, against the baseline's "
        f"{round(writes['before'], 2):g}. It made more on {some_of(writes['more_on'])}."
    ]


def _rise(name: str, cost: Mapping[str, Any] | None, limit: float | None) -> list[str]:
    if limit is None or (cost and cost["now"] <= cost["before"] * (1 + limit + 1e-9)):
        return []
    if not cost:
        return [f"{name} has no known cost or token count, here or in the baseline."]
    now, before = (spent(cost[when], cost["measure"]) for when in ("now", "before"))
    return [
        f"{name} costs {now} a run, against the baseline's {before}: "
        f"a rise of more than {limit * 100:g}%."
    ]


def some_of(tasks: Sequence[str]) -> str:
    more = len(tasks) - _TASKS_NAMED
    return listed([*tasks[:_TASKS_NAMED], *([f"{more:,} more"] if more > 0 else [])])


def notes(summary: Mapping[str, Any]) -> list[str]:
    """What the gate saw and let pass."""
    if (changes := summary["gate"]["baseline"]) is None:
        return []
    return [
        f"{name} lost {some_of(each['lost'])}, but is not clearly worse than the baseline."
        for name, each in changes.items()
        if each["lost"] and not each["worse"]
    ] + [
        f"{name} has no task to compare with the baseline."
        for name in summary["agents"]
        if name not in changes
    ]


def _loss(name: str, change: Mapping[str, Any]) -> str:
    return (
        f"{name} is clearly worse than the baseline: {show(change['now'])} against "
        f"{show(change['before'])} on {count(change['tasks'], 'task')}. "
        f"It lost {some_of(change['lost'])}."
    )
