"""Whether a comparison is good enough to release: against a floor, and against an earlier one."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from archetypes.compare.analysis import statistics
from archetypes.compare.analysis.figures import task_scores
from archetypes.compare.common.results import Result, ResultStore
from archetypes.compare.common.wording import count, listed, show
from archetypes.errors import InputError

_TASKS_NAMED = 20
# By contestant, and then by a task's id and question.
_Scores = dict[str, dict[tuple[str, str], list[float]]]


class Gate(NamedTuple):
    fail_under: float | None
    baseline: _Scores | None

    @classmethod
    def of(
        cls, fail_under: float | None, baseline: str | None, agents: Sequence[str], out: Any
    ) -> "Gate | None":
        """Reads the baseline at once, so that a wrong folder costs no run."""
        if baseline is None:
            return None if fail_under is None else cls(fail_under, None)
        folder = Path(baseline).expanduser()
        if out and folder.resolve() == Path(out).expanduser().resolve():
            raise InputError("--baseline is the folder of an earlier comparison, not this one's")
        # Were its errors to count as 0, an outage then would hide a loss now.
        scores = _scores(run for run in ResultStore(folder).rows() if run["status"] != "error")
        if not scores:
            raise InputError(f"--baseline: {baseline} has no results.jsonl with a scored run")
        if not scores.keys() & set(agents):
            have = ", ".join(list(scores)[:20])
            raise InputError(f"--baseline has none of these contestants, only {have}")
        return cls(fail_under, scores)

    def verdict(self, summary: Mapping[str, Any], results: Iterable[Result]) -> dict[str, Any]:
        """The summary's `gate`. `results` is read twice."""
        k = summary["recommendation"].get("pass_k")
        failures, changes = _unfinished(summary, results), {}
        if self.fail_under is not None:
            failures += _under(self.fail_under, summary["agents"], k)
        if self.baseline is not None:
            changes = _changes(self.baseline, _scores(results), k)
            failures += [_loss(name, each) for name, each in changes.items() if each["worse"]]
            if not changes:
                failures.append("No contestant has a scored task in common with the baseline.")
        return {
            "passed": not failures,
            "failures": failures,
            "fail_under": self.fail_under,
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


def _scores(results: Iterable[Result]) -> _Scores:
    found: _Scores = {}
    for result in results:
        if (score := 0.0 if result["status"] == "error" else result["score"]) is not None:
            own = found.setdefault(result["agent"], {})
            own.setdefault((result["task_id"], result["question"]), []).append(score)
    return found


def _changes(baseline: _Scores, now: _Scores, k: int | None) -> dict[str, dict[str, Any]]:
    """The 5% chance of a false alarm is shared among the contestants."""
    names, changes = [name for name in now if name in baseline], {}
    for name in names:
        old, new = task_scores(baseline[name], k), task_scores(now[name], k)
        # An id that is a row's position moves when a row is inserted.
        by_question = {question: score for (_, question), score in old.items()}
        pairs = {
            task[0]: (old.get(task, by_question[task[1]]), score)
            for task, score in new.items()
            if task[1] in by_question
        }
        if not pairs:
            continue
        before, after = zip(*pairs.values(), strict=True)
        gap = statistics.differences({"now": after, "before": before}, len(names))["now", "before"]
        changes[name] = {
            "tasks": len(pairs),
            "before": sum(before) / len(pairs),
            "now": sum(after) / len(pairs),
            "p": gap.p,
            "worse": gap.clear and gap.mean < 0,
            "lost": [task for task, (was, is_now) in pairs.items() if is_now < was - 1e-9],
            "gained": [task for task, (was, is_now) in pairs.items() if is_now > was + 1e-9],
        }
    return changes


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
