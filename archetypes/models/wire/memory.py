"""What an agent has learned of each model's server, so that no refused request is sent twice."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding

from archetypes.models.clients import is_openai
from archetypes.models.recording.cover import cover_for
from archetypes.models.wire.refusals import Feature
from archetypes.models.wire.request import Composed

Threads = Callable[[], list[Hashable]]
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


class Server:
    def __init__(self, model: BaseChatModel) -> None:
        self._given = model  # kept alive, so that no other model takes its `id`
        if cover := cover_for(model):
            model = cover(model)
        if is_openai(model):
            from archetypes.models.wire.openai_compatible import lenient  # it imports the SDK

            model = lenient(model)
        self.model = model
        self.refused: set[Feature] = set()
        self.room: int | None = None  # what last fitted after an overflow: a guess for the next
        self._threads: dict[Hashable, ThreadMemory] = {}
        self._last_bound: tuple[object, Any] = None, None

    def bound(self, composed: Composed) -> tuple[Any, dict[str, Any]]:
        """What to invoke, and its arguments. An actor's tools are not converted anew each step."""
        _, tools, settings, fields = composed
        model = self.model.model_copy(update=fields) if fields else self.model
        if tools is None:
            return model, settings
        key = tools, [getattr(tool, "description", None) for tool in tools], settings, fields
        last_key, bound = self._last_bound
        if key != last_key:
            bound = model.bind_tools(tools, **settings)
            self._last_bound = key, bound
        if isinstance(bound, RunnableBinding) and not (bound.config or bound.config_factories):
            return bound.bound, dict(bound.kwargs)  # which saves copying the config twice
        return bound, {}

    def recall(self, threads: Threads) -> ThreadMemory:
        """A copy, since two threads with no id may begin alike and then part."""
        known = map(self._threads.get, reversed(threads()) if self._threads else ())
        return next(map(deepcopy, filter(None, known)), None) or ThreadMemory()

    def learn(
        self,
        threads: Threads,
        memory: ThreadMemory,
        given_up: dict[Feature, bool],
        worked: set[Feature],
    ) -> None:
        """`given_up` says whether the refusal named each. If not, it counts only when it recurs."""
        suspected = set(memory.suspected)
        memory.suspected -= worked
        for place, (feature, was_named) in enumerate(given_up.items(), 1):
            if was_named and feature != "thinking":  # new thinking is kept, unless refused too
                (memory.refused if feature in ("history", "cap") else self.refused).add(feature)
            elif place == len(given_up) or feature not in _WITHOUT_SUBSTITUTE:
                (memory.refused if feature in suspected else memory.suspected).add(feature)
        if self._threads:
            self._threads.pop(threads()[-1], None)
        if memory != ThreadMemory():
            self._threads[threads()[-1]] = memory
            for oldest in list(self._threads)[:-_REMEMBERED_THREADS]:
                self._threads.pop(oldest, None)


class Servers:
    """One record for each model object: middleware may choose another model for any call."""

    def __init__(self) -> None:
        self._by_identity: dict[Hashable, Server] = {}

    def of(self, model: BaseChatModel) -> Server:
        server = self._by_identity.get(key := (id(model), cover_for(model)))
        if server is None:
            if len(self._by_identity) >= _REMEMBERED_MODELS:
                self._by_identity.clear()
            server = self._by_identity[key] = Server(model)
        return server
