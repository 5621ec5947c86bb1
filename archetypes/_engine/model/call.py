"""The one path for a model call: middleware, the request, the trace, and a bounded re-ask."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import uuid4

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, ChatMessage
from langgraph.errors import GraphBubbleUp

from archetypes._engine.middleware import run_hooks, through_wrappers, using
from archetypes._engine.model import history, replies
from archetypes._engine.model.request import Prompt, runnable_tools
from archetypes._engine.model.transport import send
from archetypes._engine.model.written_calls import lift_written_calls
from archetypes._engine.thread.turn import Turn
from archetypes.kit.signals import Jump, NoUsableReply, Stop, Unusable
from archetypes.kit.steps import Step, new_step
from archetypes.models.servers import model_error

ATTEMPTS = 3
QUOTED_CHARS = 1000
T = TypeVar("T")


@dataclass
class Exchange:
    """A request as the middleware left it, and the reply."""

    request: ModelRequest[Any]
    reply: AIMessage
    is_retry: bool
    reached_model: bool = False
    thinking: str = ""
    tokens: int | None = 0


async def ask(turn: Turn, prompt: Prompt, read: Callable[[Exchange], tuple[T, str]]) -> T:
    """`read` gives the value and its line for the trace, or raises `Unusable` to ask again."""
    instruction = prompt.instruction
    question = turn.question if instruction else None
    corrections: list[AnyMessage] = []
    for attempt in range(ATTEMPTS):
        await review_replies(turn)
        await _before_model(turn)
        # The instruction may quote the user's message, which middleware has just had its turn at.
        if question and (now := turn.question) and now.id == question.id and question.text:
            instruction, question = instruction.replace(question.text, now.text), now
        tail = [_aside(instruction), *corrections] if instruction else corrections
        started = time.monotonic()
        exchange = await _exchange(turn, prompt, tail, attempt > 0)
        reply, thinking = exchange.reply, exchange.thinking
        step = new_step(
            turn.node, "model", tokens=exchange.tokens, seconds=time.monotonic() - started
        )
        turn.unreviewed.append(reply)
        try:
            replies.check_complete(reply)
            value, thought = read(exchange)
        except Unusable as problem:
            if not exchange.reached_model and reply.text:
                turn.add_message(reply)
                raise Jump("end", "middleware that replied in the model's place") from None
            said, reason = reply.text[:QUOTED_CHARS], str(problem)
            failure = f"unusable reply: {reason}"
            turn.record(
                step | {"thought": said, "result": failure, "ok": False, "problem": "failed"}
            )
            corrections += [AIMessage(said)] if said.strip() else []
            corrections.append(_aside(f"That reply cannot be used: {reason}. Reply again."))
        else:
            turn.record(step | {"thought": "\n".join(filter(None, [thinking, thought])) or None})
            return value
    raise NoUsableReply(f"the model gave no usable reply in {ATTEMPTS} tries: {reason}")


def _aside(text: str) -> ChatMessage:
    """Not a HumanMessage, so middleware that looks for the user's last words still finds them."""
    return ChatMessage(content=text, role="user")


async def review_replies(turn: Turn) -> None:
    """Runs `after_model` for the replies that did not become a message of the thread."""
    waiting, turn.unreviewed = turn.unreviewed, []
    for reply in waiting:
        # Without its calls, which will not run, and so need no approval.
        await run_hooks(turn, "after_model", reply=AIMessage(reply.text, id=str(uuid4())))


async def screen_results(turn: Turn, results: list[Step]) -> None:
    """Runs `before_model` ahead of a node that reads results, since it may redact them."""
    if not using(turn.setup.middleware, "before_model"):
        return

    ids = {step["call"]["id"] for step in results if step["call"]}

    def texts() -> dict[str, str]:
        shown = (m for m in turn.messages if m.type == "tool")
        return {m.tool_call_id: m.text for m in shown if m.tool_call_id in ids}

    before = texts()
    turn.write({"archetypes_screened": False})
    await _before_model(turn)
    turn.write({"archetypes_screened": True})
    after = texts()
    for step in results:
        if (call := step["call"]) and after.get(call["id"]) not in (None, before.get(call["id"])):
            turn.amend(step, step | {"result": str(after[call["id"]])})


async def _before_model(turn: Turn) -> None:
    if turn.state.get("archetypes_screened"):
        turn.write({"archetypes_screened": False})
        return
    try:
        await run_hooks(turn, "before_model")
    except Jump as jump:
        if jump.target != "model":
            raise


def _request(turn: Turn, prompt: Prompt, tail: list[AnyMessage]) -> ModelRequest[Any]:
    setup, thread = turn.setup, turn.state["messages"]
    model = prompt.model or setup.model
    assert model is not None
    shown = thread if prompt.with_results else history.without_work(thread)
    tools = [] if prompt.tools == "none" else list(setup.offered_tools)
    return ModelRequest(
        model=model,
        messages=(history.paired(shown) if prompt.with_thread else []) + tail,
        system_message=setup.system_message,
        tools=[setup.tools[prompt.only_tool]] if prompt.only_tool in setup.tools else tools,
        response_format=setup.response_format if prompt.tools == "native" else None,
        state=turn.state,  # type: ignore[arg-type]
        runtime=turn.runtime,
    )


async def _exchange(turn: Turn, prompt: Prompt, tail: list[AnyMessage], is_retry: bool) -> Exchange:
    exchange = Exchange(_request(turn, prompt, tail), AIMessage(""), is_retry)
    failure: Exception | None = None

    async def call_model(request: ModelRequest[Any]) -> ModelResponse[Any]:
        nonlocal failure
        request = _with_question_as_shown(turn, request)
        exchange.request, exchange.reached_model, failure = request, True, None
        try:
            reply = await send(turn, request, prompt)
        except (GraphBubbleUp, AssertionError):  # the second is a test's script running out
            raise
        except Exception as error:
            failure = error
            raise
        reply, exchange.thinking = replies.split_thinking(reply)
        used = reply.usage_metadata
        exchange.tokens = used and used["input_tokens"] + used["output_tokens"]
        reply.name = turn.setup.name or reply.name
        tools = runnable_tools(request)
        if prompt.tools == "native":
            lift_written_calls(reply, tools)
        if reply.tool_calls or reply.invalid_tool_calls:
            replies.mend_calls(reply, tools, _call_ids(turn))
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


def _with_question_as_shown(turn: Turn, request: ModelRequest[Any]) -> ModelRequest[Any]:
    """Middleware may have redacted the user's message for this request, and a role quotes it."""
    if not using(turn.setup.middleware, "wrap_model_call") or not (asked := turn.question):
        return request
    said = [m for m in request.messages if m.type == "human"]
    if not said or any(asked.text in m.text for m in said):
        return request
    shown = next((m for m in said if m.id == asked.id), said[-1])
    return request.override(
        messages=[
            _aside(m.text.replace(asked.text, shown.text)) if m.type == "chat" else m
            for m in request.messages
        ]
    )


def _call_ids(turn: Turn) -> list[str]:
    """The trace too, since middleware may have taken this turn's calls out of the thread."""
    in_thread = [m.tool_call_id for m in turn.messages if m.type == "tool"]
    return in_thread + [call["id"] for step in turn.state["steps"] if (call := step["call"])]
