"""The calls of one AI message: which of them may run, and in what order."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Send

from archetypes._engine.agent.setup import Setup
from archetypes._engine.turn.middleware import run_hooks
from archetypes._engine.turn.turn import Turn
from archetypes._engine.turn.writes import Repeats, Write
from archetypes._types.results import error_message, result_step, waiting_calls
from archetypes._types.steps import Problem, Step, new_step
from archetypes._types.tools import effect_of, marks_of

WIDEST_WAVE = 256  # LangGraph's own work on a step grows with the square of its tasks
ARE_NEW = "archetypes_are_new"  # marks a message whose calls the archetype has checked for repeats
Refusal = tuple[Problem, str]  # and what the model is told


_REJECTED: Refusal = (
    "rejected",
    "Not run: the user has already rejected this call. Do not propose it again.",
)
_OVER_LIMIT: Refusal = "over limit", "Not run: the limit on tool calls was reached."


def last_ai_message(thread: Sequence[AnyMessage]) -> AIMessage | None:
    return next((m for m in reversed(thread) if m.type == "ai"), None)


class Batch:
    """The calls that wait, read from the thread once a run: there may be thousands of tasks."""

    def __init__(self, turn: Turn) -> None:
        self.call_ids = turn.state["archetypes_outgoing"]["call_ids"]
        self._calls = waiting_calls(turn.messages)
        self._places = {call["id"]: place for place, call in enumerate(self._calls)}
        every = message.tool_calls if (message := last_ai_message(turn.messages)) else []
        tools = (turn.tools.get(call["name"]) for call in every)
        # Whether the results will go to the user, and not to a model.
        self.is_direct = all(tool and tool.return_direct for tool in tools)

    @classmethod
    def of(cls, turn: Turn) -> "Batch":
        known = turn.invocation.batch
        if not known or known.call_ids is not turn.state["archetypes_outgoing"]["call_ids"]:
            known = turn.invocation.batch = cls(turn)
        return known

    def after(self, call_id: str) -> list[ToolCall]:
        """As many as a wave may hold."""
        first = self._places.get(call_id, -1) + 1
        return self._calls[first : first + WIDEST_WAVE]


def rejected_calls(steps: Sequence[Step]) -> list[tuple[str, dict[str, Any]]]:
    calls = (step["call"] for step in steps if step["problem"] == "rejected")
    return [(call["name"], call["args"]) for call in calls if call]


def _refusals(turn: Turn, calls: Sequence[ToolCall]) -> dict[str | None, Refusal]:
    refusals: dict[str | None, Refusal] = {}
    changes = [call for call in calls if effect_of(turn.tools.get(call["name"])) != "read"]
    are_new = (asker := last_ai_message(turn.messages)) and ARE_NEW in asker.response_metadata
    if changes and not are_new:
        repeats = turn.repeats(changes)
        for call in changes:
            if earlier := repeats.of(call):
                refusals[call["id"]] = _as_a_repeat(call, earlier, repeats)
            else:
                repeats.admit(call)
    rejected = [] if are_new else rejected_calls(turn.state["steps"])  # a read may be, too
    refusals |= {c["id"]: _REJECTED for c in calls if (c["name"], c["args"]) in rejected}
    allowed = [call["id"] for call in calls if call["id"] not in refusals]
    room = max(0, turn.budget.left("tool_calls"))
    # Half of a set of changes is worse than none.
    is_cut_midway = len(allowed) > room and any(call["id"] not in refusals for call in changes)
    return refusals | dict.fromkeys(allowed[0 if is_cut_midway else room :], _OVER_LIMIT)


def _as_a_repeat(call: ToolCall, earlier: Write, repeats: Repeats) -> Refusal:
    if earlier.step["problem"] == "rejected":
        return _REJECTED
    if repeats.may_insist(call):
        why = "Not run: this same call has already run. If it must run once more, ask again."
    else:
        why = "Not run: this same change was already made or attempted, and is not repeated."
    if earlier.by != "this agent":
        why += f" Another agent made it, and its result was: {earlier.step['result']}"
    return "repeated", why


async def review(turn: Turn, reviewers: Sequence[Any], from_model: bool) -> None:
    """Runs `after_model`, where approval lives. Nobody is asked about a call that cannot run."""
    message, calls = last_ai_message(turn.messages), waiting_calls(turn.messages)
    refusals = _refusals(turn, calls)
    shown = [call for call in calls if call["id"] not in refusals]
    order = {call["id"]: n for n, call in enumerate(message.tool_calls if message else ())}
    shown_ids = {call["id"] for call in shown}
    hidden = [call for call in message.tool_calls if call["id"] not in shown_ids] if message else []
    if message and hidden:
        turn.write({"messages": [message.model_copy(update={"tool_calls": shown})]})
    try:
        await run_hooks(turn, "after_model", from_model=from_model, only=reviewers)
        for middleware in reviewers:
            _note_who_was_asked(turn, middleware)
    finally:
        thread = turn.messages
        reviewed: Any = next((m for m in reversed(thread) if message and m.id == message.id), None)
        if reviewed and hidden:
            every = sorted(
                reviewed.tool_calls + hidden, key=lambda c: order.get(c["id"], len(order))
            )
            turn.write({"messages": [reviewed.model_copy(update={"tool_calls": every})]})
        by_id = {call["id"]: call for call in calls}
        for result in thread[-len(calls) - 1 :]:
            if result.type == "tool" and result.tool_call_id in by_id:
                turn.record(step_of(turn, turn.node, by_id[result.tool_call_id], result))


def _note_who_was_asked(turn: Turn, middleware: Any) -> None:
    if turn.approves and isinstance(middleware, HumanInTheLoopMiddleware):
        outgoing, calls = turn.state["archetypes_outgoing"], waiting_calls(turn.messages)
        asked = [call["id"] for call in calls if call["name"] in middleware.interrupt_on]
        turn.write({"archetypes_outgoing": outgoing | {"asked": outgoing["asked"] + asked}})


def dispatch(turn: Turn, node: str) -> list[Send]:
    """Refuses what may not run, and starts the first wave of the rest."""
    calls = waiting_calls(turn.messages)
    refusals = _refusals(turn, calls)
    for call in calls:
        if refusal := refusals.get(call["id"]):
            refuse(turn, node, call, *refusal)
    allowed = [call for call in calls if call["id"] not in refusals]
    return next_wave(node, allowed, turn.setup, turn.tools)


def refuse(turn: Turn, node: str, call: ToolCall, problem: Problem, why: str) -> None:
    turn.add_message(result := error_message(call, why))
    turn.record(step_of(turn, node, call, result, problem))


def next_wave(
    node: str, calls: Sequence[ToolCall], setup: Setup, tools: Mapping[str, BaseTool]
) -> list[Send]:
    """Neighbouring reads run together. A write runs alone, and is saved before the next wave.

    Each call is a task. The first is told where the wave ends, and decides what comes next.
    """

    def may_share(call: ToolCall) -> bool:
        needs_latest_state = setup.schemas.has_users_keys and (
            setup.tool_runner.may_update_from_state(call["name"])
        )
        return effect_of(tools.get(call["name"])) == "read" and not needs_latest_state

    wave = list(takewhile(may_share, calls[:WIDEST_WAVE])) or calls[:1]
    return [
        Send(node, {"call": call, "until": None if place else wave[-1]["id"]})
        for place, call in enumerate(wave)
    ]


def latest_results(turn: Turn) -> list[Step]:
    """What came of the calls that were last asked for, in their order."""
    ids = (turn.state.get("archetypes_outgoing") or {}).get("call_ids", [])
    found: dict[str, Step] = {}
    wanted = set(ids)
    for step in reversed(turn.state["steps"]):
        if len(found) == len(wanted):
            break
        if (call := step["call"]) and call["id"] in wanted and not step["parent"]:
            found.setdefault(call["id"], step)
    return [found.get(call_id) or _given_result(turn, call_id) for call_id in ids]


def _given_result(turn: Turn, call_id: str) -> Step:
    """One that `update_state` put in the thread, and that so has no step."""
    asked = (call for m in reversed(turn.messages) for call in getattr(m, "tool_calls", ()))
    call = next((call for call in asked if call["id"] == call_id), None)
    for message in reversed(turn.messages):
        if call and message.type == "tool" and message.tool_call_id == call_id:
            return step_of(turn, "", call, message)
    return new_step("", "tool", result="The call gave no result.", problem="failed")


def step_of(
    turn: Turn, node: str, call: ToolCall, result: ToolMessage, problem: Problem | None = None
) -> Step:
    return result_step(node, call, result, marks_of(turn.tools.get(call["name"])), problem)
