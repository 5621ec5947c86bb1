"""An actor's calls that the archetype carries out itself, by making calls of its own.

Those inner calls are in the thread only while they are approved and run. Then just the trace has
them, so that no model is shown their results, whichever agent takes the next turn.
"""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ToolCallLimitMiddleware
from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from archetypes._engine.tool.batch import last_ai_message
from archetypes._engine.turn.turn import Turn
from archetypes._engine.turn.writes import in_words, writes_in
from archetypes._types.results import error_message, make_safe
from archetypes._types.steps import Step, new_step


def reply_of(turn: Turn) -> AIMessage | None:
    """The reply whose calls are open."""
    if not (wanted := turn.state.get("archetypes_open")):
        return None
    return next((m for m in reversed(turn.messages) if m.type == "ai" and m.id == wanted), None)


def waiting(turn: Turn) -> list[ToolCall]:
    reply = reply_of(turn)
    return _unanswered(reply, turn.messages) if reply else []


def concerned(turn: Turn, reviewers: Sequence[Any]) -> Sequence[Any]:
    """A limit on all tool calls counts the inner ones, and so not the open ones too."""
    if reply_of(turn) is not last_ai_message(turn.messages):
        return reviewers
    return [m for m in reviewers if not isinstance(m, ToolCallLimitMiddleware) or m.tool_name]


def answer(turn: Turn, call: ToolCall, text: str, failed: bool) -> None:
    result = ToolMessage(text, tool_call_id=call["id"], name=call["name"])
    result.status = "error" if failed else "success"
    make_safe(result, None)
    turn.add_message(result)
    turn.record(new_step(turn.node, "note", result=result.text))
    if not waiting(turn):
        turn.write({"archetypes_open": ""})


def without_inner(turn: Turn) -> list[AnyMessage]:
    if not (reply := reply_of(turn)):
        return turn.messages
    start, own = _after(reply, turn.messages), {call["id"] for call in reply.tool_calls}

    def is_inner(m: AnyMessage) -> bool:
        return (
            m.tool_call_id not in own if m.type == "tool" else m.type == "ai" and bool(m.tool_calls)
        )

    return [*turn.messages[:start], *(m for m in turn.messages[start:] if not is_inner(m))]


def trace(turn: Turn, results: Sequence[Step]) -> None:
    """Keeps what only the thread knew: results given by hand, and which writes went together."""
    for step in results:
        if step["call"] and not step["node"]:
            turn.record(step)
    if writes := [each.call["id"] for each in writes_in(results, ())]:
        every, reply = turn.state.get("archetypes_batches", {}), turn.state["archetypes_open"]
        turn.write(
            {"archetypes_batches": every | {reply: [*every.get(reply, ()), " ".join(writes)]}}
        )


def close(turn: Turn, keeps_inner: bool = False) -> None:
    """For a turn that ends, or is given up, with calls still open."""
    if reply_of(turn):
        thread = cut_short(turn, turn.messages if keeps_inner else without_inner(turn))
        if thread != turn.messages:
            turn.write({"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *thread]})
    if turn.state.get("archetypes_open"):
        turn.write({"archetypes_open": ""})


def cut_short(turn: Turn, thread: Sequence[AnyMessage]) -> list[AnyMessage]:
    """With a result for each open call, since a server refuses a thread that lacks one."""
    reply = reply_of(turn)
    if not reply or not (start := _after(reply, thread)):
        return list(thread)
    made = in_words(writes_in(turn.state["steps"], ())) or "none"
    text = f"The turn ended before this did. Its changes, apart from any under way: {made}."
    results = [error_message(call, text) for call in _unanswered(reply, thread)]
    return [*thread[:start], *results, *thread[start:]]


def _after(reply: AIMessage, thread: Sequence[AnyMessage]) -> int:
    return next((n + 1 for n in reversed(range(len(thread))) if thread[n].id == reply.id), 0)


def _unanswered(reply: AIMessage, thread: Sequence[AnyMessage]) -> list[ToolCall]:
    answered = {m.tool_call_id for m in thread[_after(reply, thread) :] if m.type == "tool"}
    return [call for call in reply.tool_calls if call["id"] not in answered]
