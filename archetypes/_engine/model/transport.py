"""Sends one request, and falls back when the server refuses a part of it or finds it too long."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelRetryMiddleware
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM

from archetypes._engine.model.history import shortened
from archetypes._engine.model.openai_compatible import is_openai
from archetypes._engine.model.request import Prompt, Request, compose
from archetypes._engine.model.streaming import StreamWatcher, watching
from archetypes._engine.thread.turn import Turn
from archetypes.kit.signals import NoUsableReply, Stop
from archetypes.kit.steps import new_step
from archetypes.models.servers import (
    Feature,
    Server,
    is_overflow,
    is_unreadable_call,
    refused_feature,
    seconds_before_retry,
)

RESULT_CHARS_AFTER_OVERFLOW = (4000, 1000, 250)
# The output cap and the token counts are not given up for good on a mere suspicion.
WITHOUT_SUBSTITUTE = ("max_tokens", "stream_options")


async def send(turn: Turn, asked: ModelRequest[Any], prompt: Prompt) -> AIMessage:
    server = turn.setup.servers.of(asked.model)
    avoid, suspected = set(server.refused), set(server.suspected)
    given_up: dict[Feature, bool] = {}  # and whether the refusal named it
    cuts = iter(RESULT_CHARS_AFTER_OVERFLOW)
    may_stream, failures = prompt.is_answer, 0
    while True:
        request, watcher = Request(server.model, asked.messages, {}), StreamWatcher()
        try:
            compose(request, server.model, asked, prompt, avoid)
            if is_openai(server.model):
                _set_streaming(request, server.model, may_stream, "stream_options" in avoid)
            turn.claim_model_call()
            reply = await _invoke(turn, request, watcher, prompt.is_answer)
        except Stop:
            raise
        except Exception as error:
            if unusable := _unusable_reply(error):
                reply = unusable
            elif may_stream and (watcher.started or isinstance(error, IncompleteStreamError)):
                # No client retries once a reply has begun to arrive.
                turn.spend_tokens(None)
                may_stream = False
                continue
            elif is_overflow(error):
                asked = _shorter(asked, cuts)
                _note(turn, "the request was too long, so its tool results were shortened")
                continue
            elif refusal := refused_feature(error, request.features):
                feature, was_named = refusal
                avoid.add(feature)
                given_up[feature] = was_named
                _note(turn, f"the server refused the request; trying without its `{feature}`")
                continue
            else:
                failures += 1
                await _wait_or_raise(turn, server.model, error, failures)
                continue
        _remember(server, given_up, suspected, worked=request.features)
        watcher.correct(reply)
        _drop_empty_usage(reply)
        turn.spend_tokens(reply.usage_metadata)
        return reply


def _note(turn: Turn, thought: str) -> None:
    turn.record(new_step(turn.node, "note", thought=thought))


def _remember(
    server: Server, given_up: dict[Feature, bool], suspected: set[Feature], worked: set[Feature]
) -> None:
    """A refusal that names nothing may be a passing fault, so it counts only when it recurs."""
    server.suspected -= worked
    for place, (feature, was_named) in enumerate(given_up.items(), 1):
        if was_named or place == len(given_up) or feature not in WITHOUT_SUBSTITUTE:
            (server.refused if was_named or feature in suspected else server.suspected).add(feature)


def _drop_empty_usage(reply: AIMessage) -> None:
    """Clients put 0 for a count that is missing, but no request or reply takes no tokens."""
    usage, has_output = reply.usage_metadata, reply.content or reply.tool_calls
    if usage and (not usage["input_tokens"] or (has_output and not usage["output_tokens"])):
        reply.usage_metadata = None


def _set_streaming(
    request: Request, model: BaseChatModel, may_stream: bool, no_usage: bool
) -> None:
    if not may_stream:
        request.settings["stream"] = False
    elif model._should_stream(async_api=False, run_manager=_run_manager()):
        request.settings["stream_usage"] = not no_usage
        request.features |= set() if no_usage else {"stream_options"}


def _run_manager() -> Any:
    """Stands in for the call's run manager, which has the same handlers."""
    callbacks = ensure_config().get("callbacks")
    return callbacks if hasattr(callbacks, "handlers") else None


async def _invoke(turn: Turn, request: Request, watcher: StreamWatcher, shown: bool) -> AIMessage:
    extra = RunnableConfig(callbacks=[watcher], tags=[] if shown else [TAG_NOSTREAM])
    config = merge_configs(ensure_config(), extra)
    token = watching.set(watcher)
    try:
        if turn.is_async:
            return await request.model.ainvoke(request.messages, config, **request.settings)
        return request.model.invoke(request.messages, config, **request.settings)
    finally:
        watching.reset(token)


async def _wait_or_raise(turn: Turn, model: BaseChatModel, error: Exception, tries: int) -> None:
    """One layer retries: the client if it can, else the user's middleware, else this."""
    seconds = seconds_before_retry(model, error, tries)
    if seconds is None or any(isinstance(m, ModelRetryMiddleware) for m in turn.setup.middleware):
        raise error
    if turn.is_async:
        await asyncio.sleep(seconds)
    else:
        time.sleep(seconds)


def _shorter(asked: ModelRequest[Any], cuts: Iterator[int]) -> ModelRequest[Any]:
    for chars in cuts:
        if (messages := shortened(asked.messages, chars)) != asked.messages:
            return asked.override(messages=messages)
    raise NoUsableReply("the conversation does not fit the model's context")


def _unusable_reply(error: Exception) -> AIMessage | None:
    """Some errors only mean that the model replied badly, and so should be asked again."""
    if is_unreadable_call(error):
        return AIMessage("", response_metadata={"finish_reason": "malformed_function_call"})
    # OpenAI's client raises these when a reply that follows a schema is cut off or withheld.
    ending = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "error"}
    if type(error).__name__ not in ending:
        return None
    reply = AIMessage("", response_metadata={"finish_reason": ending[type(error).__name__]})
    if usage := getattr(getattr(error, "completion", None), "usage", None):
        reply.usage_metadata = UsageMetadata(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            total_tokens=usage.total_tokens,
        )
    return reply
