"""A tool's result, as the thread and the trace hold it: bounded, and with no secret in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import (
    AnyMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
    get_notification_metadata,
)

from archetypes._types.json_text import to_json
from archetypes._types.limits import cut_note, is_cut
from archetypes._types.records import as_data
from archetypes._types.steps import Call, Problem, Step, new_step
from archetypes.secrets import hide_known, scrub
from shared_tools._results import as_one_text

# Text is cut before secrets are sought, but so much later that none is cut in half.
_LONGEST_SECRET = 5000
DATA_TIMES_LONGER = 100
_REVIEWER = "hitl_interrupt_decision"
_ERROR = re.compile(
    r"\s*(?:(?i:error|ошибка)|[A-Z]\w*Error)"
    r"(?: ?[(\[#]?[\w-]{0,20}\d[)\]]?[\w ]{0,30})?"  # a code, as in "Error 409 Conflict"
    r"\s*(?:[:!]|[-—] |\.?\s*\Z)"
)
# In what a read returns, these may be the words of a document or a log.
_NOT_DONE = re.compile(
    r"\s*(?:error \w+ing [^:\n]{1,80}:|failed(?::| to )|ошибка при |не удалось )", re.IGNORECASE
)
_ERROR_FIELD = re.compile(r"""\s*\{.*?["'](?:error|ok|success|status)["']""", re.DOTALL)


def error_message(call: ToolCall, text: str) -> ToolMessage:
    """The result of a call that failed or never ran."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def has_failed(result: ToolMessage, marks: Mapping[str, Any] | None) -> bool:
    """The one rule for a failed call. `marks` is its tool's metadata, which may override it."""
    if result.status == "error":
        return True
    marks = marks or {}
    rule = marks.get("failed", partial(_reads_as_error, effect=marks.get("effect")))
    return bool(rule and rule(text_of(result)))


def _reads_as_error(text: str, effect: str | None) -> bool:
    """Many tools return their error, and do not raise it."""
    if _ERROR.match(text) or (effect != "read" and _NOT_DONE.match(text)):
        return True
    if not (_ERROR_FIELD.match(text) and isinstance(record := as_data(text), dict)):
        return False
    says_no = record.get("ok") is False or record.get("success") is False
    # An unmarked tool may only look up a payment that has failed.
    statuses = ("error",) if effect in (None, "read") else ("error", "failed")
    return says_no or bool(record.get("error")) or str(record.get("status")).lower() in statuses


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
    elif (notice := get_notification_metadata(result)) and notice["source"] == _REVIEWER:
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
    """What a model is shown of any result, and what code reads with `as_data`.

    LangChain would run a list's items together, so that 11, 12 and 13 were 111213.
    """
    if isinstance(result.content, str):
        return result.content
    if all(isinstance(item, str) for item in result.content):
        return to_json(result.content)
    return as_one_text(_texts_in(result))


def with_its_data(result: ToolMessage) -> ToolMessage:
    """Puts MCP's structured content into a new result's text, before middleware can redact that."""
    data = result.artifact.get("structured_content") if isinstance(result.artifact, dict) else None
    if data is None or has_failed(result, None):
        return result
    return _with_text(result.model_copy(), as_one_text(_texts_in(result), data))


def _texts_in(result: ToolMessage) -> list[str]:
    blocks = [result.content] if isinstance(result.content, str) else result.content
    return [text for block in blocks if not _is_media(block) and (text := _block_text(block))]


def _with_text(result: ToolMessage, text: str) -> ToolMessage:
    media = [block for block in media_in(result) if _is_media(block)]
    result.content = [{"type": "text", "text": text}] * bool(text) + media if media else text
    return result


def _is_media(block: Any) -> bool:
    """What a model can look at. Providers refuse a link to a resource, and most kinds of file."""
    if not isinstance(block, dict) or "text" in block:
        return False
    if isinstance(url := block.get("url"), str):
        return block.get("type") == "image" and url.startswith(("https://", "http://", "data:"))
    if block.get("type") == "file" and "base64" in block:
        return block.get("mime_type") == "application/pdf"
    return block.get("type") not in (None, "json")


def _block_text(block: Any) -> str:
    if isinstance(block, str):
        return block
    if isinstance(block.get("text"), str):
        return block["text"]
    return to_json({key: value for key, value in block.items() if key not in ("id", "base64")})


def for_a_model(result: ToolMessage, chars: int) -> ToolMessage:
    """Cuts a result that was stored whole, or that a client or an earlier release put there."""
    if isinstance(result.content, str) and (len(result.content) <= chars or is_cut(result.content)):
        return result
    make_safe(result := result.model_copy(), None if is_cut(result.text) else chars)
    return result


def make_safe(result: ToolMessage, chars: int | None) -> None:
    """Makes it one text with no secret in it, and any images. `chars` is None to keep it whole."""
    text, hide = text_of(result), scrub if has_failed(result, None) else hide_known
    if chars is None or len(text) <= chars:
        safe = hide(text)
    else:
        safe = hide(text[: chars + _LONGEST_SECRET])[:chars] + cut_note(chars, len(text))
    if safe != result.text:
        _with_text(result, safe)


def is_data(result: ToolMessage, chars: int) -> bool:
    """Whether it is a list or a record, and not too long to be stored whole."""
    text = text_of(result).lstrip()
    return text.startswith(("[", "{", "(")) and len(text) <= chars * DATA_TIMES_LONGER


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


def media_in(message: AnyMessage) -> list[Any]:
    """Its images and files."""
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and "text" not in block]


def waiting_calls(thread: Sequence[AnyMessage]) -> list[ToolCall]:
    """The last AI message's calls that have no result yet."""
    answered = set()
    for message in reversed(thread):
        if message.type == "ai":
            return [call for call in message.tool_calls if call["id"] not in answered]
        if message.type == "tool":
            answered.add(message.tool_call_id)
    return []
