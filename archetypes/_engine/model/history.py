"""The thread as a model is shown it: always valid, and in plain text where that is needed."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from archetypes._types.json_text import to_json
from archetypes._types.results import media_in
from archetypes._types.steps import thought_of

GO_ON = "(Go on.)"
NO_RESULT = "No result was recorded: this call was interrupted, and may or may not have run."
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
CallStyle = Callable[[AIMessage], str]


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


def turn_start(messages: Sequence[AnyMessage]) -> int:
    return next((n for n in reversed(range(len(messages))) if messages[n].type == "human"), 0)


def this_turn(messages: Sequence[AnyMessage]) -> Sequence[AnyMessage]:
    return messages[turn_start(messages) :]


def with_only(messages: Sequence[AnyMessage], call_ids: Collection[str]) -> list[AnyMessage]:
    """Leaves out this turn's other calls. Earlier turns' stay: "delete it" needs their ids."""
    kept, wanted = list(messages[: turn_start(messages)]), set(call_ids)
    for message in this_turn(messages):
        if message.type == "ai" and message.tool_calls:
            calls = [call for call in message.tool_calls if call["id"] in wanted]
            kept += [AIMessage("", tool_calls=calls, id=message.id)] if calls else []
        elif message.type != "tool" or message.tool_call_id in wanted:
            kept.append(message)
    return kept


def with_media_from_user(messages: Iterable[AnyMessage]) -> list[AnyMessage]:
    """The images and files of each batch of results move to a user's message after it."""
    moved: list[AnyMessage] = []
    for is_result, batch in groupby(messages, lambda message: message.type == "tool"):
        blocks: list[Any] = []
        for message in batch:
            if is_result and (media := media_in(message)):
                blocks += joined(f"From the result of {message.name or 'that call'}:", media)
                message = message.model_copy(update={"content": message.text or "It follows."})
            moved.append(message)
        moved += [HumanMessage(blocks)] if blocks else []
    return moved


def bare(messages: Iterable[AnyMessage]) -> list[AnyMessage]:
    """Replies as their words and calls alone.

    Signed thinking and a provider's own blocks are valid only under the system prompt and tools
    that they were made with.
    """
    return [
        AIMessage(m.text, tool_calls=m.tool_calls, id=m.id, name=m.name) if m.type == "ai" else m
        for m in messages
        if m.type != "ai" or m.text or m.tool_calls
    ]


def has_thinking(message: AnyMessage) -> bool:
    return message.type == "ai" and any(b.get("type") in _THINKING for b in media_in(message))


def opened(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Many servers want the user to speak first, though a thread may open with a greeting."""
    first = next((n for n, message in enumerate(messages) if message.type != "system"), None)
    if first is None or messages[first].type != "ai":
        return messages
    return [*messages[:first], HumanMessage("(The conversation begins.)"), *messages[first:]]


def alternating(messages: list[AnyMessage]) -> list[AnyMessage]:
    """User and assistant in turn, with calls and results kept as such."""
    turns: list[AnyMessage] = []
    for message in opened(messages):
        if message.type == "system" and turns and turns[-1].type != "system":
            message = HumanMessage(message.content)
        pair = (turns[-1].type if turns else "", message.type)
        if pair == ("human", "human"):
            message = HumanMessage(joined(turns.pop().content, message.content))
        elif pair == ("tool", "human"):
            turns.append(AIMessage("(The results are in.)"))
        elif pair == ("ai", "ai"):
            turns.append(HumanMessage(GO_ON))
        turns.append(message)
    return turns


def as_actions(message: AIMessage) -> str:
    lines = [f"Thought: {thought}"] if (thought := thought_of(message)) else []
    lines += [f"Action: {call['name']} {to_json(call['args'])}" for call in message.tool_calls]
    return "\n".join(lines)


def as_calls(message: AIMessage) -> str:
    """With no line for a thought, which a model would take as a request for its reasoning."""
    calls = (f"Action: {call['name']} {to_json(call['args'])}" for call in message.tool_calls)
    return "\n".join([message.text, *calls]).strip()


def as_tags(message: AIMessage) -> str:
    calls = (to_json({"name": c["name"], "arguments": c["args"]}) for c in message.tool_calls)
    return "\n".join([message.text, *(f"<tool_call>{call}</tool_call>" for call in calls)]).strip()


def plain(messages: Iterable[AnyMessage], style: CallStyle) -> list[AnyMessage]:
    """User and assistant turns that alternate. Every chat template can show these."""
    turns: list[AnyMessage] = []
    for message in messages:
        turn: AnyMessage
        if message.type == "ai":
            turn = AIMessage(style(message) if message.tool_calls else message.text)
        elif message.type == "tool":
            text, media = f"Observation: {message.text}", media_in(message)
            turn = HumanMessage(joined(text, media) if media else text)
        else:
            turn = HumanMessage(message.content)
        if turns and turns[-1].type == turn.type:
            turns[-1].content = joined(turns[-1].content, turn.content)
        else:
            turns.append(turn)
    return opened(turns)


def joined(first: Any, second: Any) -> Any:
    """Two message contents as one. Either may be a list of blocks, such as an image."""
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [
        {"type": "text", "text": block} if isinstance(block, str) else block
        for content in (first, second)
        for block in ([content] if isinstance(content, str) else content)
    ]
