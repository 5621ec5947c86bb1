"""Runs another agent from a node. The scope counts what it spends, and records its steps."""

from collections.abc import Sequence
from typing import Any

from langchain_core.runnables import Runnable, ensure_config

from archetypes._engine import upstream
from archetypes._engine.scope import Scope, inside
from archetypes._engine.thread.turn import Turn


async def consult(
    turn: Turn, agent: Runnable[Any, Any], number: int, messages: Sequence[Any] | None
) -> dict[str, Any]:
    """`number` tells a node's agents apart, so that each resumes its own work."""
    inputs = turn.setup.schemas.input.__annotations__
    given = {key: value for key, value in turn.state.items() if key in inputs}
    if messages is not None:
        given["messages"] = list(messages)
    config = upstream.with_subgraph_number(ensure_config(), number)
    with inside(Scope(turn, turn.node)):
        return await agent.ainvoke(given, config) if turn.is_async else agent.invoke(given, config)


def adopt(turn: Turn, out: dict[str, Any]) -> None:
    """Makes an inner agent's new messages and its ending the turn's own."""
    known = {message.id for message in turn.messages}
    added = [message for message in out["messages"] if message.id not in known]
    turn.write({"messages": added})
    if out.get("status") not in ("answered", "unanswered", "stopped"):  # it is no archetype
        has_answer = added and added[-1].text.strip()
        stopped = {"status": "stopped", "reason": "the other agent gave no answer"}
        out = out | ({"status": "answered", "reason": None} if has_answer else stopped)
    taken = ("status", "reason", "structured_response", *turn.setup.blank_outputs)
    turn.write({key: out[key] for key in taken if key in out})
