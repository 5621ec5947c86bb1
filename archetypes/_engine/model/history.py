"""The part of a thread that a role is shown, always valid."""

from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from archetypes._types.steps import new_call_id
from archetypes.models.wire.history import turn_start

NO_RESULT = "No result was recorded: this call was interrupted, and may or may not have run."


def paired(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Each call followed by its result, and no result without a call, as strict servers demand."""
    valid: list[AnyMessage] = []
    waiting: dict[str | None, str] = {}

    def close_waiting() -> None:
        valid.extend(
            ToolMessage(NO_RESULT, tool_call_id=call_id, name=name, status="error")
            for call_id, name in waiting.items()
        )
        waiting.clear()

    held_back: list[AnyMessage] = []
    for message in messages:
        if message.type == "tool":
            if waiting.pop(message.tool_call_id, None) is not None:
                valid.append(message)
        elif message.type == "ai":
            if waiting or held_back:
                close_waiting()
                valid += held_back
                held_back = []
            if message.invalid_tool_calls:
                message = message.model_copy(update={"invalid_tool_calls": []})
            for call in message.tool_calls:
                waiting[call["id"]] = call["name"]
            if waiting or message.content:
                valid.append(message)
        else:
            (held_back if waiting or held_back else valid).append(message)
    close_waiting()
    return valid + held_back


def this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    return messages[turn_start(messages) :]


def with_only(messages: Sequence[AnyMessage], call_ids: Collection[str]) -> list[AnyMessage]:
    """Leaves out this turn's other calls. Earlier turns' stay: "delete it" needs their ids."""
    start = turn_start(messages)
    return [*messages[:start], *_only(messages[start:], set(call_ids))]


def without(messages: Sequence[AnyMessage], call_ids: Collection[str]) -> list[AnyMessage]:
    every = {message.tool_call_id for message in messages if message.type == "tool"}
    return _only(messages, every - set(call_ids))


def with_excerpt(
    messages: Sequence[AnyMessage], call_ids: Collection[str], tool: str, text: str
) -> list[AnyMessage]:
    """As a result, so that middleware and the model treat it as they would the whole."""
    call = ToolCall(name=tool, args={}, id=new_call_id())
    result = ToolMessage(text, tool_call_id=call["id"], name=tool)
    return [*_only(messages, set(call_ids)), AIMessage("", tool_calls=[call]), result]


def _only(messages: Sequence[AnyMessage], wanted: set[str]) -> list[AnyMessage]:
    kept: list[AnyMessage] = []
    for message in messages:
        if message.type == "ai" and message.tool_calls:
            calls = [call for call in message.tool_calls if call["id"] in wanted]
            kept += [AIMessage("", tool_calls=calls, id=message.id)] if calls else []
        elif message.type != "tool" or message.tool_call_id in wanted:
            kept.append(message)
    return kept
