"""The thread as a model is shown it: always valid, and in plain text where that is needed."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

NO_RESULT = "No result was recorded: this call was interrupted, and may or may not have run."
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


def without_work(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Leaves out this turn's calls and results. Earlier ones stay: "delete it" needs their ids."""
    start = max((i for i, m in enumerate(messages) if m.type == "human"), default=0)
    said = (m for m in messages[start:] if m.type != "tool" and not getattr(m, "tool_calls", ()))
    return [*messages[:start], *said]


def thought_of(message: AIMessage) -> str:
    return message.response_metadata.get("thought") or message.text


def as_actions(message: AIMessage) -> str:
    lines = [f"Thought: {thought}"] if (thought := thought_of(message)) else []
    lines += [f"Action: {call['name']} {to_json(call['args'])}" for call in message.tool_calls]
    return "\n".join(lines)


def as_tags(message: AIMessage) -> str:
    calls = (to_json({"name": c["name"], "arguments": c["args"]}) for c in message.tool_calls)
    return "\n".join([message.text, *(f"<tool_call>{call}</tool_call>" for call in calls)]).strip()


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def plain(messages: Iterable[AnyMessage], style: CallStyle) -> list[AnyMessage]:
    """User and assistant turns that alternate. Every chat template can show these."""
    turns: list[AnyMessage] = []
    for message in messages:
        turn: AnyMessage
        if message.type == "ai":
            turn = AIMessage(style(message) if message.tool_calls else message.text)
        elif message.type == "tool":
            turn = HumanMessage(f"Observation: {message.text}")
        else:
            turn = HumanMessage(message.content)
        if turns and turns[-1].type == turn.type:
            turns[-1].content = joined(turns[-1].content, turn.content)
        else:
            turns.append(turn)
    return turns


def joined(first: Any, second: Any) -> Any:
    """Two message contents as one. Either may be a list of blocks, such as an image."""
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [
        {"type": "text", "text": block} if isinstance(block, str) else block
        for content in (first, second)
        for block in ([content] if isinstance(content, str) else content)
    ]


def shortened(messages: Sequence[AnyMessage], chars: int) -> list[AnyMessage]:
    """Tool results, alone or quoted to a role, cut to `chars`. The newest keeps four times that."""
    cuttable = [i for i, message in enumerate(messages) if message.type in ("tool", "chat")]
    short = list(messages)
    for i in cuttable:
        text, keep = messages[i].text, chars * 4 if i == cuttable[-1] else chars
        if len(text) > keep:
            # The end stays too: in a role's message it holds the instruction.
            cut = f"{text[: keep // 2]}\n[shortened to fit the context]\n{text[-(keep // 2) :]}"
            short[i] = messages[i].model_copy(update={"content": cut})
    return short
