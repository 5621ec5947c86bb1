"""Lets `ChatOpenAI` read the replies of servers that are only nearly compatible.

It raises on a malformed reply before any callback sees that. So it is given a copy of its own
SDK client, whose `post` mends each reply first.
"""

import json
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

from openai import AsyncStream, Stream
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDelta
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCallFunction as _Function

from archetypes.models.wire.replies import decode_arguments
from archetypes.models.wire.streaming import WATCHER


def lenient(model: Any) -> Any:
    """A copy that shares the model's connections."""
    must_finish = model.require_finish_signal is not False
    fields = {"require_finish_signal": must_finish, "stream_usage": True}
    for name, chunks in (("client", _Chunks), ("async_client", _AsyncChunks)):
        root = getattr(model, f"root_{name}")
        if root and getattr(model, name) is root.chat.completions:
            root = root.with_options()
            root.post = partial(_post, root.post, chunks)
            fields |= {f"root_{name}": root, name: root.chat.completions}
    return model.model_copy(update=fields)


def _post(post: Any, chunks: type, path: str, **given: Any) -> Any:
    if path != "/chat/completions":
        return post(path, **given)
    if given.get("stream"):
        if watcher := WATCHER.get():
            watcher.is_stream = True
        return post(path, **given | {"stream_cls": chunks})
    parse = given["options"].get("post_parser") or (lambda reply: reply)
    options = given["options"] | {"post_parser": lambda reply: parse(_mended(reply))}
    return post(path, **given | {"options": options})


class _Chunks(Stream[ChatCompletionChunk]):
    def __iter__(self) -> Iterator[ChatCompletionChunk]:
        return map(_mended_chunk, super().__iter__())


class _AsyncChunks(AsyncStream[ChatCompletionChunk]):
    async def __aiter__(self) -> AsyncIterator[ChatCompletionChunk]:
        async for chunk in super().__aiter__():
            yield _mended_chunk(chunk)


def _mended(reply: Any) -> Any:
    choices = getattr(reply, "choices", None) or ()
    # A gateway reports inside a 200 what went wrong after it had accepted the request.
    if error := next(filter(None, (getattr(x, "error", None) for x in (reply, *choices))), None):
        raise ValueError(error)
    if not choices:
        raise ValueError(f"the reply has no choices: {reply!r:.200}")
    for choice in choices:
        for call in getattr(choice.message, "tool_calls", None) or ():
            function = call.function = getattr(call, "function", None) or _Function()
            given = function.arguments
            decoded = decode_arguments(given)
            function.name = function.name or ""
            # Text that is not JSON makes the client list the call as invalid, and not raise.
            function.arguments = f"no object: {given}" if decoded is None else json.dumps(decoded)
            call.id = None if call.id is None else str(call.id)
    return reply


def _mended_chunk(chunk: Any) -> Any:
    watcher = WATCHER.get()
    for choice in chunk.choices or ():
        delta = choice.delta = choice.delta or ChoiceDelta()
        delta.role = "assistant"
        if watcher:
            delta.content = watcher.shown(delta.content or "", is_last=bool(choice.finish_reason))
        if watcher and isinstance(delta.refusal, str):  # the client drops it
            watcher.refusal += delta.refusal
        for call in delta.tool_calls or ():
            call.index = call.index or 0
            function = call.function = call.function or _Function()
            given = function.arguments or ""
            function.arguments = given if isinstance(given, str) else json.dumps(given)
    return chunk
