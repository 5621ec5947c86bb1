"""One node's view of the turn: its state, its budget, and the agents around it and inside it."""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.channels import BaseChannel
from langgraph.runtime import Runtime
from langgraph.types import Command

from archetypes._engine import upstream
from archetypes._engine.agent.approval import asking_for
from archetypes._engine.agent.setup import Setup
from archetypes._engine.thread.marks import Marks, saver_of
from archetypes._engine.thread.pauses import Pauses
from archetypes._engine.turn.invocation import INVOCATION, Invocation
from archetypes._engine.turn.updates import Updates
from archetypes._engine.turn.writes import Repeats, Write, in_words, made_by_others, writes_in
from archetypes._types.approvals import APPROVES
from archetypes._types.signals import Stop
from archetypes._types.steps import (
    Call,
    Mismatch,
    Step,
    Usage,
    add_usage,
    no_usage,
    one_call,
    total_tokens,
)
from archetypes._types.tools import MARKS, check_effects, parameters_of
from archetypes.metering.budget import Kind
from archetypes.tool_guard import UNKNOWN


class Turn(Updates):
    """A node's parallel branches share one."""

    def __init__(
        self,
        setup: Setup,
        channels: Mapping[str, BaseChannel[Any, Any, Any]],
        node: str,
        state: dict[str, Any],
        config: RunnableConfig,
        runtime: Runtime[Any],
        is_async: bool,
    ) -> None:
        self.setup, self.node, self.config, self.runtime = setup, node, config, runtime
        self.is_async = is_async
        self.invocation: Invocation = config["configurable"][INVOCATION]
        self.budget, self._outer = self.invocation.budget, self.invocation.outer
        super().__init__(state, channels, self.budget.lock)
        is_asked_to = config["configurable"].get(APPROVES) or (self._outer and self._outer.approves)
        self.approves: bool = setup.approve_writes or bool(is_asked_to)
        self.abandoned = False
        self.outgoing: AIMessage | None = None  # what this node has added to the thread
        self.unreviewed: list[AIMessage] = []  # replies that `after_model` has yet to see
        self.shown_results: dict[str, str] = {}  # by call, as middleware last let a model see them
        self.shown_question: str | None = None  # likewise, if middleware changed it
        self.shown_tools: list[str] | None = None  # likewise
        self.response_format: Any = setup.response_format  # as middleware last asked for it
        self._inner_usage = no_usage()
        self._inner_agents: set[str] = set()
        self._under_way: dict[str, Step] = {}  # inner agents' writes, by call
        self._added_tools: tuple[Any, Mapping[str, BaseTool]] = None, setup.tools

        info: Any = runtime.execution_info
        self.task: str = info.task_id
        self.checkpoint: str = info.checkpoint_id
        saver = saver_of(config)
        self.marks = None if saver is None else Marks(saver, config, self.checkpoint, is_async)
        self.pauses = Pauses(self.marks, config, self.task)
        # A new turn can pause in `begin` too, but only middleware does that.
        self.is_resumed = node != "begin" or bool(setup.middleware)
        self.budget.seconds = 0 if node == "begin" else state.get("archetypes_seconds", 0.0)

    def join_invocation(self) -> None:
        """The first node to run tells the budget, and the caller, what is spent already."""
        with self.budget.lock:
            if self.invocation.first_checkpoint:
                return
            self.invocation.first_checkpoint = self.checkpoint
            steps, usage = self.state["steps"], self.state["usage"]
            if self.node == "begin":
                steps, usage = [], no_usage()
            self.budget.restore(usage, total_tokens(usage) or sum(s["tokens"] or 0 for s in steps))
            if self._outer and self.marks and self._outer.meets(self.marks.namespace):
                self._outer.spend(usage)
                for step in steps:
                    self._outer.record(step)
                for mismatch in self.mismatches if steps else ():
                    self._outer.report(mismatch)

    @property
    def saves_each_step(self) -> bool:
        return self.config["configurable"].get(upstream.DURABILITY) == "sync"

    @property
    def visible_state(self) -> dict[str, Any]:
        """What middleware and tools are given."""
        return {k: v for k, v in self.state.items() if not k.startswith("archetypes_")}

    @property
    def own_steps(self) -> list[Step]:
        return [step for step in self.state["steps"] if not step["parent"]]

    @property
    def may_have_run_before(self) -> bool:
        """Only the step at which an invocation starts can have."""
        return self.checkpoint == self.invocation.first_checkpoint and self.is_resumed

    # Writes

    def writes(self) -> list[Write]:
        """All of the user's turn so far, whichever agent made them."""
        steps, new = self.state["steps"], self.new_steps
        own = [*writes_in(steps[: len(steps) - len(new)], self.messages, self._batches())]
        # An agent that this node runs may still be at work.
        own += (
            w._replace(by="another agent") if w.step["parent"] else w for w in writes_in(new, ())
        )
        return [*made_by_others(self._outer.writes(), own), *own] if self._outer else own

    def _batches(self) -> Iterator[tuple[str, str]]:
        """Once an open reply has been carried out, all that was done for it counts as one batch."""
        for reply, batches in self.state.get("archetypes_batches", {}).items():
            is_open = reply == self.state.get("archetypes_open")
            yield from (
                (each, ids if is_open else reply) for ids in batches for each in ids.split()
            )

    def already_done(self, tools: Container[str]) -> str:
        """Tells an agent with these tools of the work that it takes over."""
        left = (each for each in self.writes() if each.by == "an agent that gave up")
        made = in_words(each for each in left if each.call["name"] in tools)
        return f"Already done for this request, and not to be repeated: {made}." if made else ""

    def repeats(self, calls: Sequence[Call | ToolCall]) -> Repeats:
        """For these calls. Most are new, and then no earlier write matters."""
        known = self.tools, self.setup.is_coached, self.invocation.write_keys
        are_new = not (self._outer or Repeats((), *known).has_any(self.state["steps"], calls))
        return Repeats(() if are_new else self.writes(), *known)

    def begin_write(self, step: Step) -> None:
        """Until its step is recorded, the agents around know that it is under way."""
        if step["parent"] and step["call"]:
            self._under_way[step["call"]["id"]] = step
        if self._outer:
            self._outer.begin_write(step)

    def record_writes_under_way(self) -> None:
        """For a node that stops waiting for an inner agent."""
        for step in list(self._under_way.values()):
            self.record(step | {"result": UNKNOWN, "ok": False, "problem": "outcome unknown"})

    def report(self, mismatch: Mismatch) -> None:
        """A later report on the same call replaces the first."""
        with self.budget.lock:
            every = {each["call"]["id"]: each for each in [*self.mismatches, mismatch]}
            self.write({"mismatches": list(every.values())})
        if self._outer:
            self._outer.report(mismatch)

    @property
    def mismatches(self) -> list[Mismatch]:
        return self.state.get("mismatches") or []

    # Tools and middleware

    @property
    def tools(self) -> Mapping[str, BaseTool]:
        """The registered tools, and a stand-in for each that middleware has added."""
        if (added := self.state.get("archetypes_tools")) and added is not self._added_tools[0]:
            stand_ins = {name: StructuredTool(name=name, **card) for name, card in added.items()}
            self._added_tools = added, stand_ins | self.setup.tools
        return self._added_tools[1]

    def meet_tools(self, offered: Mapping[str, BaseTool]) -> None:
        """Stores what later nodes must know of an added tool, since they never get the object."""
        if new := {name: tool for name, tool in offered.items() if name not in self.setup.tools}:
            check_effects(new)
            cards = {name: _card(tool) for name, tool in new.items()}
            with self.budget.lock:
                self.write({"archetypes_tools": self.state.get("archetypes_tools", {}) | cards})

    @cached_property
    def middleware(self) -> Sequence[AgentMiddleware[Any, Any, Any]]:
        if not self.approves:
            return self.setup.middleware
        return asking_for(self.setup.approving_middleware, self.tools)

    # Spending

    @property
    def is_wanted(self) -> bool:
        """False once nobody waits for this node, here or in any agent around it."""
        return not self.abandoned and (self._outer is None or self._outer.is_wanted)

    def check_wanted(self) -> None:
        if not self.is_wanted:
            raise Stop("its caller has stopped waiting")

    def claim(self, kind: Kind) -> None:
        with self.budget.lock:
            self.check_wanted()
            self.budget.check(kind)
            self.spend(one_call(kind))

    def spend(self, usage: Usage, *, by_inner_agent: bool = False) -> None:
        with self.budget.lock:
            self.add_usage(usage)
            self.budget.add(usage)
            if by_inner_agent:
                self._inner_usage = add_usage(self._inner_usage, usage)
            if self._outer:
                self._outer.spend(usage)

    def record(self, step: Step, *, first: bool = False) -> None:
        self.add_step(step, first=first)
        if step["parent"] and step["call"]:
            self._under_way.pop(step["call"]["id"], None)
        if self._outer:
            self._outer.record(step)
        elif self.config["configurable"].get("stream_steps"):
            self.runtime.stream_writer({"step": step})

    def say(self, message: AIMessage) -> None:
        """Adds the agent's own message to the thread."""
        message.name = self.setup.name or message.name
        if message.id and message.id in [known.id for known in self.messages]:
            message = message.model_copy(update={"id": None})
        self.add_message(message)
        self.outgoing = message

    def finish(self, goto: Any = ()) -> list[Command[Any]]:
        return self.commands(goto, self.budget.seconds)

    # Inner agents. A pause undoes this node, though what they did stays done.

    def meets(self, inner_agent: str) -> bool:
        """Whether this is the first that the turn hears of it."""
        is_new = inner_agent not in self._inner_agents
        self._inner_agents.add(inner_agent)
        return is_new

    def inner_work(self) -> dict[str, Any] | None:
        steps = [step for step in self.new_steps if step["parent"]]
        work = {"steps": steps, "usage": self._inner_usage, "agents": sorted(self._inner_agents)}
        return work | {"mismatches": self.mismatches} if steps else None

    def take_up(self, work: Mapping[str, Any]) -> None:
        """The agents around this one have kept their own record of it."""
        self._inner_agents.update(work["agents"])
        self._inner_usage = work["usage"]
        self.add_usage(work["usage"])
        self.budget.add(work["usage"])
        for step in work["steps"]:
            self.add_step({"effect": None} | step)
        for mismatch in work.get("mismatches", ()):
            self.report(mismatch)


def _card(tool: BaseTool) -> dict[str, Any]:
    given = tool.metadata or {}
    marks = {key: getattr(given[key], "name", given[key]) for key in MARKS if key in given}
    return {"description": tool.description, "args_schema": parameters_of(tool), "metadata": marks}
