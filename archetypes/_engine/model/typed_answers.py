"""An actor's reply in the `response_format`, which a later node may be the one to send."""

from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from archetypes._engine.agent.response_format import read_native_output
from archetypes._engine.turn.turn import Turn


def keep(turn: Turn, reply: AIMessage) -> None:
    """A format that middleware chose for one request is known only to the node that made it."""
    if turn.response_format is not turn.setup.response_format:
        value, receipt = read_native_output(turn.response_format, reply)
        if value is not None:
            turn.write({"archetypes_typed": [reply.id, value, receipt and str(receipt.text)]})


def read(turn: Turn, reply: AIMessage) -> tuple[Any, ToolMessage | None]:
    """The value, and the result that answers the call which gave it."""
    if (kept := turn.state.get("archetypes_typed")) and kept[0] == reply.id:
        _, value, text = kept
        call = reply.tool_calls[0] if text else None
        return value, call and ToolMessage(text, tool_call_id=call["id"], name=call["name"])
    return read_native_output(turn.response_format, reply)
