"""BM25 as Lucene scores it. The libraries for it need numpy, which would add half to an install."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable

_K1, _B = 1.5, 0.75


class Index:
    def __init__(self, passages: Iterable[list[str]]) -> None:
        self._lengths: list[int] = []
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)  # by term, then by passage
        for number, terms in enumerate(passages):
            self._lengths.append(len(terms))
            for term, count in Counter(terms).items():
                self._counts[term][number] = count
        self.size = sum(self._lengths)

    def best(self, terms: list[str], k: int) -> list[int]:
        """The positions of the best passages that hold any of the terms; of equals, the first."""
        total, scores = len(self._lengths), defaultdict[int, float](float)
        for term in terms:
            counts = self._counts.get(term, {})
            rarity = math.log(1 + (total - len(counts) + 0.5) / (len(counts) + 0.5))
            for number, count in counts.items():
                length = self._lengths[number] * total / self.size
                scores[number] += rarity * count / (count + _K1 * (1 - _B + _B * length))
        return heapq.nsmallest(k, scores, key=lambda number: (-scores[number], number))
