"""Runs another agent inside a turn, and takes over its messages, trace, usage and ending."""

from typing import Any

from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable

from archetypes._engine.thread.state import no_usage
from archetypes._engine.thread.turn import Turn


async def hand_over(turn: Turn, agent: Runnable[Any, Any]) -> None:
    given = {key: value for key, value in turn.state.items() if key in turn.setup.inputs}
    known = {message.id for message in given["messages"]}
    out = await agent.ainvoke(given) if turn.is_async else agent.invoke(given)
    added = [message for message in out["messages"] if message.id not in known]
    turn.write({"messages": added})
    if "usage" in out:
        # Not `record`: the other agent has streamed these steps already.
        turn.state["steps"] = [*turn.state["steps"], *out["steps"]]
        turn.spend(out["usage"])
    else:
        _infer_result(turn, added)
    taken = ("status", "reason", "structured_response")
    turn.write({key: out[key] for key in taken if key in out})


def _infer_result(turn: Turn, added: list[AnyMessage]) -> None:
    """An agent that is no archetype reports only its messages."""
    for message in added:
        if message.type == "ai":
            turn.spend(no_usage() | {"model_calls": 1})
            turn.spend_tokens(message.usage_metadata)
        elif message.type == "tool":
            turn.spend(no_usage() | {"tool_calls": 1})
    if added and added[-1].text.strip():
        turn.write({"status": "answered"})
    else:
        turn.write({"status": "stopped", "reason": "the other agent gave no answer"})
