"""What an agent has learned of each model's server, so that no refused request is sent twice."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes._engine.model.openai_compatible import lenient
from archetypes.models.servers import Feature

_REMEMBERED_MODELS, _REMEMBERED_THREADS = 32, 10_000
# The output cap and the token counts are not given up for good on a mere suspicion.
_WITHOUT_SUBSTITUTE = ("max_tokens", "stream_options")


@dataclass
class ThreadMemory:
    """What may be due to one thread's content, and so must not change another's requests."""

    refused: set[Feature] = field(default_factory=set)
    # Dropped after a refusal that named nothing, and not seen to work since.
    suspected: set[Feature] = field(default_factory=set)
    room: int | None = None  # the size that its messages are cut to, once they have overflowed
    # Thinking up to this message was signed for a history that has changed since.
    stale_until: str = ""


@dataclass
class Server:
    given: BaseChatModel  # kept alive, so that no other model takes its `id`
    model: BaseChatModel
    refused: set[Feature] = field(default_factory=set)
    room: int | None = None  # what last fitted after an overflow: a first guess for the next
    _threads: dict[Any, ThreadMemory] = field(default_factory=dict)

    def recall(self, keys: list[Any]) -> ThreadMemory:
        """A copy, since two threads with no id may begin alike and then part."""
        known = (self._threads.get(key) for key in reversed(keys))
        return next(map(deepcopy, filter(None, known)), None) or ThreadMemory()

    def learn(
        self, thread: Any, memory: ThreadMemory, given_up: dict[Feature, bool], worked: set[Feature]
    ) -> None:
        """`given_up` says whether the refusal named each. If not, it counts only when it recurs."""
        suspected = set(memory.suspected)
        memory.suspected -= worked
        for place, (feature, was_named) in enumerate(given_up.items(), 1):
            if was_named and feature != "thinking":  # new thinking is kept, unless refused too
                (memory.refused if feature in ("history", "cap") else self.refused).add(feature)
            elif place == len(given_up) or feature not in _WITHOUT_SUBSTITUTE:
                (memory.refused if feature in suspected else memory.suspected).add(feature)
        self._threads.pop(thread, None)
        if memory != ThreadMemory():
            self._threads[thread] = memory
            for oldest in list(self._threads)[:-_REMEMBERED_THREADS]:
                self._threads.pop(oldest, None)


class Servers:
    """One record for each model object: middleware may choose another model for any call."""

    def __init__(self) -> None:
        self._by_identity: dict[int, Server] = {}

    def of(self, model: BaseChatModel) -> Server:
        server = self._by_identity.get(id(model))
        if server is None:
            if len(self._by_identity) >= _REMEMBERED_MODELS:
                self._by_identity.clear()
            server = self._by_identity[id(model)] = Server(model, lenient(model))
        return server
