"""Takes an agent through one turn on a terminal, stopping to ask for approvals."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot

from archetypes.cli.approvals import answer_to
from archetypes.cli.trace_view import TraceView

IS_SYNC = "__archetypes_is_sync"  # in the `configurable` of an agent that cannot be awaited
_AT_A_BREAKPOINT = {
    "status": "stopped",
    "reason": "it is at a breakpoint; in `chat`, Enter goes on",
}


class Conversation:
    """Async underneath, because Ctrl-C can cancel a request only there."""

    def __init__(
        self,
        agent: CompiledStateGraph,
        thread: str,
        view: TraceView,
        runner: asyncio.Runner,
        on_token: Callable[[str], None] | None = None,
        *,
        yes: bool = False,
    ) -> None:
        self._yes = yes
        self._agent, self._view, self._runner, self._on_token = agent, view, runner, on_token
        own = (agent.config or {}).get("configurable", {})
        self._config: Any = {"configurable": {**own, "thread_id": thread, "stream_steps": True}}

    def stored(self) -> StateSnapshot:
        return self._runner.run(self._agent.aget_state(self._config))

    def turn(self, message: str | None) -> dict[str, Any]:
        """The state when the turn has ended. With no message, an unfinished turn goes on."""
        given: Any = None if message is None else {"messages": [("user", message)]}
        while True:
            with self._view.working():
                self._runner.run(self._advance(given))
            stored = self.stored()
            if not stored.interrupts:
                return stored.values | (_AT_A_BREAKPOINT if stored.next else {})
            answers = {pause.id: answer_to(pause.value, self._yes) for pause in stored.interrupts}
            given = Command(resume=answers)

    async def _advance(self, given: Any) -> None:
        modes: Any = ["custom", "values", *(["messages"] if self._on_token else [])]
        is_sync = self._config["configurable"].get(IS_SYNC)
        stream: Any = self._agent.stream if is_sync else self._agent.astream
        events = stream(given, self._config, stream_mode=modes, subgraphs=True)
        async for subgraph, mode, event in _awaited(events) if is_sync else events:
            if mode == "custom" and isinstance(event, dict) and "step" in event:
                self._view.show_step(event["step"])
            if mode == "values" and isinstance(event, dict):
                for message in event.get("messages", [])[-1:]:
                    self._view.expect(getattr(message, "tool_calls", ()), depth=len(subgraph))
            is_token = mode == "messages" and not subgraph and event[0].type == "AIMessageChunk"
            if is_token and self._on_token and event[0].text:
                self._on_token(event[0].text)


async def _awaited(events: Iterator[Any]) -> AsyncIterator[Any]:
    while event := await asyncio.to_thread(next, events, None):
        yield event
