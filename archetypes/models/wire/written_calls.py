"""Tool calls that a model wrote as text, because its server did not parse its template's form."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool

from archetypes._types.arguments import known_name
from archetypes._types.json_text import json_objects
from archetypes._types.signals import Unusable
from archetypes._types.tools import effect_of
from archetypes.models.wire.replies import decode_arguments, endings

CALL_TAGS = (
    "<tool_call>",  # Hermes, Qwen, GLM
    "<function_call>",  # Granite
    "<|tool_call|>",
    "<|python_tag|>",  # Llama
    "<function=",
    "[TOOL_CALLS]",  # Mistral
    "[TOOL_REQUEST]",  # LM Studio
    "<｜tool▁calls▁begin｜>",  # DeepSeek
    "<|channel|>commentary to=",  # gpt-oss
    "<|tool_calls_section_begin|>",  # Kimi
    "<|tool_call_begin|>",
    "<|tool_call_start|>",  # LFM2
    "<TOOLCALL>",  # Nemotron
    "functools[",  # Phi-4
    "```tool_code",  # Gemma 3
    # These are known as calls, but not read.
    "<|tool_call>",  # Gemma 4
    "<start_function_call>",  # FunctionGemma
    "<minimax:tool_call>",
    "<function_calls>",
    '<invoke name="',
)
_TAG = re.compile("|".join(map(re.escape, CALL_TAGS)))
_TAGGED_CALL = re.compile(rf'(?:{_TAG.pattern})(?:\s*[\[{{<]|\s?[\w.:-]+"?\s*[>\[{{<(]|\S*\Z)')
_CODE = re.compile(r"(```+|~~~+).*?(?:\1|\Z)|(``?)[^`\n]+\2", re.DOTALL)
# The forms in which the name stands before the arguments, and not among them.
_NAME = re.compile(
    r"(?:<function=|\[TOOL_CALLS\]|<｜tool▁sep｜>|commentary to=|<tool_call>|<\|tool_call_begin\|>)"
    r"([\w.-]+)(?=>|\[ARGS\]|:\d+<|\s*[{<`])"
)
_XML_ARGUMENT = re.compile(
    r"(?:<parameter=|<arg_key>)([\w.-]+)(?:>|</arg_key>\s*<arg_value>)"
    r"\n?(.*?)\n?</(?:parameter|arg_value)>",
    re.DOTALL,
)
_PYTHON_CHARS = 20_000

_WRAPPER_KEYS = ("function", "function_call", "tool_call", "tool_calls")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "input", "tool_input", "action_input")
# How a call in JSON begins. It also fits one that is cut, or quoted as in Python.
_JSON_CALL = re.compile(
    rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["'](?P<name>[\w.-]+)["']"""
    rf"""(?P<key>\s*,\s*["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*:(?P<object>\s*["']?\{{)?)?"""
)
_JSON_WRAPPING = re.compile(
    rf"""(?:[\s\[{{]|["'](?:{"|".join(_WRAPPER_KEYS)})["']\s*:(?=\s*[\[{{])"""
    r"""|["'](?:type|id)["']\s*:[^,]*,)+"""
)
_PYTHON_CALL = re.compile(r"""\[?(?:print\()?([\w.]+)\(\s*(?:\w+\s*=|["'{]|\)\W*\Z)""")


def lift_written_calls(reply: AIMessage, tools: Mapping[str, BaseTool]) -> None:
    """Makes real calls of written ones. An untagged write is left: it may be only an example."""
    if reply.tool_calls or reply.invalid_tool_calls or not tools:
        return
    text = str(reply.text)
    if old_style := _calls_in(reply.additional_kwargs.pop("function_call", None)):
        calls, lead = old_style, text
    elif (tag := _TAG.search(text)) and _without_examples(text) == text:
        calls, lead = _tagged_calls(text[tag.start() :]), text[: tag.start()]
    else:
        calls, lead = _bare_calls(text, tools), ""
        if any(effect_of(tools[call["name"]]) != "read" for call in calls):
            return
    if calls:
        reply.content, reply.tool_calls = lead.strip(), calls
    elif endings(reply) & {"tool_calls", "tool_use"} and not json_objects(text):
        # The server lost the call, and the text only leads up to it.
        reply.response_metadata["finish_reason"] = "malformed_function_call"


def check_no_written_call(reply: AIMessage, tools: Mapping[str, BaseTool], asked: bool) -> None:
    """`asked`: the model was already asked whether it meant to call, and wrote this again."""
    if reply.tool_calls or not tools:
        return
    text = reply.text.strip()
    if _TAGGED_CALL.search(_without_examples(text)):
        raise Unusable("the tool call in it is not complete, valid JSON, so nothing ran")
    if is_only_a_call(text, tools) or (not asked and _shows_a_call(text, tools)):
        raise Unusable(
            "it shows a tool call as text, so nothing ran. If you meant to call one of "
            f"{list(tools)}, make a real tool call; if it was an example, say so in your answer"
        )


def is_only_a_call(text: str, tools: Mapping[str, BaseTool]) -> bool:
    """Whether the text begins as a call, be it whole or broken, to a known tool or another."""
    code = re.sub(r"\A<[^<>]{1,40}>\s*", "", _unfenced(text))
    if python := _PYTHON_CALL.match(code):
        return known_name(python[1], tools) in tools
    if not (wrapping := _JSON_WRAPPING.match(code)):
        return False
    if _bare_calls(code, tools):
        return True
    if not (call := _JSON_CALL.match(code, wrapping.end())):
        return False
    is_known = known_name(call["name"], tools) in tools
    return bool(call["object"] or (is_known and (call["key"] or not json_objects(code))))


def _shows_a_call(text: str, tools: Mapping[str, BaseTool]) -> bool:
    named = (found["name"] for found in _JSON_CALL.finditer(text) if found["key"])
    return bool(_bare_calls(text, tools) or tools.keys() & named) or any(
        not found[0].endswith(("`", "`.")) for found in _TAGGED_CALL.finditer(text)
    )


def _without_examples(text: str) -> str:
    """Drops tagged calls that stand in Markdown code amid prose."""
    prose = _CODE.sub(lambda code: "" if _TAG.search(code[0], 1) else code[0], text)
    return prose if prose.strip() else text


def _calls_in(data: Any) -> list[ToolCall]:
    """The calls that a JSON value holds, or none if one of them is broken."""
    if isinstance(data, list):
        each = [_calls_in(item) for item in data]
        return [call for calls in each for call in calls] if all(each) else []
    if not isinstance(data, dict) or "description" in data:
        return []
    if wrapper := next((k for k in _WRAPPER_KEYS if isinstance(data.get(k), dict | list)), None):
        return _calls_in(data[wrapper])
    name = next((data[key] for key in _NAME_KEYS if key in data), None)
    key = next((key for key in _ARGUMENT_KEYS if key in data), None)
    if not isinstance(name, str) or (key is None and len(data) > 1):
        return []
    args = decode_arguments(data[key]) if key else {}
    return [] if args is None else [ToolCall(name=name, args=args, id=None)]


def _bare_calls(text: str, tools: Mapping[str, BaseTool]) -> list[ToolCall]:
    # With no tag around it, a name alone is no call.
    objects = [data for data in json_objects(text) if [*map(type, data.values())] != [str]]
    calls = [call for data in objects for call in _calls_in(data)] or _python_calls(text)
    named: list[ToolCall] = [call | {"name": known_name(call["name"], tools)} for call in calls]
    return [call for call in named if call["name"] in tools]


def _unfenced(text: str) -> str:
    return re.sub(r"\A\s*```\w*", "", text).strip("` \n")


def _python_calls(text: str) -> list[ToolCall]:
    """A whole reply such as `[weather(city="Oslo")]`. It is parsed, never run."""
    code = _unfenced(text)
    if len(code) > _PYTHON_CHARS or not re.match(r"\[?[\w.]+\(", code):
        return []
    try:
        body: Any = ast.parse(code, mode="eval").body
        nodes: list[Any] = body.elts if isinstance(body, ast.List) else [body]
        if any(node.args or None in [given.arg for given in node.keywords] for node in nodes):
            return []
        return [
            ToolCall(
                name=ast.unparse(node.func),
                args={given.arg: ast.literal_eval(given.value) for given in node.keywords},
                id=None,
            )
            for node in nodes
        ]
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError, MemoryError):
        return []


def _tagged_calls(text: str) -> list[ToolCall]:
    """Every call in the text, or none if one of them is broken."""
    calls: list[ToolCall | None] = []
    if _NAME.search(text):
        _, *parts = _NAME.split(text)
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            args = _arguments_after_name(body)
            calls.append(None if args is None else ToolCall(name=name, args=args, id=None))
    else:
        for body in _TAG.split(text)[1:]:
            body = _unfenced(re.sub(r"<[^<>]*>\s*\Z", "", body))
            in_json = _calls_in(json_objects(body)) if body.startswith(("{", "[")) else []
            found = _python_calls(body) or in_json
            calls += [*found] if found else [None]
    return [call for call in calls if call] if all(calls) else []


def _arguments_after_name(body: str) -> dict[str, Any] | None:
    is_closed = "</function>" in body or "</tool_call>" in body
    if "<parameter=" in body or "<arg_key>" in body or "{" not in body:
        arguments = _XML_ARGUMENT.findall(body) if is_closed else []
        opened = body.count("<parameter=") + body.count("<arg_key>")
        return dict(arguments) if is_closed and len(arguments) == opened else None
    return next(iter(json_objects(body)), None)
