"""A FAISS index with one vector for each tool or group."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import faiss
import numpy as np

from archetypes.selection.vectors import Embedder, Vectors, unit

_NAME_WEIGHT = 0.5  # a name says less than a description, and is often just a brand


class Index:
    """The search is exact: at 10,000 tools it takes less time than embedding the query."""

    def __init__(self, names: Iterable[str], vectors: Vectors) -> None:
        self._names = list(names)
        self._rows = {name: row for row, name in enumerate(self._names)}
        self._flat = faiss.IndexFlatIP(vectors.shape[1])
        self._flat.add(vectors)

    def nearest(self, query: Vectors, count: int) -> list[str]:
        _, rows = self._flat.search(query[None], min(count, len(self._names)))
        return [self._names[row] for row in rows[0] if row >= 0]

    def vectors(self, names: Iterable[str]) -> Vectors:
        return self._flat.reconstruct_batch([self._rows[name] for name in names])

    def part(self, names: Sequence[str]) -> "Index":
        return Index(names, self.vectors(names))

    def clusters(self) -> list[list[str]]:
        """About √n lists of names by k-means, each with its most typical member first."""
        vectors, count = self.vectors(self._names), round(math.sqrt(len(self._names)))
        means = faiss.Kmeans(self._flat.d, count, spherical=True, seed=0, min_points_per_centroid=1)
        means.train(vectors)
        closeness, labels = means.assign(vectors)
        found: dict[int, list[str]] = {}
        for row in np.argsort(-closeness, kind="stable"):
            found.setdefault(labels[row], []).append(self._names[row])
        return list(found.values())


def tool_index(
    catalog: Mapping[str, str], examples: Mapping[str, Sequence[str]], embedder: Embedder
) -> Index:
    """A tool's vector is the sum of its description's, its name's, and its examples' mean."""
    names = [as_words(name) for name in catalog]
    texts = [text.strip() or name for name, text in zip(names, catalog.values(), strict=True)]
    vectors = unit(embedder.documents(texts) + _NAME_WEIGHT * embedder.documents(names))
    requests = [request for name in catalog for request in examples.get(name, ())]
    if requests:
        ends = np.cumsum([len(examples.get(name, ())) for name in catalog])
        for row, own in enumerate(np.split(embedder.documents(requests), ends[:-1])):
            vectors[row] += own.mean(axis=0) if len(own) else 0
    return Index(catalog, unit(vectors))


def as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W_]+", " ", name).strip() or name
