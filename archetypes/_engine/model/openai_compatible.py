"""Lets `ChatOpenAI` read the replies of servers that are only nearly compatible."""

import json
import sys
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes._engine.model.replies import decode_arguments
from archetypes._engine.model.streaming import watching


def is_openai(model: BaseChatModel) -> bool:
    # If the module was never imported, the model cannot be one of its classes.
    module = sys.modules.get("langchain_openai.chat_models.base")
    return module is not None and isinstance(model, module.BaseChatOpenAI)


def is_other_server(model: BaseChatModel) -> bool:
    """Whether this is OpenAI's client, pointed at some other server."""
    address = getattr(model, "openai_api_base", None)
    return is_openai(model) and bool(address) and "api.openai.com" not in str(address)


def lenient(model: BaseChatModel) -> BaseChatModel:
    """A copy that shares the model's connections. Other kinds of model come back as they are."""
    if not is_openai(model):
        return model
    copy = model.model_copy(
        update={"require_finish_signal": model.require_finish_signal is not False}
    )
    object.__setattr__(copy, "__class__", _lenient_class(type(model)))
    return copy


@cache
def _lenient_class(base: Any) -> type:
    # The client raises on these replies before any public hook can see them.
    def _create_chat_result(self: Any, response: Any, *args: Any, **kwargs: Any) -> Any:
        if hasattr(response, "model_dump") and any(
            choice.message and choice.message.tool_calls for choice in response.choices or ()
        ):
            response = response.model_dump(warnings=False)
            for choice in response["choices"]:
                for call in choice["message"]["tool_calls"] or ():
                    _mend_whole_call(call)
        return base._create_chat_result(self, response, *args, **kwargs)

    def _convert_chunk_to_generation_chunk(self: Any, chunk: Any, *args: Any, **kw: Any) -> Any:
        for choice in chunk.get("choices") or ():
            delta = choice["delta"] = choice.get("delta") or {}
            delta["role"] = "assistant"
            if (watcher := watching.get()) and isinstance(text := delta.get("content") or "", str):
                delta["content"] = watcher.visible(text, is_last=bool(choice.get("finish_reason")))
            for call in delta.get("tool_calls") or ():
                call["index"] = call.get("index") or 0
                function = call["function"] = call.get("function") or {}
                if not isinstance(function.get("arguments") or "", str):
                    function["arguments"] = json.dumps(function["arguments"])
                function["arguments"] = function.get("arguments") or ""
        return base._convert_chunk_to_generation_chunk(self, chunk, *args, **kw)

    methods = (_create_chat_result, _convert_chunk_to_generation_chunk)
    members = {method.__name__: method for method in methods}
    return type(base.__name__, (base,), {"__module__": base.__module__, **members})


def _mend_whole_call(call: dict[str, Any]) -> None:
    function = call["function"] = call.get("function") or {}
    given = function.get("arguments")
    decoded = decode_arguments(given)
    function["name"] = function.get("name") or ""
    # Text that is not JSON makes the client list the call as invalid, where it would else raise.
    function["arguments"] = f"not an object: {given}" if decoded is None else json.dumps(decoded)
    call["id"] = None if call.get("id") is None else str(call["id"])
