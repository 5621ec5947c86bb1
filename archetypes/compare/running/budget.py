"""Start no run and no model call once a comparison has spent its budget."""

import threading
from collections.abc import Iterable, Sequence

from archetypes.compare.common.results import (
    ModelCall,
    Result,
    calls_of,
    really_made,
    token_count,
    total,
)
from archetypes.compare.common.settings import Amount
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.running import prices
from archetypes.errors import InputError


class Budget:
    """Counts every run, those of an earlier command too, with its judge and its simulated user."""

    def __init__(self, amount: Amount | None, user_prices: prices.UserPrices) -> None:
        self._amount, self._prices = amount, user_prices
        self._spent = 0.0
        self._dearest = 0.0
        self._ended = 0
        self._in_progress: dict[object, float] = {}
        self._uncounted: str | None = None
        self._lock = threading.RLock()

    def check_prices(self, models: Iterable[ModelChoice]) -> None:
        if self._amount and self._amount.unit == "USD":
            for model in (each for each in models if not each.is_logged):
                call = ModelCall(model="", input_tokens=1, output_tokens=1)
                if prices.cost([model.named(call)], self._prices) is None:
                    raise InputError(
                        f"--budget needs the price of {model.name}: give --prices IN,OUT in US "
                        "dollars a million tokens, or a budget such as '500k tokens'"
                    )

    def spend(self, run: object, call: ModelCall) -> None:
        """Count a call of a run that is going."""
        if self._amount:
            size = self._size([call]) or 0
            with self._lock:
                self._in_progress[run] = self._in_progress.get(run, 0) + size

    def add(self, result: Result, run: object = None) -> None:
        """Count a run that has ended, in place of its calls so far."""
        if not self._amount:
            return
        parts = [self._size(calls_of(result)), self._size(calls_of(result, of_judge=True))]
        parts.append(self._size(result.get("user_calls", [])))
        size = sum(filter(None, parts))
        with self._lock:
            if None in parts and (run or result["status"] != "error"):
                self._uncounted = result["agent"]
            self._in_progress.pop(run, None)
            self._spent += size
            self._dearest = max(size, self._dearest)
            self._ended += bool(run and size)

    def allows(self, active: int = 0) -> bool:
        """A run that is going counts as the dearest so far, so few are going near the end.

        The first runs may be the cheap ones, so no more go at once than have ended.
        """
        if not self._amount:
            return True
        with self._lock:
            if self._uncounted or active >= max(1, self._ended):
                return False
            reserved = max(active * self._dearest, sum(self._in_progress.values()))
            return self._spent + reserved < self._amount.size * (1 - 1e-9)

    @property
    def ending(self) -> str:
        assert self._amount
        if self._uncounted:
            return (
                f"A run of {self._uncounted} has no known token count or price, so the budget "
                "cannot be kept. To go on, give --prices or drop --budget,"
            )
        form = "${:,.6g}" if self._amount.unit == "USD" else "{:,.0f} tokens"
        spent, size = form.format(self._spent), form.format(self._amount.size)
        return f"The budget is spent: {spent} of {size}. To go on, raise --budget"

    def _size(self, calls: Sequence[ModelCall]) -> float | None:
        assert self._amount
        calls = really_made(calls)
        if self._amount.unit == "USD":
            return prices.cost(calls, self._prices)
        return token_count(total(calls))
