"""The compiled graph of an archetype: what it adds to LangGraph's at the start of each run."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.graph import Graph
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot

from archetypes._engine import upstream
from archetypes._engine.graph.editing import EditableGraph
from archetypes._engine.thread.marks import saver_of
from archetypes._engine.turn.invocation import INVOCATION, Invocation
from archetypes._types.results import waiting_calls
from archetypes._types.tools import effect_of
from archetypes.errors import InputError


def began_elsewhere(agent: str) -> InputError:
    return InputError(f"{agent} began this turn: resume with it, or send a new message")


class CompiledAgent(EditableGraph):
    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        if thread := self._resumed(input, config):
            self._check_began_here(self.with_hidden_keys().get_state(thread))
        graph, config = self._start(config)
        with config["configurable"][INVOCATION].closing:
            yield from CompiledStateGraph.stream(graph, self._redacted(input), config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        if thread := self._resumed(input, config):
            self._check_began_here(await self.with_hidden_keys().aget_state(thread))
        graph, config = self._start(config)
        chunks: Any = CompiledStateGraph.astream(graph, self._redacted(input), config, **options)
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
        finally:
            if (invocation := config["configurable"][INVOCATION]).held:  # closing may block
                await asyncio.to_thread(invocation.closing.close)

    def get_graph(self, config: RunnableConfig | None = None, *, xray: int | bool = False) -> Graph:
        return self._without_idle_review(super().get_graph(config, xray=xray))

    async def aget_graph(
        self, config: RunnableConfig | None = None, *, xray: int | bool = False
    ) -> Graph:
        return self._without_idle_review(await super().aget_graph(config, xray=xray))

    def _without_idle_review(self, drawn: Graph) -> Graph:
        """That node is always there, since an outer agent may ask for approval."""
        if not self.builder.reviews and "review" in drawn.nodes:
            drawn.remove_node(drawn.nodes["review"])
        return drawn

    def _start(self, config: RunnableConfig | None) -> tuple["CompiledAgent", RunnableConfig]:
        invocation = Invocation(self.builder.setup.limits, config)
        graph, inherited = self, ensure_config(config)
        if invocation.outer and invocation.outer.approves:  # it must be able to pause both
            if self.checkpointer is False:
                graph = self.copy({"checkpointer": None})
            if invocation.outer.can_pause:
                self._check_on_callers_thread(config or {})
        settings = {**(config or {}).get("configurable", {}), INVOCATION: invocation}
        is_saved = graph.checkpointer is not False and (graph.checkpointer or saver_of(inherited))
        # By default a step is saved while the next one runs, and a kill can lose it.
        if is_saved and inherited["configurable"].get(upstream.DURABILITY) != "exit":
            settings[upstream.DURABILITY] = "sync"
        return graph, RunnableConfig(**(config or {})) | {"configurable": settings}

    def _check_on_callers_thread(self, config: RunnableConfig) -> None:
        is_apart = "thread_id" in config.get("configurable", {}) and not saver_of(config)
        if is_apart and any(effect_of(t) != "read" for t in self.builder.setup.reachable_tools):
            raise InputError(
                "an agent with a thread_id of its own cannot pause its caller for approval; "
                "invoke it with no thread_id"
            )

    def _redacted(self, input: Any) -> Any:
        """LangGraph stores the input before any node runs, so this cannot wait for its hook."""
        guards = self.builder.setup.input_guards
        if not guards or not isinstance(input, dict) or not (given := input.get("messages")):
            return input
        state: Any = {
            "messages": convert_to_messages(given if isinstance(given, list) else [given])
        }
        for guard in guards:
            state |= guard.before_model(state, None) or {}  # type: ignore[arg-type]
        return input | {"messages": state["messages"]}

    def _resumed(self, input: Any, config: RunnableConfig | None) -> RunnableConfig | None:
        resumes = input is None or (isinstance(input, Command) and not input.goto)
        if not resumes or not isinstance(self.checkpointer, BaseCheckpointSaver):
            return None
        thread = ensure_config(merge_configs(self.config, config))
        return thread if "thread_id" in thread["configurable"] else None

    def _check_began_here(self, now: StateSnapshot) -> None:
        """Another graph may have paused at a node that this lacks. LangGraph would run nothing."""
        if now.next:
            return
        state, ours = now.values, self.builder.setup.archetype
        if not state.get("status") and (began := state.get("archetypes_agent", ours)) != ours:
            raise began_elsewhere(began)
        # `create_agent` leaves an earlier turn's status in place, so only its calls give it away.
        outgoing = state.get("archetypes_outgoing")
        waiting = {call["id"] for call in waiting_calls(state.get("messages", []))}
        if waiting.difference(outgoing["call_ids"] if outgoing else ()):
            raise began_elsewhere("another agent, such as create_agent,")
