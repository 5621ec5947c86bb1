"""Lets `ChatOpenAI` read the replies of servers that are only nearly compatible."""

import json
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes._engine.model.replies import decode_arguments
from archetypes._engine.model.streaming import watching
from archetypes._engine.upstream import reading_through
from archetypes.models.clients import is_openai


def lenient(model: BaseChatModel) -> BaseChatModel:
    """A copy that shares the model's connections. Other kinds of model come back as they are."""
    if not is_openai(model):
        return model
    must_finish = model.require_finish_signal is not False
    copy = model.model_copy(update={"require_finish_signal": must_finish, "stream_usage": True})
    object.__setattr__(copy, "__class__", _lenient_class(type(model)))
    return copy


@cache
def _lenient_class(base: Any) -> type:
    return reading_through(base, _repaired_reply, _repaired_chunk)


def _repaired_reply(response: Any) -> Any:
    if hasattr(response, "model_dump") and any(
        choice.message and choice.message.tool_calls for choice in response.choices or ()
    ):
        response = response.model_dump(warnings=False)
        for choice in response["choices"]:
            for call in choice["message"]["tool_calls"] or ():
                _repair_call(call)
    return response


def _repaired_chunk(chunk: dict[str, Any]) -> dict[str, Any]:
    for choice in chunk.get("choices") or ():
        delta = choice["delta"] = choice.get("delta") or {}
        delta["role"] = "assistant"
        if (watcher := watching.get()) and isinstance(text := delta.get("content") or "", str):
            delta["content"] = watcher.visible(text, is_last=bool(choice.get("finish_reason")))
        if watcher and isinstance(refusal := delta.get("refusal"), str):  # the client drops it
            watcher.refusal += refusal
        for call in delta.get("tool_calls") or ():
            call["index"] = call.get("index") or 0
            function = call["function"] = call.get("function") or {}
            if not isinstance(function.get("arguments") or "", str):
                function["arguments"] = json.dumps(function["arguments"])
            function["arguments"] = function.get("arguments") or ""
    return chunk


def _repair_call(call: dict[str, Any]) -> None:
    function = call["function"] = call.get("function") or {}
    given = function.get("arguments")
    decoded = decode_arguments(given)
    function["name"] = function.get("name") or ""
    # Text that is not JSON makes the client list the call as invalid, where it would else raise.
    function["arguments"] = f"not an object: {given}" if decoded is None else json.dumps(decoded)
    call["id"] = None if call.get("id") is None else str(call["id"])
