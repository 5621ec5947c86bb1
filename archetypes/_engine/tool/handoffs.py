"""A tool's `Command.PARENT` leaves the graph at once, so it waits for the other calls."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import AnyMessage
from langgraph.types import Command

from archetypes._engine.tool import open_calls
from archetypes._engine.turn.turn import Turn

Commands = list[Command[Any]]


def put_off(turn: Turn, commands: Commands) -> Commands:
    """Keeps the handoffs for later, and returns the other commands."""
    if handoffs := [each for each in commands if each.graph == Command.PARENT]:
        turn.write({"archetypes_handoffs": handoffs})
    return [each for each in commands if each.graph != Command.PARENT]


def with_every_result(handoffs: Commands, turn: Turn) -> Commands:
    """The first handoff, with a result for each call that it shows to the parent."""
    first = handoffs[0]
    if not (messages := messages_of(first)):
        return [first]
    every: list[Any] = [
        *turn.messages,
        *(message for each in handoffs for message in messages_of(each)),
    ]
    results = {m.tool_call_id: m for m in every if m.type == "tool"}
    for message in messages:
        results.pop(getattr(message, "tool_call_id", ""), None)
    asked = [call["id"] for m in messages if m.type == "ai" for call in m.tool_calls]
    missing = [results[call_id] for call_id in asked if call_id in results]
    # Results must follow their calls, ahead of any message for the next agent.
    at = 1 + max((i for i, m in enumerate(messages) if _is_work(m)), default=len(messages))
    update: Any = first.update
    messages = open_calls.cut_short(turn, [*messages[:at], *missing, *messages[at:]])
    return [replace(first, update=update | {"messages": messages})]


def _is_work(message: AnyMessage) -> bool:
    return message.type == "tool" or bool(getattr(message, "tool_calls", None))


def messages_of(command: Command[Any]) -> list[Any]:
    return command.update.get("messages", []) if isinstance(command.update, dict) else []
