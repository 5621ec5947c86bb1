"""The calls of one AI message: which of them may run, and in what order."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.types import Send

from archetypes._engine.middleware import run_hooks
from archetypes._engine.thread.turn import Turn
from archetypes._engine.tool.call import result_message, result_step
from archetypes._engine.tool.repeats import Writes
from archetypes.kit.steps import Problem, Step
from archetypes.kit.tools import effect_of

_WHY_NOT: dict[Problem, str] = {
    "rejected": "Not run: the user has already rejected this call. Do not propose it again.",
    "repeated": "Not run: this same change was already made or attempted, and is not repeated.",
    "over limit": "Not run: the limit on tool calls was reached.",
}


def last_ai_message(thread: Sequence[AnyMessage]) -> AIMessage | None:
    return next((m for m in reversed(thread) if m.type == "ai"), None)


def waiting_calls(thread: Sequence[AnyMessage]) -> list[ToolCall]:
    """The last AI message's calls that have no result yet."""
    answered = set()
    for message in reversed(thread):
        if message.type == "ai":
            return [call for call in message.tool_calls if call["id"] not in answered]
        if message.type == "tool":
            answered.add(message.tool_call_id)
    return []


def rejected_calls(steps: Sequence[Step]) -> list[tuple[str, dict[str, Any]]]:
    calls = (step["call"] for step in steps if step["problem"] == "rejected")
    return [(call["name"], call["args"]) for call in calls if call]


def _refusals(turn: Turn, calls: Sequence[ToolCall]) -> dict[str | None, Problem]:
    tools, steps, refusals = turn.setup.tools, turn.state["steps"], dict[str | None, Problem]()
    rejected, writes = rejected_calls(steps), None
    if any(effect_of(tools.get(call["name"])) != "read" for call in calls):
        writes = Writes(tools, turn.messages, steps)
    room = turn.setup.limits.tool_calls - turn.state["usage"]["tool_calls"]
    for call in calls:
        if (call["name"], call["args"]) in rejected:
            refusals[call["id"]] = "rejected"
        elif writes and not writes.admit(call):
            refusals[call["id"]] = "repeated"
        elif room <= 0:
            refusals[call["id"]] = "over limit"
        else:
            room -= 1
    return refusals


async def review(turn: Turn, from_model: bool) -> None:
    """Runs `after_model`, where approval lives. Nobody is asked about a call that cannot run."""
    message, calls = last_ai_message(turn.messages), waiting_calls(turn.messages)
    refusals = _refusals(turn, calls)
    hidden = [call for call in calls if call["id"] in refusals]
    if message and hidden:
        shown = [call for call in message.tool_calls if call["id"] not in refusals]
        turn.write({"messages": [message.model_copy(update={"tool_calls": shown})]})
    try:
        await run_hooks(turn, "after_model", from_model=from_model)
    finally:
        thread = turn.state["messages"]
        reviewed = next((m for m in reversed(thread) if message and m.id == message.id), None)
        if reviewed and hidden:
            restored = reviewed.model_copy(update={"tool_calls": reviewed.tool_calls + hidden})
            turn.write({"messages": [restored]})
        by_id = {call["id"]: call for call in calls}
        for result in thread[-len(calls) - 1 :]:
            if result.type == "tool" and result.tool_call_id in by_id:
                turn.record(result_step(turn.node, by_id[result.tool_call_id], result))


def dispatch(turn: Turn, node: str) -> list[Send]:
    """Refuses what may not run, and starts the first wave of the rest."""
    calls = waiting_calls(turn.messages)
    refusals = _refusals(turn, calls)
    for call in calls:
        if problem := refusals.get(call["id"]):
            result = result_message(call, _WHY_NOT[problem])
            turn.add_message(result)
            turn.record(result_step(node, call, result, problem))
    allowed = [call for call in calls if call["id"] not in refusals]
    return start_wave(node, in_waves(allowed, turn.setup.tools))


def in_waves(calls: Sequence[ToolCall], tools: Mapping[str, BaseTool]) -> list[list[ToolCall]]:
    """Neighbouring reads run together. A write runs alone, and is saved before the next wave."""
    waves: list[list[ToolCall]] = []
    after_read = False
    for call in calls:
        reads = effect_of(tools.get(call["name"])) == "read"
        if reads and after_read:
            waves[-1].append(call)
        else:
            waves.append([call])
        after_read = reads
    return waves


def start_wave(node: str, waves: list[list[ToolCall]]) -> list[Send]:
    """One task for each call. The first carries the later waves, and decides what comes next."""
    if not waves:
        return []
    first, *others = waves[0]
    return [
        Send(node, {"call": first, "later": waves[1:]}),
        *(Send(node, {"call": call, "later": None}) for call in others),
    ]
