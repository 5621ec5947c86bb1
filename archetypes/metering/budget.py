"""The one meter: what a run has spent, and whether it may spend more."""

import threading
import time
from math import inf
from typing import Literal

from archetypes._types.limits import Limits
from archetypes._types.signals import Stop
from archetypes._types.steps import Usage, add_usage, no_usage

Kind = Literal["model_calls", "tool_calls"]


class Budget:
    """Parallel branches share one, and an inner agent's lies within its caller's."""

    def __init__(self, limits: Limits, outer: "Budget | None" = None) -> None:
        self.limits, self._outer = limits, outer
        self.lock: threading.RLock = outer.lock if outer else threading.RLock()
        self._longest_call: float = min(limits.tool_seconds, outer._longest_call if outer else inf)
        self.usage = no_usage()
        self._tokens = 0  # one silent reply makes the usage unknown, but the others still count
        self._started = time.monotonic()

    def restore(self, usage: Usage, tokens: int) -> None:
        """Takes up a turn that has spent this much already."""
        self.usage, self._tokens = usage, tokens

    def add(self, usage: Usage) -> None:
        with self.lock:
            self.usage = add_usage(self.usage, usage)
            self._tokens += (usage["input_tokens"] or 0) + (usage["output_tokens"] or 0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @seconds.setter
    def seconds(self, spent: float) -> None:
        self._started = time.monotonic() - spent

    @property
    def seconds_left(self) -> float:
        return self.limits.seconds - self.seconds

    @property
    def tool_seconds(self) -> float:
        """For one call that starts now."""
        return min(self._longest_call, self.seconds_left)

    def left(self, name: Kind | Literal["tokens"]) -> int:
        return self._tightest(name)._own_left(name)

    def reached(self, name: Kind | Literal["tokens", "seconds"]) -> Stop:
        limits = self.limits if name == "seconds" else self._tightest(name).limits
        return Stop(f"the limit {name}={getattr(limits, name)} was reached")

    def check(self, kind: Kind) -> None:
        """Raises `Stop` unless one more call of this kind may be made."""
        if self.seconds_left <= 0:
            raise self.reached("seconds")
        if self.left(kind) <= 0:
            raise self.reached(kind)
        if kind == "model_calls" and self.left("tokens") <= 0:
            raise self.reached("tokens")

    def _own_left(self, name: Kind | Literal["tokens"]) -> int:
        return getattr(self.limits, name) - (self._tokens if name == "tokens" else self.usage[name])

    def _tightest(self, name: Kind | Literal["tokens"]) -> "Budget":
        outer = self._outer and self._outer._tightest(name)
        return outer if outer and outer._own_left(name) < self._own_left(name) else self
