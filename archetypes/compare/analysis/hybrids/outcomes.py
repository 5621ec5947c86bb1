"""The stored runs as tables: a row for each repeat of each task, a column for each contestant."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from archetypes.compare.analysis.figures import Measured
from archetypes.compare.analysis.standings import MARGIN
from archetypes.compare.common.results import Result

FOLDS = 10
MEASURES = ("model_calls", "tool_calls", "tokens", "cost", "seconds")
# Format 1 does not mark writes, so there any tool but these bundled ones counts as one.
_KNOWN_READS = {
    *("calculator", "get_current_time", "search", "search_logs", "read_file", "list_folder"),
    *("grep", "list_tasks", "balance", "search_wikipedia", "search_arxiv", "search_web"),
    *("query_wolfram_alpha", "get_stock_price"),
}


class _Run(NamedTuple):
    measured: Measured
    is_untold: bool


class Collected:
    """Keeps what the estimates need as the results are read. `contestants` describes each."""

    def __init__(self, contestants: Mapping[str, Mapping[str, Any]]) -> None:
        self._foreign = {n for n, c in contestants.items() if c.get("baseline") or c.get("graph")}
        self.runs: dict[str, dict[int, dict[str, _Run]]] = {}
        self.tasks: dict[str, tuple[str, str]] = {}  # the family and the question
        self.conversations: set[str] = set()

    def add(self, result: Result, run: Measured) -> None:
        if "dialogue" in result or "group" in result:
            self.conversations.add(run.task_id)
        self.tasks.setdefault(run.task_id, (result["family"], result["question"]))
        # The comparison stops a baseline or a user's graph from outside, which a cascade does not.
        was_cut_off = result["agent"] in self._foreign and run.status == "stopped"
        repeats = self.runs.setdefault(run.task_id, {})
        row = repeats.setdefault(result.get("repeat", 0), {})
        row[result["agent"]] = _Run(run, was_cut_off or _wrote(result))


def _wrote(result: Result) -> bool:
    calls = [step for step in result["steps"] if step["kind"] == "tool" and step["call"]]
    if result["format"] == 1:
        return any(step["call"]["name"] not in _KNOWN_READS for step in calls)  # type: ignore[index]
    return bool(result.get("changes")) or any(step.get("wrote") for step in calls)


class Outcomes:
    """Of the single questions that all of `names` ran.

    Attributes:
        task_of: Each row's task, as a position in `questions`.
        hands_on: Whether a cascade would go on after this run.
        is_untold: Whether it would go on, in a way that no stored run shows: after a write, say.
        spent: By measure, with NaN for unknown. A failed run costs its contestant's mean.
    """

    def __init__(
        self,
        collected: Collected,
        names: Sequence[str],
        scored: Collection[str],
        measure: str,
        pass_k: int | None,
    ) -> None:
        self.names, self.measure, self._pass_k = list(names), measure, pass_k
        rows: list[list[_Run]] = []
        task_of: list[int] = []
        tasks: list[tuple[str, str]] = []
        for task in sorted((collected.tasks.keys() - collected.conversations) & set(scored)):
            whole = [
                [row[name] for name in names]
                for _, row in sorted(collected.runs[task].items())
                if all(name in row and _has_score(row[name].measured) for name in names)
            ]
            whole = whole[:pass_k]
            if len(whole) >= (pass_k or 1):
                rows += whole
                task_of += [len(tasks)] * len(whole)
                tasks.append(collected.tasks[task])

        def table(field: str, kind: type = float) -> np.ndarray:
            cells = [[getattr(run.measured, field) for run in row] for row in rows]
            return np.array(cells, dtype=kind).reshape(len(rows), len(names))

        self.questions, self.folds = [question for _, question in tasks], _folds(tasks)
        self.task_of = np.array(task_of, dtype=int)
        self._repeats = np.bincount(self.task_of)
        status = table("status", object)
        self.failed = status == "error"
        self.scores = np.where(self.failed, 0.0, table("score"))
        self.hands_on = (status != "answered") & ~self.failed
        untold = np.array([[run.is_untold for run in row] for row in rows], dtype=bool)
        self.is_untold = self.hands_on & untold.reshape(status.shape)
        self.spent = {}
        for each in MEASURES:
            spent = np.where(self.failed, 0.0, table(each))
            means = spent.sum(axis=0) / np.maximum(1, (~self.failed).sum(axis=0))
            self.spent[each] = np.where(self.failed, means, spent)
        self.costs = np.nan_to_num(self.spent[measure])

    def task_means(self, by_row: np.ndarray) -> np.ndarray:
        return np.bincount(self.task_of, by_row) / self._repeats

    def task_scores(self, by_row: np.ndarray) -> np.ndarray:
        """As the contestants are ranked: the mean of the repeats, or pass^k."""
        if self._pass_k:
            return (self.task_means(by_row >= 1) == 1).astype(float)
        return self.task_means(by_row)

    def price(self, training: np.ndarray) -> float:
        """Cost in units of score: the costliest contestant must beat a free one by the margin."""
        return MARGIN / (float(self.costs[training[self.task_of]].mean(axis=0).max()) or 1)

    def worth(self, scores: np.ndarray, costs: np.ndarray, price: float) -> np.ndarray:
        """For each task, what a hybrid is chosen to make high."""
        return self.task_scores(scores) - price * self.task_means(costs)

    def worth_of_each(self, training: np.ndarray) -> np.ndarray:
        price, columns = self.price(training), zip(self.scores.T, self.costs.T, strict=True)
        return np.column_stack([self.worth(*column, price) for column in columns])[training]


def _has_score(run: Measured) -> bool:
    return run.score is not None or run.status == "error"


def _folds(tasks: Sequence[tuple[str, str]]) -> np.ndarray:
    """Each family is dealt evenly, and copies of a question stay together."""
    places: dict[str, int] = {}
    for _, question in sorted(tasks, key=lambda t: (t[0], sha256(ascii(t[1]).encode()).digest())):
        places.setdefault(question, len(places))
    return np.array([places[question] % FOLDS for _, question in tasks], dtype=int)
