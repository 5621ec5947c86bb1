"""Carries a turn's budget, approval, cancellation and trace into the agents that run inside it.

An archetype looks for the scope when it starts. Any other graph is reached by callbacks.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers.context import register_configure_hook

from archetypes._engine.budget import Budget, Kind
from archetypes._engine.meter import Meter, call_in, tokens_in
from archetypes._engine.tool.approval import is_approved
from archetypes.kit.limits import Limits
from archetypes.kit.signals import Stop
from archetypes.kit.steps import Step, Usage, add_usage, new_step, one_call

if TYPE_CHECKING:
    from archetypes._engine.thread.turn import Turn

# Keys of `configurable`. LangGraph stores none that begins with two underscores.
SCOPE, INVOCATION = "__archetypes_scope", "__archetypes_invocation"


class Rejected(Stop):
    """The user refused a call of a graph that has no way to go on without it."""


class Scope(Meter):
    """What an inner agent sees of the turn. `parent` is the call or the node that runs it."""

    ignore_chain = True

    def __init__(self, turn: Turn, parent: str, *, counts_own_calls: bool = False) -> None:
        super().__init__(turn.budget)
        self.turn, self.parent = turn, parent
        self.is_cancelled = False
        self.earlier_writes: list[Step] = []  # made in this turn, by other agents
        self._counts_own_calls = counts_own_calls

    @property
    def is_wanted(self) -> bool:
        return not self.is_cancelled and self.turn.is_wanted

    def check(self, kind: Kind) -> None:
        if not self.is_wanted:
            raise Stop("its caller has stopped waiting")
        super().check(kind)

    def spend(self, usage: Usage) -> None:
        self.turn.spend(usage, by_inner_agent=True)

    def record(self, step: Step) -> None:
        self.turn.record(step | {"parent": step["parent"] or self.parent})

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        if self._is_in_a_graph(run):
            super().on_llm_start(serialized, prompts, **run)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        if self._counts_own_calls and run["run_id"] not in self._open:
            self.turn.spend(add_usage(one_call("model_calls"), tokens_in(response)))
        super().on_llm_end(response, **run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        if not self._is_in_a_graph(run):
            return
        metadata, call = run["metadata"], call_in(serialized, input_str, run)
        self.check("tool_calls")
        for step in self.earlier_writes:
            is_same = step["call"] and step["call"] | {"id": call["id"]} == call
            if is_same and step["problem"] != "failed":
                raise Stop(f"an agent tried to make the same call to {call['name']} again")
        if self.turn.approves and metadata.get("effect") != "read" and not is_approved(call):
            self.record(new_step(metadata["langgraph_node"], "tool", call=call, problem="rejected"))
            raise Rejected(f"the user rejected the call to {call['name']}")
        super().on_tool_start(serialized, input_str, **run)

    def _is_in_a_graph(self, run: dict[str, Any]) -> bool:
        """As opposed to a call that the tool, the node or the middleware makes by itself."""
        key = "langgraph_checkpoint_ns"
        place = (run.get("metadata") or {}).get(key)
        return place not in (None, self.turn.config["metadata"][key])


current: ContextVar[Scope | None] = ContextVar("archetypes_scope", default=None)
register_configure_hook(current, inheritable=False)


@contextmanager
def inside(scope: Scope | None) -> Iterator[None]:
    token = current.set(scope)
    try:
        yield
    finally:
        current.reset(token)


class Invocation:
    """One `invoke` or `stream` of an agent. All its nodes share it."""

    def __init__(self, limits: Limits, config: RunnableConfig | None) -> None:
        # A tool's own thread has no context variables, but may have been given the config.
        self.outer: Scope | None = current.get() or (config or {}).get("configurable", {}).get(
            SCOPE
        )
        self.budget = Budget(limits, self.outer.budget if self.outer else None)
        self.first_checkpoint: str | None = None
        self.is_saved = False
