"""Carries a turn's budget, approval, cancellation and trace into the agents that run inside it.

An archetype looks for the scope when it starts. Any other graph is reached by callbacks.
"""

from typing import Any

from langchain_core.outputs import LLMResult

from archetypes._engine.agent.approval import is_approved
from archetypes._engine.turn.turn import Turn
from archetypes._types.signals import Stop
from archetypes._types.steps import Step, Usage, add_usage, new_step, one_call
from archetypes.metering.budget import Kind
from archetypes.metering.meter import Meter, call_in, tokens_in


class Rejected(Stop):
    """The user refused a call of a graph that has no way to go on without it."""


class Scope(Meter):
    """What an inner agent sees of the turn. `parent` is the call or the node that runs it."""

    ignore_chain = True

    def __init__(self, turn: Turn, parent: str, *, counts_own_calls: bool = False) -> None:
        super().__init__(turn.budget)
        self.turn, self.parent = turn, parent
        self.approves, self.can_pause = turn.approves, turn.marks is not None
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

    def meets(self, inner_agent: str) -> bool:
        return self.turn.meets(inner_agent)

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
