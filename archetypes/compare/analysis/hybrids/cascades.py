"""Chooses a cascade's members and their order."""

import numpy as np

from archetypes.compare.analysis.hybrids.outcomes import Outcomes

_STARTS = 3
_GAIN_FOR_A_THIRD = 0.01
Order = tuple[int, ...]


def played(outcomes: Outcomes, order: Order) -> tuple[np.ndarray, np.ndarray]:
    """For each row, which contestants run, and which of them gives the reply."""
    runs = np.zeros(outcomes.scores.shape, dtype=bool)
    goes_on, last = np.ones(len(runs), dtype=bool), np.zeros(len(runs), dtype=int)
    for member in order:
        runs[:, member], last[goes_on] = goes_on, member
        goes_on = goes_on & outcomes.hands_on[:, member]
    return runs, last


def best_order(outcomes: Outcomes, training: np.ndarray) -> Order | None:
    """Two or three members, grown from the best few, as trying every order would take cubic time.

    Scores and costs are read from the training tasks alone.
    """
    price, may_lead = outcomes.price(training), ~outcomes.is_untold.any(axis=0)

    def worth(order: Order) -> float:
        scores, costs = outcomes.scores[:, order[-1]], outcomes.costs[:, order[-1]]
        for member in order[-2::-1]:
            goes_on = outcomes.hands_on[:, member]
            scores = np.where(goes_on, scores, outcomes.scores[:, member])
            costs = outcomes.costs[:, member] + goes_on * costs
        return float(outcomes.worth(scores, costs, price)[training].mean())

    def longer(order: Order) -> list[Order]:
        others = [member for member in range(len(outcomes.names)) if member not in order]
        every = [(*order[:n], new, *order[n:]) for new in others for n in range(len(order) + 1)]
        return [each for each in every if all(may_lead[member] for member in each[:-1])]

    singles = sorted(((member,) for member in range(len(outcomes.names))), key=worth, reverse=True)
    pairs = [max(each, key=worth) for start in singles[:_STARTS] if (each := longer(start))]
    triples = [each for pair in pairs for each in longer(pair)]
    return max(
        [*pairs, *triples],
        key=lambda order: worth(order) - _GAIN_FOR_A_THIRD * len(order),
        default=None,
    )
