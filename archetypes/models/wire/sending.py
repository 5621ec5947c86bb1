"""Sends a request until it is answered: again, shorter, or without what the server refuses."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM

from archetypes._types.signals import Stop
from archetypes.concurrency import sleep
from archetypes.models.clients import is_another_vendors, is_recorded
from archetypes.models.recording.miss import NotRecorded
from archetypes.models.servers import cause_of, seconds_before_retry, uncovered
from archetypes.models.wire import history, refusals, replies, window
from archetypes.models.wire.memory import Server
from archetypes.models.wire.refusals import Feature
from archetypes.models.wire.request import Request, compose
from archetypes.models.wire.streaming import WATCHER, StreamWatcher


class Caller:
    """Whoever sends a request and pays for it. This one has no limits, and keeps no record."""

    is_async = False
    retries = False  # by itself, after a passing fault
    metadata: Mapping[str, Any] = {}  # for callbacks

    def threads(self) -> list[Hashable]:
        """The names by which its conversation has been known, oldest first."""
        return [None]

    def tokens_left(self) -> int:
        return 10**9

    def claim(self) -> None:
        """A request is about to be sent. Raises `Stop` to prevent that."""

    def check(self, pieces: int) -> None:
        """So many pieces of a reply have arrived. Raises `Stop` to end it."""

    def spend(self, usage: UsageMetadata | None) -> None:
        """A reply has ended, well or badly."""

    def refund(self, requests: int) -> None:
        """So many of the claimed requests do not count."""

    def note(self, text: str) -> None:
        """The request had to be changed."""


async def send(server: Server, request: Request, caller: Caller) -> AIMessage:
    reply = await _until_answered(server, request, caller, [])
    # A provider's own tools took long, and the reply goes on when it is sent back.
    while "pause_turn" in replies.endings(reply):
        reply = replies.continued(reply, await _until_answered(server, request, caller, [reply]))
    return reply


async def _until_answered(
    server: Server, request: Request, caller: Caller, begun: list[AnyMessage]
) -> AIMessage:
    memory = server.recall(caller.threads)
    whole = history.bare_until(request.messages, memory.stale_until)
    without, room, failures = server.refused | memory.refused, memory.room, 0
    given_up: dict[Feature, bool] = {}  # and whether the refusal named it
    causes: list[str] = []
    hides = is_another_vendors(server.model)

    def relies_on(feature: Feature) -> bool:
        """Whether the last request would have been any different without it."""
        is_sent = feature != "stream_options" or watcher.is_stream
        return is_sent and compose(request, server.model, tokens, without | {feature}) != composed

    while True:
        request = replace(request, messages=window.fitted(whole, room))
        tokens, watcher = caller.tokens_left(), StreamWatcher(caller.check, hides)
        composed = compose(request, server.model, tokens, without)
        watching = WATCHER.set(watcher)
        try:
            model, settings = server.bound(composed)
            caller.claim()
            config = _config(caller, watcher, request.streams)
            invoke = model.ainvoke if caller.is_async else model.invoke
            reply = invoke(composed.messages + begun, config, **settings)
            reply = await reply if caller.is_async else reply
        except (Stop, NotRecorded):
            if watcher.received:
                caller.spend(None)
            raise
        except Exception as raised:
            error = uncovered(raised)
            refusal = refusals.read(error)
            culprit = next((each for each in refusal.features if relies_on(each[0])), None)
            has_begun = watcher.received or isinstance(error, IncompleteStreamError)
            if refusal.ending:
                reply = replies.ended_by(refusal.ending, error)
            elif has_begun and "stream" not in without:  # no client retries a broken stream
                caller.spend(None)
                without.add("stream")
                continue
            elif refusal.is_overflow and culprit != ("cap", True):
                reply = None
            elif culprit:
                feature, was_named = culprit
                without.add(feature)
                # "Function" or "tool" may mean a call in this thread, and not the feature.
                is_unsure = feature == "tools" and any(m.type == "tool" for m in whole)
                given_up[feature] = was_named and not is_unsure
                causes.append(cause_of(server.model, error))
                caller.note(f"the server refused; trying without `{feature}`. {causes[-1]}")
                continue
            else:
                failures += 1
                seconds = seconds_before_retry(server.model, error, failures)
                if seconds is None or caller.retries:
                    if causes and causes[0] != cause_of(server.model, error):
                        error.add_note(f"it had first refused with {causes[0]}")
                    raise error from error.__cause__
                await sleep(seconds, caller.is_async)
                continue
        finally:
            WATCHER.reset(watching)
        if reply is not None:
            watcher.correct(reply)
            replies.drop_empty_usage(reply)
            caller.spend(reply.usage_metadata)
            # Ollama behind OpenAI's client: see `takes_calls_without_tools`.
            if reply.response_metadata.get("system_fingerprint") == "fp_ollama":
                server.refused.add("calls")
                if relies_on("calls"):
                    without.add("calls")
                    continue
            if "context_exceeded" not in replies.endings(reply):  # it filled up while writing
                break
        room = window.less_room(whole, request.messages, server.room)
        caller.note("the request was too long, so it was shortened; the thread stays whole")

    if is_recorded(server.model):  # a replay must not depend on what ran before it
        caller.refund(len(given_up))
        return reply
    if room != memory.room:
        server.room = memory.room = room
    if "thinking" in given_up:
        memory.stale_until = next(m.id or "" for m in reversed(whole) if m.type == "ai")
    server.learn(caller.threads, memory, given_up, worked=set(filter(relies_on, memory.suspected)))
    return reply


def _config(caller: Caller, watcher: StreamWatcher, is_shown: bool) -> RunnableConfig:
    """The rest is inherited. `merge_configs` would copy the node's whole config three times."""
    node = var_child_runnable_config.get() or {}
    callbacks = node.get("callbacks") or []
    if isinstance(callbacks, list):
        callbacks = [watcher, *callbacks]
    else:
        callbacks = callbacks.copy()
        callbacks.handlers = [watcher, *callbacks.handlers]
        callbacks.inheritable_handlers = [watcher, *callbacks.inheritable_handlers]
    return RunnableConfig(
        callbacks=callbacks,
        tags=[*node.get("tags", ()), *([] if is_shown else [TAG_NOSTREAM])],
        metadata={**node.get("metadata", {}), **caller.metadata},
    )
