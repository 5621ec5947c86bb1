"""Where Claude's prompt cache is marked, for a role whose last message is sent only once."""

from typing import Any

from langchain_core.messages import AnyMessage

from archetypes._engine.model.history import joined, turn_start


def with_breakpoints(messages: list[AnyMessage], control: dict[str, Any]) -> list[AnyMessage]:
    """Marks the user's question and the end of the thread.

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
