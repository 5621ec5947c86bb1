"""One `invoke` or `stream` of an agent, and what it knows of the agent that called it."""

from collections.abc import Hashable
from contextlib import ExitStack
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig

from archetypes._engine.turn.writes import Keys, Write
from archetypes._types.limits import Limits
from archetypes._types.steps import Mismatch, Step, Usage
from archetypes.metering.budget import Budget
from archetypes.metering.meter import current

# Keys of `configurable`. LangGraph stores none that begins with two underscores.
SCOPE, INVOCATION = "__archetypes_scope", "__archetypes_invocation"


class Caller(Protocol):
    """All that an inner agent sees of the turn around it."""

    budget: Budget
    approves: bool
    can_pause: bool

    @property
    def is_wanted(self) -> bool: ...
    def spend(self, usage: Usage) -> None: ...
    def record(self, step: Step) -> None: ...
    def writes(self) -> list[Write]: ...
    def begin_write(self, step: Step) -> None: ...
    def report(self, mismatch: Mismatch) -> None: ...
    def meets(self, inner_agent: str) -> bool: ...


class Invocation:
    """All the nodes of one run share it."""

    def __init__(self, limits: Limits, config: RunnableConfig | None) -> None:
        # A tool's own thread has no context variables, but may have been given the config.
        caller: Any = current.get() or (config or {}).get("configurable", {}).get(SCOPE)
        self.outer: Caller | None = caller
        self.budget = Budget(limits, self.outer.budget if self.outer else None)
        self.first_checkpoint: str | None = None
        self.is_saved = False
        self.write_keys: Keys = {}
        self.batch: Any = None  # of the calls that are being run
        self.held: dict[Hashable, Any] = {}  # for its nodes, until it ends
        self.closing = ExitStack()
