"""One run's messages to a contestant, and its replies, whatever kind of graph it is."""

import asyncio
import threading
from functools import cache
from typing import Any, NamedTuple
from uuid import uuid4

from langchain_core.messages import AnyMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from archetypes._engine.tool.batch import waiting_calls
from archetypes._engine.tool.results import error_message
from archetypes.compare.contestants.metering import Tally, Tracer
from archetypes.kit.limits import Limits
from archetypes.kit.steps import Status, Step, Usage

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
    """

    def __init__(self, limits: Limits, tally: Tally, *, is_conversation: bool = False) -> None:
        self._limits, self._tally, self._is_conversation = limits, tally, is_conversation
        self.tracers: list[Tracer] = []
        self._id = uuid4().hex
        self._saver = InMemorySaver()
        self._history: list[AnyMessage] = []
        self._was_cut_off = False

    def begin_turn(self, kind: type[Tracer] = Tracer, *, enforces: bool = True) -> Any:
        self.tracers.append(tracer := kind(self._limits, enforces=enforces))
        return tracer

    def send(
        self, graph: Runnable[Any, Any], message: str, *, is_async: bool = False, **options: Any
    ) -> Any:
        """The graph's result for the turn that has begun. `options` are those of `invoke`."""
        config = RunnableConfig(
            callbacks=[self.tracers[-1], self._tally], configurable={"thread_id": self._id}
        )

        def call(method: str, *arguments: Any, **named: Any) -> Any:
            if not is_async:
                return getattr(graph, method)(*arguments, **named)
            work = getattr(graph, f"a{method}")(*arguments, **named)
            return asyncio.run_coroutine_threadsafe(work, _event_loop()).result()

        given: list[AnyMessage] = [HumanMessage(message)]
        if not self._is_conversation:
            return call("invoke", {"messages": given}, config, **options)
        if isinstance(graph, Pregel) and graph.checkpointer in (None, True, False):
            graph = graph.copy({"checkpointer": self._saver})
        if self._was_cut_off and isinstance(graph, Pregel):
            self._history = _history_after([], call("get_state", config).values)
        # A provider refuses a thread in which a call has no result.
        waiting = waiting_calls(self._history)
        given[:0] = [error_message(each, "Not run: the turn was stopped.") for each in waiting]
        if not isinstance(graph, Pregel) or isinstance(graph.channels.get("messages"), LastValue):
            given[:0] = self._history
        self._was_cut_off = True
        out = call("invoke", {"messages": given}, config, **options)
        for _ in range(int(min(self._limits.tool_calls, 1000))):
            if not (approvals := _approvals(out)):
                break
            out = call("invoke", Command(resume=approvals), config, **options)
        self._was_cut_off, self._history = False, _history_after(given, out)
        return out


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
