"""The one path for a model call: middleware, the request, the trace, and a bounded second try."""

import time
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import (
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    SummarizationMiddleware,
)
from langchain_core.messages import AIMessage, AnyMessage
from langgraph.errors import GraphBubbleUp

from archetypes._engine.model import forms, request, typed_answers
from archetypes._engine.model.caller import RoleInTurn
from archetypes._engine.model.forms import Exchange, Form, runnable_tools
from archetypes._engine.model.quotes import as_middleware_left_it
from archetypes._engine.model.request import aside, keep_asides
from archetypes._engine.turn.middleware import Jump, run_hooks, through_wrappers, using
from archetypes._engine.turn.turn import Turn
from archetypes._types.json_text import to_json
from archetypes._types.roles import Question
from archetypes._types.shapes import ask_for
from archetypes._types.signals import NoUsableReply, Stop, Unusable
from archetypes._types.steps import Step, new_step, tokens_of, total_tokens
from archetypes.models.servers import model_error
from archetypes.models.thinking import split_thinking
from archetypes.models.wire import replies
from archetypes.models.wire.sending import send
from archetypes.models.wire.written_calls import lift_written_calls

ATTEMPTS = 3
QUOTED_CHARS = 1000


async def ask(turn: Turn, role: str, question: Question) -> Any:
    form, instruction = forms.form_of(question, role, turn), question.instruction
    if form == "decision" and question.shape_last:
        instruction = f"{instruction}\n{ask_for(question.reply)}".strip()
    quoted = turn.question if instruction else None
    corrections: list[AnyMessage] = []
    for attempt in range(ATTEMPTS):
        await review_replies(turn)
        await _before_model(turn)
        # The instruction may quote the user's message, which middleware has just had its turn at.
        if quoted and (now := turn.question) and now.id == quoted.id and quoted.text:
            instruction, quoted = instruction.replace(quoted.text, now.text), now
        tail = [aside(instruction), *corrections] if instruction else corrections
        started = time.monotonic()
        exchange = await _exchange(turn, role, form, question, tail)
        reply, seconds = exchange.reply, time.monotonic() - started
        step = new_step(turn.node, "model", role=role, tokens=exchange.tokens, seconds=seconds)
        if refusal := replies.refusal_in(reply):
            turn.record(step | {"result": refusal, "ok": False, "problem": "failed"})
            raise Stop(refusal)
        turn.unreviewed.append(reply)
        try:
            replies.check_complete(reply)
            value, thought = forms.read(turn, form, question.reply, exchange, attempt > 0)
            if question.check:
                question.check(str(value.text) if form == "prose" else value)
        except Unusable as problem:
            if not exchange.reached_model and reply.text:
                turn.add_message(reply)
                raise Jump("end", "middleware that replied in the model's place") from None
            as_call = reply.tool_calls and form in ("decision", "formatted", "json")
            said = (to_json(reply.tool_calls[0]["args"]) if as_call else reply.text)[:QUOTED_CHARS]
            said, reason = said.encode(errors="replace").decode(), str(problem)
            failure = f"unusable reply: {reason}"
            turn.record(
                step | {"thought": said, "result": failure, "ok": False, "problem": "failed"}
            )
            corrections += [AIMessage(said)] if said.strip() else []
            corrections.append(aside(f"That reply cannot be used: {reason}. Reply again."))
        else:
            thoughts = filter(None, [exchange.thinking, thought])
            turn.record(step | {"thought": "\n".join(thoughts) or None})
            if form == "native":
                keep_asides(turn, role, tail)
            return value
    raise NoUsableReply(f"the model gave no usable reply in {ATTEMPTS} tries: {reason}")


async def review_replies(turn: Turn) -> None:
    """Runs `after_model` for the replies that did not become a message of the thread."""
    waiting, turn.unreviewed = turn.unreviewed, []
    for reply in waiting:
        # Without its calls, which will not run, and so need no approval.
        await run_hooks(turn, "after_model", reply=AIMessage(reply.text, id=str(uuid4())))


async def screen_results(turn: Turn, results: list[Step], for_code: bool = False) -> None:
    """Runs `before_model` ahead of a node that reads results, since it may redact them.

    Those `for_code` are about to leave the thread, so no model may be asked to summarize them.
    """
    if not using(turn.middleware, "before_model"):
        return

    ids = {step["call"]["id"] for step in results if step["call"]}

    def texts() -> dict[str, str]:
        shown = (m for m in turn.messages if m.type == "tool")
        return {m.tool_call_id: m.text for m in shown if m.tool_call_id in ids}

    before = texts()
    turn.write({"archetypes_screened": False})
    left_out = SummarizationMiddleware if for_code else ()
    await _before_model(turn, [m for m in turn.middleware if not isinstance(m, left_out)])
    turn.write({"archetypes_screened": not for_code})
    after = texts()
    for step in results:
        if (call := step["call"]) and after.get(call["id"]) not in (None, before.get(call["id"])):
            turn.amend(step, step | {"result": str(after[call["id"]])})


async def _before_model(turn: Turn, only: list[Any] | None = None) -> None:
    if turn.state.get("archetypes_screened"):
        turn.write({"archetypes_screened": False})
        return
    try:
        await run_hooks(turn, "before_model", only=only)
    except Jump as jump:
        if jump.target != "model":
            raise


async def _exchange(
    turn: Turn, role: str, form: Form, question: Question, tail: list[AnyMessage]
) -> Exchange:
    exchange = Exchange(request.for_middleware(turn, role, form, question, tail), AIMessage(""))
    given, is_wrapped = list(exchange.request.messages), using(turn.middleware, "wrap_model_call")
    failure: Exception | None = None

    async def call_model(asked: ModelRequest[Any]) -> ModelResponse[Any]:
        nonlocal failure
        if is_wrapped:
            turn.meet_tools(runnable_tools(asked))
            asked = as_middleware_left_it(turn, question, given, asked)
        asked = request.narrowed(question, asked)
        shown = runnable_tools(asked)
        turn.shown_tools = None if shown.keys() == turn.tools.keys() else list(shown)
        put, asked = request.through_one_tool(question, asked)
        exchange.request, exchange.reached_model, failure = asked, True, None
        server = turn.setup.servers.of(asked.model)
        wanted = request.for_model(turn, role, form, put, asked)
        try:
            reply = await send(server, wanted, RoleInTurn(turn, role, wanted.is_actor))
        except (GraphBubbleUp, AssertionError):  # the second is a test's script running out
            raise
        except Exception as error:
            failure = error
            raise
        reply, exchange.thinking = split_thinking(reply)
        exchange.tokens = total_tokens(tokens_of(reply.usage_metadata))
        reply.name = turn.setup.name or reply.name
        tools = runnable_tools(asked)
        if form == "native":
            lift_written_calls(reply, tools)
        if reply.tool_calls or reply.invalid_tool_calls:
            replies.repair_calls(reply, tools, _call_ids(turn))
        exchange.called = {call["name"] for call in reply.tool_calls}
        return ModelResponse(result=[reply])

    def unpack(result: Any) -> ModelResponse[Any]:
        if isinstance(result, ExtendedModelResponse):
            turn.write((result.command and result.command.update) or {})
            return result.model_response
        return ModelResponse(result=[result]) if isinstance(result, AIMessage) else result

    try:
        response = await through_wrappers(
            turn, "wrap_model_call", exchange.request, call_model, unpack
        )
    except Exception as error:
        if error is not failure:
            raise
    # Also when middleware swallowed the failure: `ModelRetryMiddleware` makes it the answer.
    if isinstance(failure, Stop):
        raise failure
    if failure:
        raise model_error(exchange.request.model, failure)
    exchange.reply = next((m for m in response.result if isinstance(m, AIMessage)), exchange.reply)
    return exchange


def _call_ids(turn: Turn) -> list[str]:
    """The trace too, since middleware may have taken this turn's calls out of the thread."""
    in_thread = [m.tool_call_id for m in turn.messages if m.type == "tool"]
    return in_thread + [call["id"] for step in turn.state["steps"] if (call := step["call"])]


async def ask_role(turn: Turn, role: str, question: Question) -> Any:
    """The role's reply. One in words is given as its message."""
    reply = await ask(turn, role, question)
    if isinstance(reply, AIMessage) and question.reply is not str:
        typed_answers.keep(turn, reply)
    return reply
