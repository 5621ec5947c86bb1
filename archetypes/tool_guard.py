"""The one guard round a tool call: a deadline, and a failure that the model can read.

The engine makes each call through it, and so do the baselines that it is compared with.
"""

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from archetypes._types.limits import Limits
from archetypes._types.results import (
    as_outputs,
    error_message,
    make_safe,
    results_in,
    with_its_data,
)
from archetypes._types.steps import Problem
from archetypes._types.tools import marks_of
from archetypes.concurrency import OutOfTime, Work, within

UNKNOWN = "Its outcome is unknown: it may have taken effect. Check before you try again."
# By name, since each HTTP and database client has classes of its own for these.
_CUT_MIDWAY = re.compile(r"Timeout|ConnectionReset|Disconnected|ReadError|RemoteProtocolError")
_NEVER_SENT = re.compile(r"ConnectTimeout|PoolTimeout")


class Overdue(TimeoutError):
    """The call's own deadline has passed. It may still be running."""


async def in_time(work: Work[Any], seconds: float, is_async: bool) -> Any:
    try:
        returned = await within(seconds, work, is_async)
    except OutOfTime:
        raise Overdue(f"timed out after {seconds:.3g} seconds") from None
    return with_its_data(returned) if isinstance(returned, ToolMessage) else returned


def problem_of(error: BaseException, marks: Mapping[str, Any]) -> Problem:
    """A write that was cut off midway may have arrived."""
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    may_have_arrived = _CUT_MIDWAY.search(names) and not _NEVER_SENT.search(names)
    return "outcome unknown" if may_have_arrived and marks.get("effect") != "read" else "failed"


def failure(call: ToolCall, error: BaseException, problem: Problem) -> ToolMessage:
    cause = str(error) if isinstance(error, Overdue) else f"{type(error).__name__}: {error}"
    if problem == "outcome unknown":
        return error_message(call, f"Error: outcome unknown ({cause}). {UNKNOWN}")
    return error_message(call, f"Error: {cause}")


async def guarded(
    call: ToolCall, tool: BaseTool | None, work: Work[Any], limits: Limits, is_async: bool
) -> Any:
    """All of it at once, for a graph that the kit did not build. `work` gives a `ToolMessage`."""
    try:
        returned = await in_time(work, limits.tool_seconds, is_async)
    except GraphBubbleUp:
        raise
    except Exception as error:
        returned = failure(call, error, problem_of(error, marks_of(tool)))
    for result in results_in(as_outputs(returned), call):
        make_safe(result, limits.result_chars)
    return returned
