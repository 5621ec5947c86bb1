"""Turn a name into an embedding model. The default runs in process, with no torch."""

from functools import cache
from typing import Any

from langchain_core.embeddings import Embeddings

from archetypes.errors import InputError, ModelError
from archetypes.extras import require
from archetypes.loading import load_instance

DEFAULT = "Xenova/all-MiniLM-L6-v2"


def resolve(spec: Embeddings | str | None) -> Embeddings:
    """`spec` is a model, the name of one that fastembed has, or `module:attr`."""
    if not isinstance(spec, str | None):
        return spec
    if not spec or ":" not in spec:
        return LocalEmbeddings(spec or DEFAULT)
    return load_instance(spec, Embeddings, "LangChain Embeddings")  # type: ignore[type-abstract]


class LocalEmbeddings(Embeddings):
    """An ONNX model run by fastembed. It is downloaded and loaded when first used."""

    def __init__(self, model: str) -> None:
        require("semantic", "selecting tools by embeddings", "fastembed")
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [vector.tolist() for vector in _encoder(self.model).passage_embed(texts)]

    def embed_query(self, text: str) -> list[float]:
        return next(iter(_encoder(self.model).query_embed(text))).tolist()


@cache
def _encoder(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.constants import HF_HUB_CACHE

    if name.lower() not in {m["model"].lower() for m in TextEmbedding.list_supported_models()}:
        if name != DEFAULT:
            raise InputError(
                f"fastembed has no model {name!r}; name one of its models, or your own "
                "LangChain Embeddings as module:attr"
            )
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    try:
        # fastembed's own cache is in the temporary folder, which does not outlive a reboot.
        return TextEmbedding(name, cache_dir=HF_HUB_CACHE)
    except Exception as error:
        raise ModelError(
            f"cannot download or load the embedding model {name} ({type(error).__name__}); "
            "check the connection to huggingface.co, or give other embeddings"
        ) from error
