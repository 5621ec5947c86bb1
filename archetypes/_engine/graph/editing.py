"""Lets `update_state` edit a paused thread, which then goes on from where it was.

Nodes here name their successor themselves. LangGraph finds the way on after an edit only by a
graph's edges, so without this the turn would be dropped.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot, StateUpdate

from archetypes._engine.agent.setup import Setup
from archetypes._engine.tool import batch
from archetypes._types.results import waiting_calls

Supersteps = Sequence[Sequence[StateUpdate]]


class Builder(StateGraph[Any, Any, Any, Any]):
    """A compiled graph's copies share its builder, so that is where they find these."""

    setup: Setup
    entry: str
    after_tools: Mapping[str, str]
    reviews: bool

    def own_names(self, name: str) -> list[str]:
        """Takes `create_agent`'s two node names too."""
        return {"tools": list(self.after_tools), "model": [self.entry]}.get(name, [name])

    def with_own_names(self, names: Any) -> Any:
        if names in (None, "*"):
            return names
        return [own for name in names for own in self.own_names(name)]


class EditableGraph(CompiledStateGraph[Any, Any, Any, Any]):
    builder: Builder

    def with_hidden_keys(self) -> Self:
        return self.copy({"stream_channels": None})

    def bulk_update_state(self, config: RunnableConfig, supersteps: Supersteps) -> RunnableConfig:
        paused_at = self.get_state(config).next
        edited = super().bulk_update_state(config, self._renamed(supersteps))
        now = self.with_hidden_keys().get_state(edited)
        if paused_at and (way_on := self._way_on(paused_at[0], supersteps, now)):
            return super().bulk_update_state(edited, way_on)
        return edited

    async def abulk_update_state(
        self, config: RunnableConfig, supersteps: Supersteps
    ) -> RunnableConfig:
        paused_at = (await self.aget_state(config)).next
        edited = await super().abulk_update_state(config, self._renamed(supersteps))
        now = await self.with_hidden_keys().aget_state(edited)
        if paused_at and (way_on := self._way_on(paused_at[0], supersteps, now)):
            return await super().abulk_update_state(edited, way_on)
        return edited

    def _renamed(self, supersteps: Supersteps) -> Supersteps:
        def renamed(values: Any, name: str | None, task_id: str | None = None) -> StateUpdate:
            return StateUpdate(values, name and self.builder.own_names(name)[0], task_id)

        return [[renamed(*update) for update in updates] for updates in supersteps]

    def _way_on(self, node: str, edits: Supersteps, now: StateSnapshot) -> Supersteps | None:
        if now.next or not edits or edits[-1][-1][1] == END:
            return None
        builder, thread = self.builder, now.values["messages"]
        outgoing = now.values.get("archetypes_outgoing")
        update: dict[str, Any] = {}
        goto: Any = node
        if outgoing and (node == "review" or node in builder.after_tools):
            message, waiting = batch.last_ai_message(thread), waiting_calls(thread)
            ids = [call["id"] for call in message.tool_calls] if message else []
            update = {"archetypes_outgoing": outgoing | {"call_ids": ids}}
            tools_node = outgoing["next_node"]
            if tools_node in builder.after_tools and not ids:  # the edit is the answer
                update, goto = {"status": "answered"}, "finish"
            elif tools_node in builder.after_tools and not waiting:  # the edit gave the results
                goto = builder.after_tools[tools_node]
            elif node != "review":
                goto = batch.next_wave(node, waiting, builder.setup, builder.setup.tools)
        way_on: Any = Command(update=update, goto=goto)
        return [[StateUpdate(way_on, "begin")]]
