"""A reply or a refusal, as it is stored and as it is given back."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from archetypes._types.steps import new_call_id
from archetypes.models.recording.file import Call, Failure, Reply
from archetypes.models.recording.requests import as_data, map_text
from archetypes.models.servers import status_of
from archetypes.models.wire import refusals
from archetypes.models.wire.streaming import StreamWatcher
from archetypes.secrets import hide_keys, scrub

_BYTES = "$base64"
_HEADERS = ("headers", "ResponseMetadata")
_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")
_ERROR_CHARS = 4000


def stored_reply(result: ChatResult, known: list[str]) -> Reply:
    def encoded(value: Any) -> Any:
        return {_BYTES: b64encode(value).decode()} if isinstance(value, bytes) else as_data(value)

    first = result.generations[0]
    fields = {name: getattr(first.message, name, None) for name in Reply.__annotations__}
    about = (result.llm_output or {}) | (first.generation_info or {})
    about |= first.message.response_metadata
    fields["response_metadata"] = {
        name: value for name, value in about.items() if value is not None and name not in _HEADERS
    }
    kept = {name: value for name, value in fields.items() if value or name == "content"}
    data = json.loads(json.dumps(kept, default=encoded))
    return map_text(data, lambda text: hide_keys(text, known))


def message_of(reply: Reply, with_new_ids: bool) -> AIMessage:
    def decoded(value: dict[str, Any]) -> Any:
        return b64decode(value[_BYTES]) if value.keys() == {_BYTES} else value

    if with_new_ids:  # blocks and signatures name the calls too
        new = {call["id"]: new_call_id() for call in reply.get("tool_calls", ())}
        renamed = map_text(reply, lambda text: new.get(text, text))
        calls = [call | {"id": new[call["id"]]} for call in reply.get("tool_calls", ())]
        reply = renamed | {"tool_calls": calls}
    return AIMessage(**json.loads(json.dumps(reply), object_hook=decoded))


def chunks_of(message: AIMessage, watcher: StreamWatcher | None) -> Iterator[ChatGenerationChunk]:
    """Word by word, unless it has blocks. `watcher` keeps thinking and written calls back."""
    rest = message.content
    if isinstance(rest, str):
        *words, rest = re.findall(r"\s*\S+|\s+", rest) or [""]
        for word in words:
            shown = watcher.visible(word, is_last=False) if watcher else word
            yield ChatGenerationChunk(message=AIMessageChunk(content=shown))
        rest = watcher.visible(rest, is_last=True) if watcher else rest
    calls: list[Any] = [call | {"args": json.dumps(call["args"])} for call in message.tool_calls]
    last = AIMessageChunk(
        content=rest,
        tool_call_chunks=[
            tool_call_chunk(name=call["name"], args=call["args"], id=call["id"], index=index)
            for index, call in enumerate(calls + message.invalid_tool_calls)
        ],
        usage_metadata=message.usage_metadata,
        additional_kwargs=message.additional_kwargs,
        response_metadata=message.response_metadata,
    )
    yield ChatGenerationChunk(message=last)


def stored_error(error: Exception, known: list[str]) -> Failure | None:
    """None for an outage, a throttle or a bad key: those say nothing of the request."""
    meaning = refusals.read(error)
    if not (meaning.ending or meaning.is_overflow or meaning.features):
        return None
    failure = Failure(
        kind="unusable" if meaning.ending else "overflow" if meaning.is_overflow else "refused",
        name=type(error).__name__,
        status=status_of(error),
        text=scrub(str(error), known)[:_ERROR_CHARS],
    )
    if usage := getattr(getattr(error, "completion", None), "usage", None):
        failure["usage"] = {name: getattr(usage, name) for name in _TOKENS}
    return failure


def is_held(error: Exception, call: Call | None) -> bool:
    """By its meaning, since its text may hold a request's id."""
    failure = call.get("error") if call else None
    return failure is not None and refusals.read(error_of(failure)) == refusals.read(error)


def error_of(failure: Failure) -> Exception:
    """It has the name and the status of the vendor's error, though not its class."""
    base = ContextOverflowError if failure["kind"] == "overflow" else ValueError
    usage = SimpleNamespace(**failure["usage"]) if "usage" in failure else None
    fields = {"status_code": failure["status"], "completion": SimpleNamespace(usage=usage)}
    return type(failure["name"], (base,), fields | {"replayed": True})(failure["text"])
