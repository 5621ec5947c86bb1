"""Slow down for a provider's rate limit, and stop when the provider cannot be used."""

import threading
from collections.abc import Callable
from typing import TypeVar

from archetypes.compare.running.refusal import Trouble

T = TypeVar("T")
_RETRIES = 5
_LONGEST_WAIT = 60


class Pace:
    """Each rate limit halves the number of runs at a time, and each success wins some back."""

    def __init__(self, concurrency: int) -> None:
        self._most = self._width = float(concurrency)
        self._one_at_a_time = threading.Lock()
        self.stopped = threading.Event()
        self.cause: str | None = None

    def allows(self, active: int) -> bool:
        return not self.stopped.is_set() and active < int(self._width)

    def patiently(self, work: Callable[[], tuple[T, Trouble | None]]) -> T:
        """Does the work again while its trouble is one that passes."""
        outcome, trouble = work()
        if trouble and trouble.passes:
            self._width = max(1.0, self._width / 2)
            with self._one_at_a_time:
                for tries in range(_RETRIES):
                    if self.stopped.wait(min(trouble.wait or 2**tries, _LONGEST_WAIT)):
                        break
                    outcome, trouble = work()
                    if not (trouble and trouble.passes):
                        break
                self._stop_for(trouble)
        self._stop_for(trouble)
        self._width = min(self._most, self._width + 1 / self._width)
        return outcome

    def _stop_for(self, trouble: Trouble | None) -> None:
        if trouble:
            self.cause = self.cause or trouble.cause
            self.stopped.set()
