"""What a run reports about itself. Plain dicts, so that a stored thread names no class of ours."""

from collections.abc import Mapping
from typing import Any, Literal
from uuid import uuid4

from typing_extensions import TypedDict

Effect = Literal["read", "write", "irreversible"]
Status = Literal["answered", "unanswered", "stopped"]
Problem = Literal["failed", "rejected", "held back", "repeated", "over limit", "outcome unknown"]


class Call(TypedDict):
    """A call to a tool."""

    id: str
    name: str
    args: dict[str, Any]


class Step(TypedDict):
    """One line of the trace: a model call, a tool call, or a note on what code decided."""

    node: str
    kind: Literal["model", "tool", "note"]
    role: str | None
    parent: str | None
    thought: str | None
    plan: list[str] | None
    call: Call | None
    effect: Effect | None
    result: str | None
    ok: bool
    problem: Problem | None
    tokens: int | None
    seconds: float


class Mismatch(TypedDict):
    """A write that did not do what its call said, and what has become of it."""

    call: Call
    why: str
    outcome: Literal["stands", "undone", "undo not confirmed", "no effect"]
    text: str


class Usage(TypedDict):
    """What a turn spent. Token counts are None when any reply did not report its own."""

    model_calls: int
    tool_calls: int
    input_tokens: int | None
    output_tokens: int | None


def new_step(
    node: str,
    kind: Literal["model", "tool", "note"],
    *,
    role: str | None = None,
    thought: str | None = None,
    plan: list[str] | None = None,
    call: Call | None = None,
    effect: Effect | None = None,
    result: str | None = None,
    problem: Problem | None = None,
    tokens: int | None = None,
    seconds: float = 0.0,
) -> Step:
    return Step(
        node=node,
        kind=kind,
        role=role,
        parent=None,
        thought=thought,
        plan=plan,
        call=call,
        effect=effect,
        result=result,
        ok=problem is None,
        problem=problem,
        tokens=tokens,
        seconds=round(seconds, 4),
    )


def no_usage() -> Usage:
    return Usage(model_calls=0, tool_calls=0, input_tokens=0, output_tokens=0)


def one_call(kind: Literal["model_calls", "tool_calls"]) -> Usage:
    usage = no_usage()
    usage[kind] = 1
    return usage


def tokens_of(reported: Mapping[str, Any] | None) -> Usage:
    """From a reply's `usage_metadata`."""
    counts = reported or {}
    tokens_in, tokens_out = counts.get("input_tokens"), counts.get("output_tokens")
    if tokens_in is not None and tokens_out is not None:
        # Through OpenAI's client, xAI's and Gemini's reasoning is in the total alone.
        tokens_out = max(tokens_out, (counts.get("total_tokens") or 0) - tokens_in)
    return Usage(model_calls=0, tool_calls=0, input_tokens=tokens_in, output_tokens=tokens_out)


def total_tokens(usage: Usage) -> int | None:
    return _sum(usage["input_tokens"], usage["output_tokens"])


def add_usage(total: Usage, more: Usage) -> Usage:
    total = total or no_usage()
    return Usage(
        model_calls=total["model_calls"] + more["model_calls"],
        tool_calls=total["tool_calls"] + more["tool_calls"],
        input_tokens=_sum(total["input_tokens"], more["input_tokens"]),
        output_tokens=_sum(total["output_tokens"], more["output_tokens"]),
    )


def _sum(left: int | None, right: int | None) -> int | None:
    return None if left is None or right is None else left + right


def new_call_id() -> str:
    """Nine letters and digits, which is the only form that Mistral's templates accept."""
    return uuid4().hex[:9]


def thought_of(message: Any) -> str:
    return message.response_metadata.get("thought") or message.text


def without_words(reply: Any) -> Any:
    """Its calls alone, since a chat window shows any text. The actor is still shown all of it."""
    if not reply.text:
        return reply
    blocks = [] if isinstance(reply.content, str) else reply.content
    rest = [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
    metadata = reply.response_metadata | {
        "thought": str(reply.text),
        "whole_content": reply.content,
    }
    return reply.model_copy(update={"content": rest or "", "response_metadata": metadata})
