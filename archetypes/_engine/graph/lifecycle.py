"""What happens around an archetype's own nodes, from the start of a turn to its end."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.errors import GraphInterrupt
from langgraph.graph import END
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command
from pydantic import ValidationError

from archetypes._engine.graph import endings, outputs
from archetypes._engine.graph.compiled import began_elsewhere
from archetypes._engine.migrations import upgrade as migrations
from archetypes._engine.model import history
from archetypes._engine.model.call import review_replies, screen_results
from archetypes._engine.thread.state import THREAD_FORMAT, Outgoing
from archetypes._engine.tool import bare_approvals, batch, handoffs, open_calls
from archetypes._engine.tool.call import ToolRun
from archetypes._engine.turn.middleware import Jump, run_hooks, using
from archetypes._engine.turn.scope import Scope
from archetypes._engine.turn.turn import Turn
from archetypes._types.results import waiting_calls
from archetypes._types.scratch import Scratch
from archetypes._types.signals import Stop
from archetypes._types.steps import tokens_of
from archetypes.concurrency import OutOfTime, Work, within
from archetypes.errors import InputError, ModelError
from archetypes.metering.meter import inside

Commands = list[Command[Any]]
Body = Callable[[Scratch, Turn], Work[str | Command[Any]]]


async def enter(turn: Turn, work: Callable[[Turn], Work[Commands]]) -> Commands:
    """What every node does first, and when it does not reach its end."""
    stored = turn.state.get("archetypes_format", THREAD_FORMAT)
    if stored > THREAD_FORMAT:
        raise InputError(f"this thread has format {stored}; upgrade agent-archetypes to use it")
    if turn.node != "begin":
        ours = turn.setup.archetype
        if (began := turn.state.get("archetypes_agent", ours)) != ours:
            raise began_elsewhere(began)
        if stored < THREAD_FORMAT:
            migrations.upgrade(turn, stored)
    turn.join_invocation()
    if inner_work := await turn.pauses.before_node(turn.may_have_run_before):
        turn.take_up(inner_work)
    await bare_approvals.refuse_if_late(turn)
    try:
        with inside(None):
            return await work(turn)
    except GraphInterrupt:
        await turn.pauses.before_pause(turn.inner_work())
        raise
    except ModelError as error:
        turn.abandoned = True
        error.mismatches = turn.mismatches
        if untold := endings.untold_mismatches(turn, str(error)):
            error.args = (f"{error}\n{untold}",)
        raise
    except BaseException:
        turn.abandoned = True
        raise


class Lifecycle:
    """An interrupt replays its whole node, so approval has a node of its own: `review`."""

    def __init__(self) -> None:
        self.entry = ""
        self.after_tools: dict[str, str] = {}
        self.may_return_direct: set[str] = set()  # of the nodes that run tools
        self.keeps_data: set[str] = set()  # likewise

    async def begin(self, turn: Turn) -> Commands:
        if not turn.messages:
            raise InputError('there is no message; pass {"messages": [("user", "a question")]}')
        open_calls.close(turn)
        turn.start_afresh()
        _keep(turn, _first_notes(turn))
        turn.write({"archetypes_format": THREAD_FORMAT, "archetypes_agent": turn.setup.archetype})
        turn.write(turn.setup.blank_outputs)
        if turn.mismatches:
            turn.write({"mismatches": []})
        if turn.state.get("structured_response") is not None:
            turn.write({"structured_response": None})
        if len(valid := history.paired(turn.messages)) > len(turn.messages):
            turn.write({"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *valid]})
        try:
            await run_hooks(turn, "before_agent")
        except Jump as jump:
            return self._follow(turn, jump)
        return turn.finish(self.entry)

    async def think(self, body: Body, turn: Turn) -> Commands:
        """Runs one of the archetype's nodes."""
        if waiting := turn.state.get("archetypes_handoffs"):
            return handoffs.with_every_result(waiting, turn)
        scratch = turn.setup.scratch.model_validate(turn.state.get("archetypes_scratch", {}))
        try:
            if await self._ends_with_results(turn):
                return self._go(turn, "finish")
            next_node = await _in_time(turn, body, scratch, turn)
        except Stop as stop:
            work_done = scratch.work_done(turn.own_steps)
            endings.stop(turn, str(stop), scratch.partial_answer(), work_done)
            next_node = "finish"
        except Jump as jump:
            return self._follow(turn, jump)
        _keep(turn, scratch)
        if isinstance(next_node, Command):  # for the parent graph
            return [*turn.finish(), next_node]
        # The last reply is reviewed in the form of the message that it led to.
        from_model = bool(turn.outgoing and turn.unreviewed and turn.unreviewed.pop())
        try:
            await review_replies(turn)
        except Jump as jump:
            return self._follow(turn, jump)
        self._check_way_on(turn, next_node)
        if turn.outgoing is None:
            return self._go(turn, next_node)
        _send(turn, next_node, turn.outgoing.tool_calls, from_model)
        reviews = using(turn.middleware, "after_model")
        return turn.finish("review") if reviews else self._go(turn, next_node)

    async def review(self, turn: Turn) -> Commands:
        outgoing: Outgoing = turn.state["archetypes_outgoing"]
        next_node = outgoing["next_node"]
        turn.write({"archetypes_anchor": turn.checkpoint})
        # One middleware a step, last first, so that a pause replays no other. Format 1 ran all.
        waiting = using(turn.middleware, "after_model")
        waiting = waiting[: len(waiting) - outgoing.get("reviewed", 0)]
        reviewers = waiting[-1:] if "reviewed" in outgoing else waiting
        try:
            await batch.review(turn, open_calls.concerned(turn, reviewers), outgoing["from_model"])
            if len(reviewers) < len(waiting):
                further = {"reviewed": outgoing["reviewed"] + 1}
                turn.write({"archetypes_outgoing": turn.state["archetypes_outgoing"] | further})
                return turn.finish("review")
        except Jump as jump:
            if jump.target != "tools" or not self._runs_calls(turn, next_node):
                return self._follow(turn, jump)
        message = batch.last_ai_message(turn.messages)
        if self._runs_calls(turn, next_node) and not (message and message.tool_calls):
            return self._follow(turn, Jump("end", "middleware that removed the tool calls"))
        if next_node == "finish" and waiting_calls(turn.messages):
            return self._follow(turn, Jump("tools", "middleware that added a tool call"))
        return self._go(turn, next_node)

    async def act(self, sent: Mapping[str, Any], turn: Turn) -> Commands:
        """Runs one call. `sent` is what `batch.next_wave` gave this task."""
        if "until" not in sent:
            sent = migrations.tool_task(sent, waiting_calls(turn.messages))
        call, until, calls = sent["call"], sent["until"], batch.Batch.of(turn)
        is_for_user = turn.node in self.may_return_direct or not turn.setup.players
        is_for_user = is_for_user and calls.is_direct
        commands = await ToolRun(turn, call, is_for_user, turn.node in self.keeps_data).run()
        written = (message for each in commands for message in handoffs.messages_of(each))
        if any(getattr(message, "tool_call_id", None) != call["id"] for message in written):
            turn.invocation.batch = None  # it may have answered other calls, or removed them
        if len(calls.call_ids) > 1 or turn.state.get("archetypes_open"):
            commands = handoffs.put_off(turn, commands)
        if until is None:
            return turn.finish() + commands
        next_tasks = batch.next_wave(turn.node, calls.after(until), turn.setup, turn.tools)
        return turn.finish(next_tasks or self.after_tools[turn.node]) + commands

    async def format(self, turn: Turn) -> Commands:
        answer = turn.messages[-1].text
        try:
            await _in_time(turn, endings.put_in_format, turn)
            await review_replies(turn)
        except Stop as stop:
            endings.stop(turn, f"the answer is not in the format asked for: {stop}", answer)
        except Jump as jump:
            turn.write({"status": "stopped", "reason": f"ended by {jump.middleware}"})
        return turn.finish("finish")

    async def finish(self, turn: Turn) -> Commands:
        open_calls.close(turn)
        try:
            await outputs.finish(turn)
        except Jump as jump:
            if jump.target == "model" and _may_start_over(turn):
                return self._follow(turn, jump)
        return turn.finish(END)

    async def _ends_with_results(self, turn: Turn) -> bool:
        """What comes between a batch of calls and the node that reads its results."""
        outgoing: Outgoing | None = turn.state.get("archetypes_outgoing")
        if not outgoing or self.after_tools.get(outgoing["next_node"]) != turn.node:
            return False
        results = batch.latest_results(turn)
        if outgoing["next_node"] in self.may_return_direct and endings.is_direct(turn, results):
            open_calls.close(turn, keeps_inner=True)
            return True
        if any(result["problem"] == "over limit" for result in results):
            raise turn.budget.reached("tool_calls")
        if not turn.state.get("archetypes_open"):
            await screen_results(turn, results)
            return False
        thread = open_calls.without_inner(turn)
        open_calls.trace(turn, results)
        await screen_results(turn, results, for_code=True)
        turn.keep_only(thread)
        return False

    def _runs_calls(self, turn: Turn, node: str) -> bool:
        return node in self.after_tools or (
            node != "finish" and bool(turn.state.get("archetypes_open"))
        )

    def _check_way_on(self, turn: Turn, next_node: str) -> None:
        has_calls = turn.outgoing and turn.outgoing.tool_calls and not turn.state["status"]
        if has_calls and not self._runs_calls(turn, next_node):
            raise InputError(f"{turn.node} asked for calls, so it must go to a node that runs them")
        if next_node == "finish" and not turn.state["status"]:
            raise InputError(f"{turn.node} went to finish with no answer; return run.end(text)")

    def _go(self, turn: Turn, next_node: str) -> Commands:
        if next_node in self.after_tools:
            return turn.finish(batch.dispatch(turn, next_node) or self.after_tools[next_node])
        unformatted = turn.setup.response_format and turn.state.get("structured_response") is None
        if next_node == "finish" and unformatted and turn.state["status"] == "answered":
            return turn.finish("format")
        return turn.finish(next_node)

    def _follow(self, turn: Turn, jump: Jump) -> Commands:
        if jump.target == "model" and (turn.node == "begin" or _may_start_over(turn)):
            open_calls.close(turn)
            turn.write({"status": None, "reason": None, "archetypes_outgoing": None})
            _keep(turn, _first_notes(turn))
            return turn.finish(self.entry)
        if jump.target == "tools" and (calls := waiting_calls(turn.messages)):
            # Only a loop that returns to its start can make sense of a call that it did not plan.
            loops = [name for name, then in self.after_tools.items() if then == self.entry]
            if not loops:
                raise InputError(f"{jump.middleware} adds tool calls, which only react can follow")
            turn.write({"status": None})
            _send(turn, loops[0], calls, from_model=False)
            return self._go(turn, loops[0])
        if turn.state["status"] is None:
            turn.write({"status": "stopped", "reason": f"ended by {jump.middleware}"})
        return turn.finish("finish")


def _send(turn: Turn, next_node: str, calls: list[Any], from_model: bool) -> None:
    ids = [call["id"] or "" for call in calls]
    outgoing = Outgoing(
        next_node=next_node, call_ids=ids, from_model=from_model, asked=[], reviewed=0
    )
    turn.write({"archetypes_outgoing": outgoing})
    if turn.marks and ids:
        turn.write({"archetypes_anchor": turn.checkpoint})


def _first_notes(turn: Turn) -> Scratch:
    """What the last notes pass on, if this archetype wrote them and the thread was not cleared."""
    if turn.state.get("archetypes_agent") == turn.setup.archetype and len(turn.messages) > 1:
        with suppress(ValidationError):  # its author may have changed their fields since
            return turn.setup.scratch.model_validate(migrations.last_notes(turn)).next_turn()
    return turn.setup.scratch()


def _keep(turn: Turn, scratch: Scratch) -> None:
    # A reply may hold bytes, such as Bedrock's encrypted reasoning, which JSON would spoil.
    replies = {name: m.model_dump() for name, m in scratch if isinstance(m, BaseMessage)}
    turn.keep_scratch(scratch.model_dump(mode="json", exclude=set(replies)) | replies)


def _may_start_over(turn: Turn) -> bool:
    """Only while each round spends a model call, so that the limits end the loop."""
    return bool(turn.setup.players) and turn.state["status"] != "stopped"


async def _in_time(turn: Turn, body: Callable[..., Work[Any]], *arguments: Any) -> Any:
    turn.check_wanted()
    if (seconds := turn.budget.seconds_left) <= 0:
        raise turn.budget.reached("seconds")
    try:
        with inside(Scope(turn, turn.node)):
            return await within(seconds, body(*arguments), turn.is_async)
    except OutOfTime:
        with turn.budget.lock:
            turn.abandoned = True
            turn.record_writes_under_way()
        if turn.state["usage"]["model_calls"]:
            turn.spend(tokens_of(None))
        raise turn.budget.reached("seconds") from None
