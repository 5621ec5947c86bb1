"""An instruction may quote a message that middleware then redacts, or removes."""

from collections.abc import Sequence

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage

from archetypes._engine.model import history
from archetypes._engine.model.request import aside
from archetypes._engine.turn.turn import Turn
from archetypes._types.roles import Question


def as_middleware_left_it(
    turn: Turn, question: Question, given: Sequence[AnyMessage], request: ModelRequest
) -> ModelRequest:
    """Makes the same edits in the quotes, and tells the turn what the model is shown."""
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
        if question.thread != "whole" and result.text and id(result) in recent:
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
