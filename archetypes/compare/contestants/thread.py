"""One run's messages to a contestant, and its replies, whatever kind of graph it is."""

import asyncio
import threading
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AnyMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from archetypes._types.results import error_message, waiting_calls
from archetypes.compare.common.tasks import Message
from archetypes.compare.contestants.metering import Tally, Tracer
from archetypes.compare.logs.messages import for_langchain
from archetypes.kit import Limits, Status, Step, Usage

PAUSED = "it paused for a person"


class Reply(NamedTuple):
    """How a turn ended, and what it took."""

    answer: str
    status: Status
    reason: str | None
    steps: list[Step]
    usage: Usage
    report: str | None = None


class Thread:
    """In a conversation the graph remembers the earlier turns, and each approval is given.

    Attributes:
        tracers: One for each turn that has begun.
        approvals: How many calls have been approved in this turn.
    """

    def __init__(
        self,
        limits: Limits,
        tally: Tally,
        history: Sequence[Message] = (),
        *,
        is_conversation: bool = False,
    ) -> None:
        self._unsent = for_langchain(history)
        self._limits, self._is_conversation = limits, is_conversation
        self.callbacks: list[BaseCallbackHandler] = [tally]
        self.approvals = 0
        self.tracers: list[Tracer] = []
        self._id = uuid4().hex
        self._saver = InMemorySaver()
        self._history: list[AnyMessage] = []
        self._was_cut_off = False

    def begin_turn(self, kind: type[Tracer] = Tracer, *, enforces: bool = True) -> Any:
        self.tracers.append(tracer := kind(self._limits, enforces=enforces))
        self.approvals = 0
        return tracer

    def send(
        self, graph: Runnable[Any, Any], message: str, *, is_async: bool = False, **options: Any
    ) -> Any:
        """The graph's result for the turn that has begun. `options` are those of `invoke`."""
        config = RunnableConfig(
            callbacks=[self.tracers[-1], *self.callbacks], configurable={"thread_id": self._id}
        )

        def call(method: str, *arguments: Any, **named: Any) -> Any:
            if not is_async:
                return getattr(graph, method)(*arguments, **named)
            work = getattr(graph, f"a{method}")(*arguments, **named)
            return asyncio.run_coroutine_threadsafe(work, _event_loop()).result()

        given: list[AnyMessage] = [*self._unsent, HumanMessage(message)]
        self._unsent = []
        if not self._is_conversation:
            return call("invoke", {"messages": given}, config, **options)
        if isinstance(graph, Pregel) and graph.checkpointer in (None, True, False):
            graph = graph.copy({"checkpointer": self._saver})
        if self._was_cut_off and isinstance(graph, Pregel):
            # A new message drops what an unfinished step had written, such as one call's result.
            latest = call("get_state", config)
            self._history = _history_after([], call("get_state", latest.config).values)
            given[:0] = _last_results(self._history, _history_after([], latest.values))
        if not isinstance(graph, Pregel) or isinstance(graph.channels.get("messages"), LastValue):
            given[:0] = self._history
        self._was_cut_off = True
        out = call("invoke", {"messages": given}, config, **options)
        for _ in range(int(min(self._limits.tool_calls, 1000))):
            if not (approvals := _approvals(out)):
                break
            self.approvals += sum(len(each["decisions"]) for each in approvals.values())
            out = call("invoke", Command(resume=approvals), config, **options)
        self._was_cut_off = isinstance(out, dict) and "__interrupt__" in out
        self._history = _history_after(given, out)
        return out


def _last_results(kept: list[Any], written: list[Any]) -> list[Any]:
    """A provider refuses a thread in which a call has no result."""
    results = {message.tool_call_id: message for message in written if message.type == "tool"}
    return [
        results.get(call["id"]) or error_message(call, "Not run: the turn was stopped.")
        for call in waiting_calls(kept)
    ]


def _approvals(out: Any) -> dict[str, Any] | None:
    """A yes to every pause, if each is in the form of `HumanInTheLoopMiddleware`."""
    pauses = out.get("__interrupt__", ()) if isinstance(out, dict) else ()
    if not all(isinstance(each.value, dict) and "action_requests" in each.value for each in pauses):
        return None
    return {
        each.id: {"decisions": [{"type": "approve"} for _ in each.value["action_requests"]]}
        for each in pauses
    }


def _history_after(given: list[AnyMessage], out: Any) -> list[Any]:
    """A graph gives back the whole thread, or only what it adds."""
    added = out.get("messages", []) if isinstance(out, dict) else [out]
    added = convert_to_messages([("ai", m) if isinstance(m, str) else m for m in added])
    return added if any(message.type == "human" for message in added) else [*given, *added]


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all runs, since a model's async client stays bound to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
