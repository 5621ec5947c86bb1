"""Messages as OpenAI, LangChain or Anthropic write them, put in one form: OpenAI's, as plain text.

A reply may also have `usage`, in LangChain's form, and `model`. A result may have `status`.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
)

from archetypes._types.results import text_of
from archetypes.compare.common.tasks import Message
from archetypes.errors import InputError
from archetypes.files.data_files import check_depth

_ROLES = ("system", "user", "assistant", "tool")
_MEDIA = ("image_url", "file", "input_audio")
_OF_A_MESSAGE = ("role", "content", "tool_calls", "tool_call_id", "status")


class Broken(InputError):
    """Messages that cannot be used. The text is short and quotes nothing, so it can be counted."""


def read_messages(given: Any) -> list[Message]:
    if not isinstance(given, list | tuple):
        raise Broken("the messages are not a list")
    try:
        return [message for each in given for message in _read(each)]
    except Broken:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
        raise Broken("a message is in no known form") from error


def _read(given: Any) -> Iterator[Message]:
    if isinstance(given, dict) and given.keys() == {"type", "data"}:  # from `messages_to_dict`
        given = given["data"] | {"type": given["type"]}
    if isinstance(given, dict) and "role" in given:
        given = {"content": ""} | given
    is_plain = isinstance(given, dict) and given.get("role") in _ROLES
    # LangChain reads these too, but takes ten times as long.
    is_plain = is_plain and isinstance(given["content"], str | None)
    for each in [given] if is_plain else _through_langchain(given):
        if each.get("function_call") or each["role"] == "function":
            raise Broken("it has `function_call`, the form that came before `tool_calls`")
        role = "system" if each["role"] == "developer" else each["role"]
        message: Message = {"role": _ROLES[_ROLES.index(role)], "content": _text(each["content"])}
        if role == "tool":
            message["tool_call_id"] = str(each.get("tool_call_id") or "")
            message |= {"status": "error"} if each.get("status") == "error" else {}
        elif role == "assistant":
            message["content"] = message["content"] or _text(each.get("refusal"))
            if calls := each.get("tool_calls"):
                message["tool_calls"] = [_call(call) for call in calls]
            message |= billing(each)
        if message["content"].strip() or role == "tool" or "tool_calls" in message:
            yield message


def _through_langchain(given: Any) -> list[dict[str, Any]]:
    [message] = convert_to_messages([given])
    if isinstance(message, ToolMessage):
        return [{**vars(message), "role": "tool", "content": text_of(message)}]
    converted = convert_to_openai_messages([message])
    if isinstance(message, AIMessage):
        known = message.additional_kwargs | message.response_metadata
        converted[0] |= {
            "usage": message.usage_metadata or known.get("usage") or known.get("token_usage"),
            "model": known.get("model_name") or known.get("model"),
            "function_call": known.get("function_call") if not message.tool_calls else None,
        }
    # Anthropic's results are part of the user's message, and come before its words.
    return sorted(converted, key=lambda each: each["role"] != "tool")


def _text(content: Any) -> str:
    if isinstance(content, str | None):
        return content or ""
    if any(block.get("type") in _MEDIA for block in content):
        raise Broken("a message holds an image, a sound or a file")
    return "\n".join(block["text"] for block in content if block.get("type") == "text")


def _call(given: Mapping[str, Any]) -> dict[str, Any]:
    function = given.get("function") or {"name": given["name"], "arguments": given["args"]}
    arguments = function.get("arguments") or {}
    try:
        arguments = json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments
        check_depth(arguments, "")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise Broken("a call's arguments are not a JSON object")
    written = {
        "name": str(function["name"]),
        "arguments": json.dumps(arguments, ensure_ascii=False),
    }
    return {"id": str(given.get("id") or ""), "type": "function", "function": written}


def billing(source: Mapping[str, Any]) -> dict[str, Any]:
    """The `model` and the `usage` of a reply, where they are known."""
    found: dict[str, Any] = {"model": source["model"]} if _is(source.get("model"), str) else {}
    usage = source.get("usage") or source.get("usage_metadata")
    if not isinstance(usage, dict):
        return found

    def count(*names: str) -> int:
        groups = (usage, usage.get("prompt_tokens_details"), usage.get("input_token_details"))
        counts = (each.get(name) for each in groups if isinstance(each, dict) for name in names)
        return next((each for each in counts if isinstance(each, int) and 0 < each < 10**9), 0)

    sent = count("input_tokens", "prompt_tokens")
    # Anthropic alone leaves the cache's tokens out of the input.
    sent += count("cache_read_input_tokens") + count("cache_creation_input_tokens")
    written = count("output_tokens", "completion_tokens")
    cache = {
        "cache_read": count("cache_read", "cached_tokens", "cache_read_input_tokens"),
        "cache_creation": count("cache_creation", "cache_creation_input_tokens"),
    }
    tokens = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
    details = {"input_token_details": cache} if any(cache.values()) else {}
    return found | ({"usage": tokens | details} if sent else {})


def _is(value: Any, kind: type) -> bool:
    return bool(value) and isinstance(value, kind)


def paired(messages: Sequence[Message]) -> list[Message]:
    """Each call has an id of its own, and its result follows it, in the order of the calls."""
    whole: list[Message] = []
    used: set[str] = set()
    waiting: dict[str, list[int]] = {}  # by the logged id: the places of the results
    for message in messages:
        if message["role"] == "tool":
            if not (places := waiting.get(message["tool_call_id"])):
                raise Broken("a result belongs to no call")
            place = places.pop(0)
            whole[place] = message | whole[place]
            continue
        if any(waiting.values()):
            break
        waiting, calls = {}, []
        for call in message.get("tool_calls", ()):
            id = call["id"] or "logged"
            while id in used:
                id = f"{id}x{len(used)}"
            used.add(id)
            calls.append(call | {"id": id})
            waiting.setdefault(call["id"], []).append(len(whole) + len(calls))
        whole.append(message | {"tool_calls": calls} if calls else message)
        whole += [{"tool_call_id": call["id"]} for call in calls]
    if any(waiting.values()):
        raise Broken("a call has no result")
    return whole


def with_prompt_apart(messages: Sequence[Message]) -> tuple[str, tuple[Message, ...]]:
    """The system prompt that they begin with, and the rest."""
    prompts = [m["content"] for m in takewhile(lambda m: m["role"] == "system", messages)]
    return "\n\n".join(prompts), tuple(messages[len(prompts) :])


def calls_in(messages: Sequence[Message]) -> Iterator[tuple[str, dict[str, Any], Message]]:
    """The tool, the arguments and the result of each call of `paired` messages."""
    for place, message in enumerate(messages):
        for after, call in enumerate(message.get("tool_calls", ()), place + 1):
            yield (
                call["function"]["name"],
                json.loads(call["function"]["arguments"]),
                messages[after],
            )


def for_langchain(messages: Sequence[Message]) -> list[AnyMessage]:
    bare = [{key: each[key] for key in _OF_A_MESSAGE if key in each} for each in messages]
    converted: list[Any] = convert_to_messages(bare)
    names = {c["id"]: c["name"] for each in converted for c in getattr(each, "tool_calls", ())}
    for message in converted:
        if message.type == "tool":
            message.name = names.get(message.tool_call_id)
    return converted


def tool_schemas(given: Any) -> dict[str, dict[str, Any]]:
    """By name, in OpenAI's form. A tool that its provider runs has no schema, and is left out."""
    found = {}
    for each in given if isinstance(given, list) else ():
        own = each.get("function", each) if isinstance(each, dict) else None
        if not isinstance(own, dict) or not _is(own.get("name"), str):
            continue
        schema = own.get("parameters") or own.get("input_schema")
        if _is(schema, dict) or each.get("type") == "function":
            function = {"name": own["name"], "description": str(own.get("description") or "")}
            function["parameters"] = {"type": "object", "properties": {}} | (
                schema if isinstance(schema, dict) else {}
            )
            found[own["name"]] = {"type": "function", "function": function}
    return found
