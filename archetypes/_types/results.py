"""A tool's result, as the thread and the trace hold it: bounded, and with no secret in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)

from archetypes._types.json_text import to_json
from archetypes._types.limits import cut_note, is_cut
from archetypes._types.records import as_data
from archetypes._types.steps import Call, Problem, Step, new_step
from archetypes.secrets import hide_known, scrub

# Text is cut before secrets are sought, but so much later that none is cut in half.
_LONGEST_SECRET = 5000
_DATA_TIMES_LONGER = 100
_ERROR = re.compile(
    r"\s*(?:(?i:error|ошибка)|[A-Z]\w*Error)"
    r"(?: ?[(\[#]?[\w-]{0,20}\d[)\]]?[\w ]{0,30})?"  # a code, as in "Error 409 Conflict"
    r"\s*(?:[:!]|[-—] |\.?\s*\Z)"
)
_ERROR_FIELD = re.compile(r"""\s*\{.*?["'](?:error|ok|success)["']""", re.DOTALL)


def error_message(call: ToolCall, text: str) -> ToolMessage:
    """The result of a call that failed or never ran."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def has_failed(result: ToolMessage, marks: Mapping[str, Any] | None) -> bool:
    """The one rule for a failed call. `marks` is its tool's metadata, which may override it."""
    if result.status == "error":
        return True
    rule = (marks or {}).get("failed", _reads_as_error)
    return bool(rule and rule(text_of(result)))


def _reads_as_error(text: str) -> bool:
    """Many tools return their error, and do not raise it."""
    if _ERROR.match(text):
        return True
    if not (_ERROR_FIELD.match(text) and isinstance(record := as_data(text), dict)):
        return False
    says_no = record.get("ok") is False or record.get("success") is False
    return says_no or bool(record.get("error")) or record.get("status") == "error"


def result_step(
    node: str,
    call: ToolCall,
    result: ToolMessage,
    marks: Mapping[str, Any] | None = None,
    problem: Problem | None = None,
    seconds: float = 0,
) -> Step:
    """`problem` is why the result is an error, where that is known."""
    if not has_failed(result, marks):
        problem = None
    elif is_reviewers_answer(result):
        problem = "rejected"
    else:
        problem = problem or "failed"
    made = Call(id=call["id"] or "", name=call["name"], args=call["args"])
    effect = (marks or {}).get("effect")
    return new_step(
        node,
        "tool",
        call=made,
        effect=effect,
        result=text_of(result),
        problem=problem,
        seconds=seconds,
    )


def text_of(result: ToolMessage) -> str:
    """LangChain takes a tool's list of strings for content blocks, and runs them together."""
    return to_json(result.content) if _is_list_of_strings(result) else str(result.text)


def _is_list_of_strings(result: ToolMessage) -> bool:
    return isinstance(result.content, list) and all(isinstance(b, str) for b in result.content)


def is_data(result: ToolMessage, chars: int) -> bool:
    """Whether it is a list or a record, and not too long to be stored whole."""
    text = text_of(result).lstrip()
    return text.startswith(("[", "{", "(")) and len(text) <= chars * _DATA_TIMES_LONGER


def for_a_model(result: ToolMessage, chars: int) -> ToolMessage:
    """Cuts a result that was stored whole. A list of strings goes as JSON, or it is refused."""
    if isinstance(result.content, str) and len(result.content) <= chars:
        return result
    text = text_of(result)
    if _is_list_of_strings(result):
        result = result.model_copy(update={"content": text})
    if len(text) <= chars or is_cut(text):
        return result
    make_safe(result := result.model_copy(), chars)
    return result


def as_outputs(returned: Any) -> list[Any]:
    """A tool gives messages or commands, and a command may give its messages as dicts."""

    def converted(output: Any) -> Any:
        update = getattr(output, "update", None)
        if not isinstance(update, dict) or not isinstance(update.get("messages"), list):
            return output
        return replace(
            output, update=update | {"messages": convert_to_messages(update["messages"])}
        )

    return [*map(converted, returned if isinstance(returned, list) else [returned])]


def results_in(outputs: list[Any], call: ToolCall) -> Iterator[ToolMessage]:
    for output in outputs:
        update = getattr(output, "update", None)
        for message in update.get("messages", ()) if isinstance(update, dict) else [output]:
            if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
                yield message


def make_safe(result: ToolMessage, chars: int | None) -> None:
    """`chars` is None for a result that goes straight to the user."""
    hide = scrub if has_failed(result, None) else hide_known
    text = text_of(result)
    if chars is None or len(text) <= chars:
        result.content = _with_text(result.content, hide)
        return
    cut = hide(text[: chars + _LONGEST_SECRET])[:chars] + cut_note(chars, len(text))
    media = media_in(result)
    result.content = [{"type": "text", "text": cut}, *media] if media else cut


def _with_text(content: Any, change: Any) -> Any:
    if isinstance(content, str):
        return change(content)
    if isinstance(content, list):
        return [_with_text(block, change) for block in content]
    is_text = isinstance(content, dict) and isinstance(content.get("text"), str)
    return content | {"text": change(content["text"])} if is_text else content


def media_in(message: AnyMessage) -> list[Any]:
    """Its images and files."""
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and "text" not in block]


def is_reviewers_answer(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"


def waiting_calls(thread: Sequence[AnyMessage]) -> list[ToolCall]:
    """The last AI message's calls that have no result yet."""
    return calls_after(thread, None)


def calls_after(thread: Sequence[AnyMessage], call_id: str | None) -> list[ToolCall]:
    """The waiting calls that come after this one."""
    answered = set()
    for message in reversed(thread):
        if message.type == "ai":
            ids = [call["id"] for call in message.tool_calls]
            later = message.tool_calls[
                ids.index(call_id) + 1 if call_id and call_id in ids else 0 :
            ]
            return [call for call in later if call["id"] not in answered]
        if message.type == "tool":
            answered.add(message.tool_call_id)
    return []
