"""The forms in which servers take a thread: native, alternating, or in plain text."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from archetypes._types.json_text import to_json
from archetypes._types.results import media_in
from archetypes._types.steps import thought_of

GO_ON = "(Go on.)"
CallStyle = Callable[[AIMessage], str]


def turn_start(messages: Sequence[AnyMessage]) -> int:
    return next((n for n in reversed(range(len(messages))) if messages[n].type == "human"), 0)


def native(messages: Iterable[AnyMessage], takes_images_in_results: bool) -> list[AnyMessage]:
    """If results cannot hold images and files, those of each batch follow it as the user's."""
    shown: list[AnyMessage] = []
    moved: list[Any] = []
    for message in messages:
        if message.type == "tool":
            if not takes_images_in_results and (media := media_in(message)):
                moved += joined(f"From the result of {message.name or 'that call'}:", media)
                message = message.model_copy(update={"content": message.text or "It follows."})
        elif moved:
            shown.append(HumanMessage(moved))
            moved = []
        shown.append(HumanMessage(message.content) if message.type == "chat" else message)
    return [*shown, HumanMessage(moved)] if moved else shown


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


def bare_until(messages: list[AnyMessage], last_id: str) -> list[AnyMessage]:
    end = next((n + 1 for n, m in enumerate(messages) if m.id == last_id), 0) if last_id else 0
    return [*bare(messages[:end]), *messages[end:]]


def with_breakpoints(messages: list[AnyMessage], control: dict[str, Any]) -> list[AnyMessage]:
    """Marks the user's question and the end of the thread for Claude's prompt cache.

    The middleware marks a request's last block, and only a prefix that ends at a mark is stored.
    A role's instruction is not in its next request, so that entry would never be read.
    """
    thread = [n for n, message in enumerate(messages) if message.type != "chat"]
    places = {turn_start(messages), thread[-1]} if thread else set()
    return [marked(m, control) if n in places else m for n, m in enumerate(messages)]


def marked(message: Any, control: dict[str, Any]) -> Any:
    if not message.text.strip() or getattr(message, "tool_calls", None):
        return message
    *blocks, last = joined(message.content, [])
    return message.model_copy(update={"content": [*blocks, {"cache_control": control} | last]})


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


def plain(
    messages: Iterable[AnyMessage], style: CallStyle, as_one: bool = False
) -> list[AnyMessage]:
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
    turns = opened(turns)
    return plain((HumanMessage(turn.content) for turn in turns), style) if as_one else turns


def joined(first: Any, second: Any) -> Any:
    """Two message contents as one. Either may be a list of blocks, such as an image."""
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [
        {"type": "text", "text": block} if isinstance(block, str) else block
        for content in (first, second)
        for block in ([content] if isinstance(content, str) else content)
    ]
