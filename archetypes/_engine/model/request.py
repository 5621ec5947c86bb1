"""A role's request, from top to bottom: what middleware is given, and what goes on to the model.

`archetypes.models.wire.request` then puts it in the form that the model's server takes.
"""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, ChatMessage

from archetypes._engine.agent.response_format import native_output, output_schema
from archetypes._engine.model import history, protocols
from archetypes._engine.model.folding import folded, sampled
from archetypes._engine.model.forms import Form, runnable_tools
from archetypes._engine.turn.turn import Turn
from archetypes._types import shapes
from archetypes._types.results import for_a_model
from archetypes._types.roles import Question
from archetypes._types.tools import describe
from archetypes.models.clients import calls_tools
from archetypes.models.wire.history import as_actions
from archetypes.models.wire.request import Request


def for_middleware(
    turn: Turn, role: str, form: Form, question: Question, tail: list[AnyMessage]
) -> ModelRequest[Any]:
    """`tail` is what the role is told after the thread."""
    setup, is_actor = turn.setup, form == "native"
    chars, thread = setup.limits.result_chars, turn.messages
    if question.without:
        thread = history.without(thread, question.without)
    if question.excerpt:
        thread = history.with_excerpt(thread, question.results or (), *question.excerpt)
    elif question.results is not None:
        thread = history.with_only(thread, question.results)
    shortened = sampled if question.samples else for_a_model
    thread = [shortened(m, chars) if m.type == "tool" else m for m in thread]
    if is_actor:
        thread = [_as_it_came(m) if "whole_content" in m.response_metadata else m for m in thread]
    if is_actor and (told := turn.state.get("archetypes_asides", {}).get(role)):
        thread = [each for m in thread for each in (m, *map(_message, told.get(m.id, ())))]
    tools = [*setup.tools.values(), *(setup.provider_tools if is_actor else ())]
    return ModelRequest(
        model=setup.players[role].model,
        messages=history.paired(thread) + tail,
        system_message=setup.system_message,
        tools=tools if _sees_tools(form, question) else [],
        response_format=setup.response_format if is_actor else None,
        state=turn.visible_state,  # type: ignore[arg-type]
        runtime=turn.runtime,
    )


def narrowed(question: Question, asked: ModelRequest[Any]) -> ModelRequest[Any]:
    """After middleware, so that it has seen whatever the instruction quotes."""
    if not isinstance(names := question.tools, bool | None):
        asked = asked.override(tools=[t for t in asked.tools if getattr(t, "name", None) in names])
    if question.thread == "dialogue":
        return asked.override(messages=history.with_only(asked.messages, ()))
    if question.thread == "none":
        first = next((n for n, m in enumerate(asked.messages) if m.type == "chat"), 0)
        return asked.override(messages=asked.messages[first:])
    return asked.override(messages=folded(asked.messages)) if question.fold else asked


def through_one_tool(
    question: Question, asked: ModelRequest[Any]
) -> tuple[Question, ModelRequest[Any]]:
    """After middleware, which chooses among the real tools."""
    if not question.through:
        return question, asked
    tool, told = question.through(list((real := runnable_tools(asked)).values()))
    asked = asked.override(tools=[tool, *(each for each in asked.tools if isinstance(each, dict))])
    if isinstance(asked.tool_choice, str) and asked.tool_choice in real:
        asked = asked.override(tool_choice=tool.name)
    return question.but(prompt=f"{question.prompt}\n{told}".strip()), asked


def for_model(
    turn: Turn, role: str, form: Form, question: Question, asked: ModelRequest[Any]
) -> Request:
    """The role's prompt is added only now, since middleware may replace the system message."""
    request = Request(asked.messages, question.prompt, asked.system_message, question.examples)
    request.settings = asked.model_settings
    request.streams = question.streams and form in ("native", "prose")
    if form == "native":
        request.is_actor, request.tools, request.tool_choice = True, asked.tools, asked.tool_choice
        request.format_settings, request.format_tools = native_output(asked)
        return request

    _, model, is_coached = turn.setup.players[role]
    if is_coached or not calls_tools(model) or form in ("formatted", "text"):
        request.calls_as_text = as_actions
    tools, lines = runnable_tools(asked).values(), [question.prompt]
    match form:
        case "decision":
            request.schema = shapes.json_schema(question.reply, tools)
            lines[:0] = [] if question.shape_last else [shapes.ask_for(question.reply)]
        case "formatted":
            request.schema = output_schema(turn.setup.response_format)
        case "json":
            request.schema = shapes.json_schema(protocols.Move, tools)
            request.calls_as_text = protocols.as_move
            lines.insert(0, shapes.ask_for(protocols.Move))
        case "text":
            request.one_message, request.stop = True, ["\nObservation:"]
            lines.append(protocols.TEXT_FORMAT)
    request.prompt = "\n".join(lines).strip()
    if _sees_tools(form, question):
        request.prompt = f"{describe(tools)}\n\n{request.prompt}".strip()
    return request


def _sees_tools(form: Form, question: Question) -> bool:
    if form == "decision" and question.tools is None:
        return shapes.names_tools(question.reply)
    return form in ("native", "json", "text") or bool(question.tools)


def _as_it_came(reply: AnyMessage) -> AnyMessage:
    """With the words that were kept from the user: signed thinking and caches depend on them."""
    return reply.model_copy(update={"content": reply.response_metadata["whole_content"]})


def aside(text: str) -> ChatMessage:
    """Not a HumanMessage, so middleware that looks for the user's last words still finds them."""
    return ChatMessage(content=text, role="user")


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
