"""Refuses to resume a turn that another graph paused.

That pause may be at a node which this graph lacks. LangGraph would then run nothing, in silence.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command, StateSnapshot

from archetypes._engine.thread.editing import EditableGraph
from archetypes._engine.tool import batch
from archetypes.errors import InputError


def began_elsewhere(agent: str) -> InputError:
    return InputError(f"{agent} began this turn: resume with it, or send a new message")


class ResumableGraph(EditableGraph):
    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        if thread := self._resumed(input, config):
            self._check_began_here(self.get_state(thread))
        yield from super().stream(input, config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        if thread := self._resumed(input, config):
            self._check_began_here(await self.aget_state(thread))
        async with aclosing(super().astream(input, config, **options)) as chunks:  # type: ignore[type-var]
            async for chunk in chunks:
                yield chunk

    def _resumed(self, input: Any, config: RunnableConfig | None) -> RunnableConfig | None:
        resumes = input is None or (isinstance(input, Command) and not input.goto)
        if not resumes or not isinstance(self.checkpointer, BaseCheckpointSaver):
            return None
        thread = ensure_config(merge_configs(self.config, config))
        return thread if "thread_id" in thread["configurable"] else None

    def _check_began_here(self, now: StateSnapshot) -> None:
        if now.next:
            return
        state, ours = now.values, self.builder.archetype
        if not state.get("status") and (began := state.get("archetypes_agent", ours)) != ours:
            raise began_elsewhere(began)
        # `create_agent` leaves an earlier turn's status in place, so only its calls give it away.
        outgoing = state.get("archetypes_outgoing")
        waiting = {call["id"] for call in batch.waiting_calls(state.get("messages", []))}
        if waiting.difference(outgoing["call_ids"] if outgoing else ()):
            raise began_elsewhere("another agent, such as create_agent,")
