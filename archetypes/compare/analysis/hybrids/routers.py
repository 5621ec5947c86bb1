"""Learns a `Router`: a ridge regression of each contestant's worth on the question's words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from archetypes.compare.analysis.hybrids.outcomes import Outcomes
from archetypes.parts.routing.router import Router, words_of

# Fixed, at the usual default. A few dozen tasks are too few to tune it on.
_PENALTY = 1.0
_MOST_WORDS = 5000
_MOST_ITERATIONS = 100
# A member must be the pick for this share of the training tasks, and for two at least.
_LEAST_SHARE = 0.05


class Learner:
    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self._words = [words_of(question) for question in outcomes.questions]

    def learn(self, training: np.ndarray) -> Router:
        """The words, the weights and the members all come from the training tasks alone."""
        questions = [self._words[task] for task in np.flatnonzero(training)]
        uses = Counter(word for words in questions for word in words)
        known = [word for word, times in uses.most_common(_MOST_WORDS) if times > 1]
        features = _features(questions, known)
        worth = self._outcomes.worth_of_each(training)
        base, weights = worth.mean(axis=0), np.zeros((len(known), worth.shape[1]))
        for member, target in enumerate((worth - base).T if known else ()):
            weights[:, member] = lsqr(features, target, _PENALTY**0.5, iter_lim=_MOST_ITERATIONS)[0]
        picks = np.bincount((base + features @ weights).argmax(axis=1))
        kept = np.flatnonzero(picks >= min(picks.max(), max(2, _LEAST_SHARE * len(questions))))
        return Router(
            [self._outcomes.names[member] for member in kept],
            base[kept].round(5).tolist(),
            dict(zip(known, weights[:, kept].round(5).tolist(), strict=True)),
        )


def _features(questions: Sequence[Sequence[str]], known: Sequence[str]) -> csr_array:
    """A row of unit length for each question, as `Router.pick` reads one."""
    places = {word: place for place, word in enumerate(known)}
    rows = [[places[word] for word in words if word in places] for words in questions]
    values = np.array([len(row) ** -0.5 for row in rows for _ in row])
    columns = np.array([place for row in rows for place in row], dtype=int)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((values, columns, starts), shape=(len(rows), len(known)))
