"""What happens around an archetype's own nodes, from the start of a turn to its end."""

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.messages import RemoveMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.types import Command

from archetypes._engine.concurrency import OutOfTime, Work, within
from archetypes._engine.middleware import run_hooks, using
from archetypes._engine.model import history
from archetypes._engine.model.call import review_replies, screen_results
from archetypes._engine.setup import Setup
from archetypes._engine.thread import endings
from archetypes._engine.thread.resuming import began_elsewhere
from archetypes._engine.thread.state import THREAD_FORMAT, Outgoing, Scratch
from archetypes._engine.thread.turn import Turn
from archetypes._engine.tool import batch
from archetypes._engine.tool.call import ToolRun
from archetypes.errors import InputError
from archetypes.kit.run import Run
from archetypes.kit.signals import Jump, Stop

Commands = list[Command[Any]]


class Node(NamedTuple):
    """One execution of a node, as LangGraph starts it."""

    name: str
    state: Any
    config: RunnableConfig
    runtime: Runtime[Any]
    is_async: bool


class Lifecycle:
    """An interrupt replays its whole node, so approval has a node of its own: `review`."""

    def __init__(self, setup: Setup, scratch: type[Scratch]) -> None:
        self._setup, self._scratch = setup, scratch
        self.archetype = self.entry = ""
        self.after_tools: dict[str, str] = {}
        self.may_return_direct: set[str] = set()
        self.reviews = bool(using(setup.middleware, "after_model"))

    async def begin(self, node: Node) -> Commands:
        turn = Turn(self._setup, *node)
        if (stored := turn.state.get("archetypes_format", THREAD_FORMAT)) > THREAD_FORMAT:
            raise InputError(f"this thread has format {stored}; upgrade agent-archetypes to use it")
        thread = turn.state["messages"]
        if not thread:
            raise InputError('there is no message; pass {"messages": [("user", "a question")]}')
        turn.start_afresh()
        turn.write({"archetypes_format": THREAD_FORMAT, "archetypes_agent": self.archetype})
        self._keep(turn, self._scratch())
        if turn.state.get("structured_response") is not None:
            turn.write({"structured_response": None})
        if len(valid := history.paired(thread)) > len(thread):
            turn.write({"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *valid]})
        try:
            await run_hooks(turn, "before_agent")
        except Jump as jump:
            return self._follow(turn, jump)
        return turn.finish(self.entry)

    async def think(
        self, body: Callable[[Scratch, Run], Work[str]], timed: bool, node: Node
    ) -> Commands:
        """Runs one of the archetype's nodes."""
        turn = self._go_on(node)
        scratch = self._scratch.model_validate(turn.state.get("archetypes_scratch", {}))
        run = Run(turn)
        try:
            if node.name in self.may_return_direct and endings.returned_direct(turn, run):
                return self._go(turn, "finish")
            if any(result["problem"] == "over limit" for result in run.results):
                raise turn.limit_reached("tool_calls")
            if node.name in self.after_tools.values() and run.results:
                await screen_results(turn, run.results)
            next_node = await (_in_time(turn, body, scratch, run) if timed else body(scratch, run))
        except Stop as stop:
            next_node = endings.stop(run, str(stop), scratch.partial_answer())
        except Jump as jump:
            return self._follow(turn, jump)
        self._keep(turn, scratch)
        # The last reply is reviewed in the form of the message that it led to.
        from_model = bool(run.outgoing and turn.unreviewed and turn.unreviewed.pop())
        try:
            await review_replies(turn)
        except Jump as jump:
            return self._follow(turn, jump)
        if run.outgoing is None:
            return self._go(turn, next_node)
        call_ids = [call["id"] or "" for call in run.outgoing.tool_calls]
        outgoing = Outgoing(next_node=next_node, call_ids=call_ids, from_model=from_model)
        turn.write({"archetypes_outgoing": outgoing})
        return turn.finish("review") if self.reviews else self._go(turn, next_node)

    async def review(self, node: Node) -> Commands:
        turn = self._go_on(node)
        outgoing: Outgoing = turn.state["archetypes_outgoing"]
        next_node = outgoing["next_node"]
        try:
            await batch.review(turn, outgoing["from_model"])
        except Jump as jump:
            if jump.target != "tools" or next_node not in self.after_tools:
                return self._follow(turn, jump)
        message = batch.last_ai_message(turn.messages)
        if next_node in self.after_tools and not (message and message.tool_calls):
            return self._follow(turn, Jump("end", "middleware that removed the tool calls"))
        if next_node == "finish" and batch.waiting_calls(turn.messages):
            return self._follow(turn, Jump("tools", "middleware that added a tool call"))
        return self._go(turn, next_node)

    async def act(self, node: Node) -> Commands:
        """Runs one call. Its input is what `batch.start_wave` sent, not the state."""
        call, later = node.state["call"], node.state["later"]
        request = self._setup.tool_runner.request_for(call, node.config, node.runtime)
        turn = self._go_on(node._replace(state=request.state))
        commands = await ToolRun(turn, request).run()
        if later is None:
            return turn.finish() + commands
        next_tasks = batch.start_wave(node.name, later)
        return turn.finish(next_tasks or self.after_tools[node.name]) + commands

    async def format(self, node: Node) -> Commands:
        turn = self._go_on(node)
        run, answer = Run(turn), turn.state["messages"][-1].text
        try:
            await _in_time(turn, endings.put_in_format, turn)
            await review_replies(turn)
        except Stop as stop:
            endings.stop(run, f"the answer is not in the format asked for: {stop}", answer)
        except Jump as jump:
            turn.write({"status": "stopped", "reason": f"ended by {jump.middleware}"})
        return turn.finish("finish")

    async def finish(self, node: Node) -> Commands:
        turn = self._go_on(node)
        try:
            await run_hooks(turn, "after_agent")
        except Jump as jump:
            if jump.target == "model" and self._may_start_over(turn):
                return self._follow(turn, jump)
        return turn.finish(END)

    def _go_on(self, node: Node) -> Turn:
        if (began := node.state.get("archetypes_agent", self.archetype)) != self.archetype:
            raise began_elsewhere(began)
        return Turn(self._setup, *node)

    def _keep(self, turn: Turn, scratch: Scratch) -> None:
        notes = scratch.model_dump(mode="json")
        if notes != turn.state.get("archetypes_scratch"):
            turn.keep_scratch(notes)
            turn.write(scratch.outputs())

    def _go(self, turn: Turn, next_node: str) -> Commands:
        if next_node in self.after_tools:
            return turn.finish(batch.dispatch(turn, next_node) or self.after_tools[next_node])
        unformatted = self._setup.response_format and turn.state.get("structured_response") is None
        if next_node == "finish" and unformatted and turn.state["status"] == "answered":
            return turn.finish("format")
        return turn.finish(next_node)

    def _may_start_over(self, turn: Turn) -> bool:
        """Only while each round spends a model call, so that the limits end the loop."""
        return self._setup.model is not None and turn.state["status"] != "stopped"

    def _follow(self, turn: Turn, jump: Jump) -> Commands:
        if jump.target == "model" and (turn.node == "begin" or self._may_start_over(turn)):
            turn.write({"status": None, "reason": None, "archetypes_outgoing": None})
            self._keep(turn, self._scratch())
            return turn.finish(self.entry)
        if jump.target == "tools" and (calls := batch.waiting_calls(turn.messages)):
            # Only a loop that returns to its start can make sense of a call that it did not plan.
            loops = [name for name, then in self.after_tools.items() if then == self.entry]
            if not loops:
                raise InputError(f"{jump.middleware} adds tool calls, which only react can follow")
            ids = [call["id"] or "" for call in calls]
            outgoing = Outgoing(next_node=loops[0], call_ids=ids, from_model=False)
            turn.write({"status": None, "archetypes_outgoing": outgoing})
            return self._go(turn, loops[0])
        if turn.state["status"] is None:
            turn.write({"status": "stopped", "reason": f"ended by {jump.middleware}"})
        return turn.finish("finish")


async def _in_time(turn: Turn, body: Callable[..., Work[Any]], *arguments: Any) -> Any:
    if turn.seconds_left <= 0:
        raise turn.limit_reached("seconds")
    try:
        return await within(turn.seconds_left, body(*arguments), turn.is_async)
    except OutOfTime:
        turn.abandoned = True
        if turn.state["usage"]["model_calls"]:
            turn.spend_tokens(None)
        raise turn.limit_reached("seconds") from None
    except KeyboardInterrupt:
        turn.abandoned = True
        raise
