"""One of an archetype's nodes, as LangGraph runs it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.runtime import get_runtime

from archetypes._engine import upstream
from archetypes._engine.graph.editing import Builder
from archetypes._engine.graph.lifecycle import enter
from archetypes._engine.turn.turn import Turn
from archetypes.concurrency import Work, run_now


class Node(Runnable[Any, Any]):
    """It has a sync and an async form and, unlike a `RunnableLambda`, adds no span to a trace."""

    def __init__(self, graph: Builder, name: str, work: Callable[..., Work[Any]]) -> None:
        self.name: str = name
        self._graph, self._work = graph, work

    def invoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        return run_now(self._start(input, config, is_async=False))

    async def ainvoke(self, input: Any, config: Any = None, **kwargs: Any) -> Any:
        return await self._start(input, config, is_async=True)

    def _start(self, given: Any, config: Any, is_async: bool) -> Work[Any]:
        graph, schemas, work = self._graph, self._graph.setup.schemas, self._work
        if self.name in graph.after_tools:  # it is given a call, and not the state
            state, work = upstream.read_state(config, schemas.keys), partial(work, given)
        else:
            state = given | upstream.read_state(config, schemas.hidden)
        turn = Turn(graph.setup, graph.channels, self.name, state, config, get_runtime(), is_async)
        return enter(turn, work)
