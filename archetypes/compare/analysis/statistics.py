"""Intervals and tests. The unit is always a task: repeats of one task are not new evidence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special  # scipy.stats wraps these, and takes a second more to import

ALPHA = 0.05
POWER = 0.8
# A smaller share of the cost is not worth a switch.
MIN_SAVING = 0.2
_ROUND_NUMBERS = (1, 1.5, 2, 3, 4, 5, 6, 8, 10)


class Difference(NamedTuple):
    """How far one contestant is ahead of another on the same tasks.

    Attributes:
        low, high: The 95% interval of `mean`, for this pair alone.
        p: The p-value, corrected for every comparison that was made.
        spread: The standard deviation between tasks, for planning how many are needed.
    """

    mean: float
    low: float
    high: float
    p: float
    spread: float

    @property
    def clear(self) -> bool:
        return self.p < ALPHA

    def reversed(self) -> "Difference":
        return self._replace(mean=0 - self.mean, low=-self.high, high=-self.low)


def interval(task_scores: Sequence[float]) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval. Unlike a t-interval, it is wide when few tasks agree."""
    right = math.fsum(task_scores)
    wrong = len(task_scores) - right
    low, high = special.betaincinv(
        [right, right + 1], [wrong + 1, wrong], [ALPHA / 2, 1 - ALPHA / 2]
    )
    return float(low) if right > 0 else 0.0, float(high) if wrong > 0 else 1.0


def pass_k(runs_by_task: Iterable[Sequence[float]]) -> dict[int, float]:
    """For each k, the chance that k runs of a task all get full marks (arXiv:2406.12045)."""
    chances: dict[int, list[float]] = {}
    for scores in runs_by_task:
        passed = sum(score >= 1 for score in scores)
        for k in range(1, len(scores) + 1):
            chances.setdefault(k, []).append(math.comb(passed, k) / math.comb(len(scores), k))
    return {k: math.fsum(each) / len(each) for k, each in chances.items()}


def differences(
    task_scores: Mapping[str, Sequence[float]], groups: int = 1
) -> dict[tuple[str, str], Difference]:
    """Compare every pair, both ways round. Each contestant's scores are for the same tasks.

    The best is known only afterwards, so the correction covers all pairs and not just its own.
    `groups` is the number of such tables, such as one a family, that share the 5%.
    """
    pairs = list(combinations(task_scores, 2))
    if not pairs:
        return {}
    gaps = np.array([np.subtract(task_scores[a], task_scores[b]) for a, b in pairs]).round(9)
    tasks = gaps.shape[1]
    corrected = np.minimum(1, _holm(_p_values(gaps)) * groups)
    # One made-up win and one loss (Bonett and Price) keep a few ties from passing for proof.
    padded = np.hstack([gaps, np.tile([1, -1], (len(pairs), 1))])
    reach = special.stdtrit(tasks + 1, 1 - ALPHA / 2) * _standard_error(padded)
    low, high = (np.clip(padded.mean(axis=1) + side, -1, 1) for side in (-reach, reach))
    # Few tasks say little about the spread, so it starts from 0.5, as if from two tasks.
    spread = np.sqrt((gaps.var(axis=1) * tasks + 2 * 0.5**2) / (tasks + 1))
    rows = np.column_stack([gaps.mean(axis=1), low, high, corrected, spread]).tolist()
    forward = {pair: Difference(*row) for pair, row in zip(pairs, rows, strict=True)}
    return forward | {(b, a): found.reversed() for (a, b), found in forward.items()}


def is_cheaper(costs: Sequence[float], usual: Sequence[float], claims: int) -> bool:
    """Clearly, and by enough to matter. Both are by task, and `claims` such tests share the 5%."""
    saved = np.subtract([usual], [costs])
    if len(costs) < 2 or saved.mean() < MIN_SAVING * np.mean(usual):
        return False
    reach = special.stdtrit(len(costs) - 1, 1 - ALPHA / claims)
    return bool(saved.mean() > reach * _standard_error(saved)[0])


def tasks_to_show(gap: float, spread: float, comparisons: int) -> float:
    """How many tasks show a gap of this size four times in five."""
    alpha = ALPHA / comparisons
    # However steady the gap, the sign test needs this many tasks on which the two differ.
    by_wins = math.ceil(math.log2(2 / alpha)) / gap
    return max(_sample_size(gap, spread, alpha), by_wins)


def tasks_to_rule_out(gap: float, spread: float) -> float:
    """How many tasks bring the interval's reach under this gap four times in five."""
    # Even with nothing but ties, the interval reaches about 3 / tasks.
    return max(_sample_size(gap, spread, ALPHA), 3 / gap)


def round_up(number: float) -> int:
    """137 becomes 150: an estimate should not look exact."""
    scale = 10 ** math.floor(math.log10(number))
    return next(math.ceil(step * scale) for step in _ROUND_NUMBERS if step * scale >= number)


def _sample_size(gap: float, spread: float, alpha: float) -> float:
    return float(special.ndtri([1 - alpha / 2, POWER]).sum() * spread / gap) ** 2


def _p_values(gaps: np.ndarray) -> np.ndarray:
    """The exact sign test (McNemar's) for wins and losses of one size, else the paired t-test."""
    wins, losses = (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1)
    p = np.minimum(1, 2 * special.bdtr(np.minimum(wins, losses), wins + losses, 0.5))
    sizes = np.abs(gaps)
    graded = ((sizes > 0) & (sizes < sizes.max(axis=1, keepdims=True))).any(axis=1)
    if graded.any():
        # On a few close gaps a t-test is surer than winning every task could justify.
        all_wins = 2 * 0.5 ** (wins + losses)[graded]
        t = gaps[graded].mean(axis=1) / _standard_error(gaps[graded])
        p[graded] = np.maximum(2 * special.stdtr(gaps.shape[1] - 1, -np.abs(t)), all_wins)
    return p


def _standard_error(rows: np.ndarray) -> np.ndarray:
    return rows.std(axis=1, ddof=1) / rows.shape[1] ** 0.5


def _holm(p: np.ndarray) -> np.ndarray:
    """SciPy's own correction bounds the share of false claims, so that one hopeless contestant
    loosens it for the rest. Holm's bounds the chance of any."""
    order = np.argsort(p)
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return corrected
