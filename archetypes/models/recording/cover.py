"""Record the models that we are never handed, such as one that a node makes as it runs.

LangChain has no hook that may answer in a model's place. So the methods that every call goes
through are wrapped, on first use. Outside `covering` they do as they did.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes.models.clients import is_recorded

Cover = Callable[[BaseChatModel], BaseChatModel]
_COVER: ContextVar[Cover | None] = ContextVar("archetypes_cover", default=None)


@contextmanager
def covering(cover: Cover) -> Iterator[None]:
    """In this context, `cover` gives the recorded twin that answers for a model."""
    _wrap_methods()
    token = _COVER.set(cover)
    try:
        yield
    finally:
        _COVER.reset(token)


def cover_for(model: BaseChatModel) -> Cover | None:
    return None if is_recorded(model) else _COVER.get()


@cache
def _wrap_methods() -> None:
    def on_the_twin(method: Any) -> Any:
        @wraps(method)
        def call(model: BaseChatModel, /, *args: Any, **named: Any) -> Any:
            cover = cover_for(model)
            return method(cover(model) if cover else model, *args, **named)

        return call

    for name in ("generate", "stream", "stream_events"):
        for each in (name, f"a{name}"):
            setattr(BaseChatModel, each, on_the_twin(getattr(BaseChatModel, each)))
