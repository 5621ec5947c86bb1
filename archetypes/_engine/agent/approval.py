"""`approve_writes=True`: stock approval, for every tool that is not `read`."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langgraph.types import interrupt

from archetypes._types.approvals import approves, question_about
from archetypes._types.tools import effect_of, is_archetype

Middleware = AgentMiddleware[Any, Any, Any]


def needs_approval(tool: BaseTool | None) -> bool:
    """An inner archetype asks for each of its own writes."""
    return tool is not None and effect_of(tool) != "read" and not is_archetype(tool)


def with_approval(middleware: Sequence[Middleware]) -> tuple[Middleware, ...]:
    """One list of questions: a second middleware would overwrite the first's record of edits."""
    if any(isinstance(each, HumanInTheLoopMiddleware) for each in middleware):
        return tuple(middleware)
    return (HumanInTheLoopMiddleware({}), *middleware)


def asking_for(
    middleware: Sequence[Middleware], tools: Mapping[str, BaseTool]
) -> tuple[Middleware, ...]:
    """The first approval middleware is widened to all writes. Its own settings win."""
    own = next(each for each in middleware if isinstance(each, HumanInTheLoopMiddleware))
    writes: dict[str, Any] = {name: True for name, tool in tools.items() if needs_approval(tool)}
    widened = copy(own)
    widened.interrupt_on = HumanInTheLoopMiddleware(writes).interrupt_on | own.interrupt_on
    return tuple(widened if each is own else each for each in middleware)


def is_approved(call: Mapping[str, Any], effect: str | None = None) -> bool:
    """Asks about a write that is about to start, and that no review has seen.

    `effect` goes into the question, for a tool that only some other graph has.
    """
    question = question_about(call, "Tool execution requires approval")
    if effect:
        question["action_requests"][0]["effect"] = effect
    while (verdict := approves(interrupt(question))) is None:
        continue
    return verdict
