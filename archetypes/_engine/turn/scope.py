"""Carries a turn's budget, approval, cancellation and trace into the agents that run inside it.

An archetype looks for the scope when it starts. Any other graph is reached by callbacks.
"""

from collections.abc import Container
from typing import Any

from langchain_core.outputs import LLMResult

from archetypes._engine.agent.approval import is_approved
from archetypes._engine.turn.turn import Turn
from archetypes._engine.turn.writes import Repeats, Write
from archetypes._types.signals import Stop
from archetypes._types.steps import Call, Mismatch, Step, Usage, add_usage, new_step, one_call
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
        self.model_failure: BaseException | None = None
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
        with self.budget.lock:
            if self.is_wanted:  # or the turn has its writes already, as under way
                self.turn.record(step | {"parent": step["parent"] or self.parent})

    def cancel(self) -> None:
        with self.budget.lock:
            self.is_cancelled = True
            self.turn.record_writes_under_way()

    def writes(self) -> list[Write]:
        return self.turn.writes()

    def already_done(self, tools: Container[str]) -> str:
        return self.turn.already_done(tools)

    def begin_write(self, step: Step) -> None:
        self.turn.begin_write(step | {"parent": step["parent"] or self.parent})

    def report(self, mismatch: Mismatch) -> None:
        self.turn.report(mismatch)

    def meets(self, inner_agent: str) -> bool:
        return self.turn.meets(inner_agent)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        if self._is_in_a_graph(run):
            super().on_llm_start(serialized, prompts, **run)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        if self._counts_own_calls and run["run_id"] not in self._open:
            self.turn.spend(add_usage(one_call("model_calls"), tokens_in(response)))
        super().on_llm_end(response, **run)

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        self.model_failure = error
        super().on_llm_error(error, **run)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        if not self._is_in_a_graph(run):
            return None
        marks, call = run["metadata"], call_in(serialized, input_str, run)
        if marks.get("effect") == "read":
            return super().on_tool_start(serialized, input_str, **run)
        self.check("tool_calls")
        self._check_not_made(call)
        step = new_step(marks["langgraph_node"], "tool", call=call, effect=marks.get("effect"))
        if self.approves and not is_approved(call, marks.get("effect")):
            self.record(step | {"ok": False, "problem": "rejected"})
            raise Rejected(f"the user rejected the call to {call['name']}")
        with self.budget.lock:
            super().on_tool_start(serialized, input_str, **run)
            self.begin_write(step)
        return None

    def _check_not_made(self, call: Call) -> None:
        """Such a graph cannot be told, and then insist. So an unmarked call counts as insisting."""
        in_this_node = set(map(id, self.turn.new_steps))
        writes = (
            each._replace(by="this agent", batch=id(each.step))
            if id(each.step) in in_this_node
            else each
            for each in self.writes()
        )
        tools = {tool.name: tool for tool in self.turn.setup.reachable_tools}
        earlier = Repeats(writes, tools, is_coached=False, keys={}).of(call)
        if earlier and (
            earlier.step["effect"]
            or (self.approves and earlier.call["id"] == call["id"])  # a pause reran its node
            or not earlier.step["ok"]
            or earlier.by == "an agent that gave up"
        ):
            raise Stop(f"an agent tried to make the same call to {call['name']} again")

    def _is_in_a_graph(self, run: dict[str, Any]) -> bool:
        """As opposed to a call that the tool, the node or the middleware makes by itself."""
        key = "langgraph_checkpoint_ns"
        place = (run.get("metadata") or {}).get(key)
        return place not in (None, self.turn.config["metadata"][key])
