"""Sends one request, and falls back when the server refuses a part of it or finds it too long."""

from functools import partial
from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

from langchain.agents.middleware import ModelRequest, ModelRetryMiddleware
from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from archetypes._engine.model import history, window
from archetypes._engine.model.memory import Servers
from archetypes._engine.model.replies import endings
from archetypes._engine.model.request import Prompt, Request, compose
from archetypes._engine.model.streaming import StreamWatcher, watching
from archetypes._engine.turn.turn import Turn
from archetypes._engine.upstream import will_stream
from archetypes._types.signals import NoUsableReply, Stop
from archetypes._types.steps import new_step, tokens_of
from archetypes.concurrency import sleep
from archetypes.models.clients import capped, is_openai
from archetypes.models.servers import (
    Feature,
    is_overflow,
    is_unreadable_call,
    refused_feature,
    seconds_before_retry,
)

_servers = WeakKeyDictionary[object, Servers]()  # each agent's own


async def send(
    turn: Turn, role: str, asked: ModelRequest[Any], prompt: Prompt, paused: AIMessage | None = None
) -> AIMessage:
    servers = _servers.setdefault(turn.setup, Servers())
    server, keys = servers.of(asked.model), _thread_keys(turn, prompt)
    memory = server.recall(keys)
    stale = next((n + 1 for n, m in enumerate(asked.messages) if m.id == memory.stale_until), 0)
    whole = [*history.bare(asked.messages[:stale]), *asked.messages[stale:]]
    avoid, room = server.refused | memory.refused, memory.room
    given_up: dict[Feature, bool] = {}  # and whether the refusal named it
    has_broken, failures = False, 0
    while True:
        asked = asked.override(messages=whole if room is None else window.fitted(whole, room))
        request = Request(server.model, asked.messages, {})
        watcher = StreamWatcher(partial(_check_length, turn))
        try:
            _compose(turn, request, asked, prompt, avoid, prompt.streams and not has_broken)
            request.messages += [paused] if paused else []
            turn.claim("model_calls")
            reply = await _invoke(turn, role, request, watcher, prompt.streams)
        except Stop:
            if watcher.received:
                turn.spend(tokens_of(None))
            raise
        except Exception as error:
            refusal = refused_feature(error, request.features)
            if unusable := _unusable_reply(error):
                reply = unusable
            elif not has_broken and (watcher.received or isinstance(error, IncompleteStreamError)):
                # No client retries once a reply has begun to arrive.
                turn.spend(tokens_of(None))
                has_broken = True
                continue
            elif is_overflow(error) and refusal != ("cap", True):
                room = _less_room(turn, whole, asked.messages, server.room)
                continue
            elif refusal:
                feature, was_named = refusal
                avoid.add(feature)
                # "Function" or "tool" may mean a call in this thread, and not the feature.
                is_unsure = feature == "tools" and any(m.type == "tool" for m in asked.messages)
                given_up[feature] = was_named and not is_unsure
                _note(turn, f"the server refused the request; trying without its `{feature}`")
                continue
            else:
                failures += 1
                await _wait_or_raise(turn, server.model, error, failures)
                continue
        if "context_exceeded" in endings(reply):  # the window filled up while it was writing
            turn.spend(tokens_of(reply.usage_metadata))
            room = _less_room(turn, whole, asked.messages, server.room)
            continue
        if room != memory.room:
            server.room = memory.room = room
        if "thinking" in given_up:
            memory.stale_until = next(m.id or "" for m in reversed(whole) if m.type == "ai")
        server.learn(keys[-1], memory, given_up, worked=request.features)
        watcher.correct(reply)
        _drop_empty_usage(reply)
        turn.spend(tokens_of(reply.usage_metadata))
        return reply


def _thread_keys(turn: Turn, prompt: Prompt) -> list[Any]:
    """The thread's names, oldest first. With no id, it is known by all that the user has said."""
    is_actor = prompt.tools == "native"  # what is refused of another role says nothing of it
    if thread := turn.config["configurable"].get("thread_id"):
        return [(thread, is_actor)]
    said = (str(message.content) for message in turn.messages if message.type == "human")
    keys = list(accumulate(said, lambda key, text: hash((key, text)), initial=int(is_actor)))
    return keys[1:] or keys


def _compose(
    turn: Turn,
    request: Request,
    asked: ModelRequest[Any],
    prompt: Prompt,
    avoid: set[Feature],
    may_stream: bool,
) -> None:
    model: Any = request.model
    tokens_left = int(min(turn.budget.left("tokens"), 1e9))
    if (shorter := capped(model, max(1, tokens_left))) and request.may_use("cap", avoid):
        request.model = model = shorter
    compose(request, model, asked, prompt, avoid)
    if not is_openai(model):
        return
    if not may_stream:
        request.settings["stream"] = False
    elif will_stream(model) and not request.may_use("stream_options", avoid):
        request.settings["stream_usage"] = False


def _check_length(turn: Turn, pieces: int) -> None:
    """A server may ignore the cap. A piece is at least one token."""
    turn.check_wanted()
    if pieces > turn.budget.left("tokens"):
        raise turn.budget.reached("tokens")


def _less_room(
    turn: Turn, whole: list[AnyMessage], sent: list[AnyMessage], guess: int | None
) -> int:
    too_much = window.size(sent)
    room = min(too_much * 2 // 3, guess) if guess and guess < too_much else too_much * 2 // 3
    while room and window.size(window.fitted(whole, room)) >= too_much:
        room //= 2
    if not room:
        raise NoUsableReply("the message does not fit the model's context")
    _note(turn, "the request was too long, so it was shortened; the thread stays whole")
    return room


def _note(turn: Turn, thought: str) -> None:
    turn.record(new_step(turn.node, "note", thought=thought))


def _drop_empty_usage(reply: AIMessage) -> None:
    """Clients put 0 for a count that is missing, but no request or reply takes no tokens."""
    usage, has_output = reply.usage_metadata, reply.content or reply.tool_calls
    if usage and (not usage["input_tokens"] or (has_output and not usage["output_tokens"])):
        reply.usage_metadata = None


async def _invoke(
    turn: Turn, role: str, request: Request, watcher: StreamWatcher, shown: bool
) -> AIMessage:
    tags = [] if shown else [TAG_NOSTREAM]
    # The rest is inherited. `merge_configs` would copy the node's whole config three times.
    node = var_child_runnable_config.get() or {}
    callbacks = node.get("callbacks") or []
    if isinstance(callbacks, list):
        callbacks = [*callbacks, watcher]
    else:
        (callbacks := callbacks.copy()).add_handler(watcher)
    metadata = {**node.get("metadata", {}), "role": role}
    config = RunnableConfig(
        callbacks=callbacks, tags=[*node.get("tags", ()), *tags], metadata=metadata
    )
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
    if seconds is None or any(isinstance(m, ModelRetryMiddleware) for m in turn.middleware):
        raise error
    await sleep(seconds, turn.is_async)


def _unusable_reply(error: Exception) -> AIMessage | None:
    """Some errors only mean that the model replied badly, or refused."""
    if is_unreadable_call(error):
        return AIMessage("", response_metadata={"finish_reason": "malformed_function_call"})
    # OpenAI's client raises these when a reply that follows a schema is cut off or withheld.
    ending = {
        "LengthFinishReasonError": "length",
        "ContentFilterFinishReasonError": "content_filter",
    }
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
