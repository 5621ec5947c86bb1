"""`approve_writes=True`: stock approval, for every tool that is not `read`."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool

from archetypes.kit.tools import effect_of

Middleware = tuple[AgentMiddleware[Any, Any, Any], ...]


def with_approval(middleware: Middleware, tools: Mapping[str, BaseTool]) -> Middleware:
    asked: dict[str, Any] = {name: True for name, t in tools.items() if effect_of(t) != "read"}
    for place, own in enumerate(middleware):
        if isinstance(own, HumanInTheLoopMiddleware):
            # One list of questions: two would overwrite each other's record of edits.
            merged = copy(own)
            merged.interrupt_on = HumanInTheLoopMiddleware(asked).interrupt_on | own.interrupt_on
            return (*middleware[:place], merged, *middleware[place + 1 :])
    return (HumanInTheLoopMiddleware(asked), *middleware)
