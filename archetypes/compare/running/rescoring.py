"""The scorer that `archetypes report` gave a folder. It holds until another is named."""

from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from archetypes.compare import scoring
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec, Task


class Rescoring(TypedDict):
    """`chosen` is the scorer's part of a spec, and `tasks` has ids, or is None for every task."""

    name: str
    chosen: dict[str, Any]
    tasks: list[str] | None


def respecified(old: Spec, chosen: Spec, question: str, expected: Any) -> dict[str, Any]:
    kept = {
        key: value for key, value in old.items() if key not in ("function", "version", "with_trace")
    }
    spec = scoring.with_required({"answers": list(expected), **kept, **chosen})
    spec |= {"question": question} if "function" in chosen else {}
    scoring.check(spec)
    return spec


def applies_to(task: Task, rescoring: Rescoring | None) -> bool:
    return rescoring is not None and (rescoring["tasks"] is None or task.id in rescoring["tasks"])


def with_scorer(task: Task, rescoring: Rescoring) -> Task:
    if not applies_to(task, rescoring):
        return task
    spec = respecified(task.scoring, rescoring["chosen"], task.question, task.expected)

    def unavailable(outcome: Outcome) -> Score:
        """A folder must not choose what is imported."""
        raise ScoringError(f"use `archetypes report --scorer {rescoring['name']}`")

    scorer = unavailable if "function" in spec else scoring.scorer_for(spec)
    return replace(task, scoring=spec, scorer=scorer)
