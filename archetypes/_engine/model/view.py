"""What a role is shown of the thread, before middleware and after it."""

from collections.abc import Sequence

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, ChatMessage

from archetypes._engine.model import history
from archetypes._engine.model.folding import folded
from archetypes._engine.model.request import Prompt
from archetypes._engine.turn.turn import Turn
from archetypes._types.results import for_a_model


def aside(text: str) -> ChatMessage:
    """Not a HumanMessage, so middleware that looks for the user's last words still finds them."""
    return ChatMessage(content=text, role="user")


def thread_for(turn: Turn, role: str, prompt: Prompt) -> list[AnyMessage]:
    chars = turn.setup.limits.result_chars
    thread = [for_a_model(m, chars) if m.type == "tool" else m for m in turn.messages]
    if prompt.results is not None:
        thread = history.with_only(thread, prompt.results)
    if prompt.tools == "native" and (told := turn.state.get("archetypes_asides", {}).get(role)):
        thread = [each for m in thread for each in (m, *map(_message, told.get(m.id, ())))]
    return history.paired(thread)


def keep_asides(turn: Turn, role: str, tail: Sequence[AnyMessage]) -> None:
    """An actor's history only grows: a provider's cache and its signed thinking depend on that."""
    if not tail:
        return
    with turn.budget.lock:
        every, after = turn.state.get("archetypes_asides", {}), turn.messages[-1].id
        own = every.get(role, {})
        told = [*own.get(after, ()), *([message.type, str(message.text)] for message in tail)]
        turn.write({"archetypes_asides": every | {role: own | {after: told}}})


def _message(stored: list[str]) -> AnyMessage:
    kind, text = stored
    return AIMessage(text) if kind == "ai" else aside(text)


def as_middleware_left_it(
    turn: Turn, prompt: Prompt, given: Sequence[AnyMessage], request: ModelRequest
) -> ModelRequest:
    """An instruction may quote a message that middleware has just redacted, or removed."""
    edits: list[tuple[str, str]] = []
    said = [m for m in request.messages if m.type == "human"]
    turn.shown_question = None
    if (asked := turn.question) and said and not any(asked.text in m.text for m in said):
        turn.shown_question = next((m for m in said if m.id == asked.id), said[-1]).text
        edits.append((asked.text, turn.shown_question))
    shown = {m.tool_call_id: str(m.text) for m in request.messages if m.type == "tool"}
    recent = {id(message) for message in history.this_turn(given)}
    for result in (m for m in given if m.type == "tool"):
        now = shown.get(result.tool_call_id, "[removed]")
        if now == result.text:
            turn.shown_results.pop(result.tool_call_id, None)
            continue
        turn.shown_results[result.tool_call_id] = now
        if prompt.thread != "whole" and result.text and id(result) in recent:
            edits += [(result.text, now), *_by_paragraph(result.text, now)]

    def edited(text: str) -> AnyMessage:
        for before, after in edits:
            text = text.replace(before, after)
        return aside(text)

    if not edits:
        return request
    messages = [edited(m.text) if m.type == "chat" else m for m in request.messages]
    return request.override(messages=messages)


def _by_paragraph(before: str, after: str) -> list[tuple[str, str]]:
    """An instruction may quote only some of a result's sources."""
    old, new = before.split("\n\n"), after.split("\n\n")
    if len(old) != len(new):
        new = [paragraph if paragraph in after else "[removed]" for paragraph in old]
    return [(was, now) for was, now in zip(old, new, strict=True) if was != now and was[:1] == "["]


def narrowed(prompt: Prompt, request: ModelRequest) -> ModelRequest:
    """Last of all, so that middleware has seen whatever the instruction quotes."""
    if prompt.only_tools is not None:
        tools = [t for t in request.tools if getattr(t, "name", None) in prompt.only_tools]
        request = request.override(tools=tools)
    if prompt.thread == "dialogue":
        return request.override(messages=history.with_only(request.messages, ()))
    if prompt.thread == "none":
        first = next((n for n, m in enumerate(request.messages) if m.type == "chat"), 0)
        return request.override(messages=request.messages[first:])
    return request.override(messages=folded(request.messages)) if prompt.fold else request
