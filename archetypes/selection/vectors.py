"""Texts as unit vectors, each embedded once for each model."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from archetypes.errors import InputError, ModelError
from archetypes.models.servers import model_error
from archetypes.selection import cache

Vectors = NDArray[np.float32]
_BATCH = 500  # each batch is saved, so an interrupted run goes on from there
_MOST_CHARS = 4000  # hosted models refuse a text that is too long
_NAMES = ("model", "model_name", "model_id", "deployment")
_SETTINGS = ("dimensions", "output_dimensionality", "base_url", "openai_api_base", "encode_kwargs")
_PROBE = "Find the weather, send a message, search 3 files. Найди погоду."


class Embedder:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    def query(self, text: str) -> Vectors:
        return unit(self._call(self._embeddings.embed_query, text))

    def documents(self, texts: Sequence[str]) -> Vectors:
        keys = [cache.key_for(self.identity, text) for text in texts]
        known = cache.load(keys)
        missing = list({k: t for k, t in zip(keys, texts, strict=True) if k not in known}.items())
        for start in range(0, len(missing), _BATCH):
            batch = dict(missing[start : start + _BATCH])
            cut = [text[:_MOST_CHARS] for text in batch.values()]
            vectors = unit(self._call(self._embeddings.embed_documents, cut))
            made = {k: v.astype("<f4").tobytes() for k, v in zip(batch, vectors, strict=True)}
            cache.save(made)
            known |= made
        return np.stack([np.frombuffer(known[key], "<f4") for key in keys])

    @cached_property
    def identity(self) -> str:
        """A model that has no name is known by the vector that it gives one sentence."""
        kind = type(self._embeddings)
        fields = {name: getattr(self._embeddings, name, None) for name in _NAMES + _SETTINGS}
        plain = {k: v for k, v in fields.items() if isinstance(v, str | int | dict)}
        named = any(isinstance(plain.get(name), str) for name in _NAMES)
        probe = None if named else self.query(_PROBE).round(4).tolist()
        return cache.key_for(kind.__module__, kind.__qualname__, plain, probe)

    def _call(self, method: Callable[[Any], Any], given: Any) -> Any:
        try:
            return method(given)
        except (InputError, ModelError):
            raise
        except Exception as error:
            failure = model_error(self._embeddings, error)  # type: ignore[arg-type]
            raise failure from failure.__cause__


def unit(vectors: Any) -> Vectors:
    array = np.asarray(vectors, dtype=np.float32)
    return array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), np.float32(1e-12))
