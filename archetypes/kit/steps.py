"""What a run reports about itself. Plain dicts, so that a stored thread names no class of ours."""

from typing import Any, Literal

from typing_extensions import TypedDict

Status = Literal["answered", "unanswered", "stopped"]
Problem = Literal["failed", "rejected", "repeated", "over limit", "outcome unknown"]


class Call(TypedDict):
    """A call to a tool."""

    id: str
    name: str
    args: dict[str, Any]


class Step(TypedDict):
    """One line of the trace: a model call, a tool call, or a note on what code decided."""

    node: str
    kind: Literal["model", "tool", "note"]
    thought: str | None
    plan: list[str] | None
    call: Call | None
    result: str | None
    ok: bool
    problem: Problem | None
    tokens: int | None
    seconds: float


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
    thought: str | None = None,
    plan: list[str] | None = None,
    call: Call | None = None,
    result: str | None = None,
    problem: Problem | None = None,
    tokens: int | None = None,
    seconds: float = 0.0,
) -> Step:
    return Step(
        node=node,
        kind=kind,
        thought=thought,
        plan=plan,
        call=call,
        result=result,
        ok=problem is None,
        problem=problem,
        tokens=tokens,
        seconds=round(seconds, 4),
    )
