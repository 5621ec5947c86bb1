"""Where runs happen, here or on a Ray worker. Whatever goes wrong in one becomes its result."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from langchain_core.globals import get_llm_cache, set_llm_cache

from archetypes._engine.concurrency import in_thread
from archetypes.compare.contestants.contestant import Contestant, choose
from archetypes.compare.contestants.metering import Tally, by_model, total
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.contestants.thread import Thread
from archetypes.compare.fingerprints import digests
from archetypes.compare.results import ModelCall
from archetypes.compare.running.changes import mark_changes
from archetypes.compare.running.equipment import Equipment
from archetypes.compare.running.refusal import trouble_in
from archetypes.compare.settings import Settings
from archetypes.compare.tasks import Task
from archetypes.loading import one_line

# The fields of a `Result` that come from running, as opposed to the task and the scorer.
# It may also have `trouble`, which slows or ends the comparison.
Attempt = dict[str, Any]
_FAILURES_IN_AN_OUTAGE = 5


class Arena:
    def __init__(self, settings: Settings) -> None:
        self.model = ModelChoice(settings.model, settings.base_url)
        self.contestants = choose(settings, self.model)
        self.equipment = Equipment(settings)
        self._failures_in_a_row = 0

    @property
    def fingerprint(self) -> str:
        every = [each.fingerprint for each in self.contestants.values()]
        return digests.of_data([self.equipment.fingerprint, every])

    def attempt(
        self,
        task: Task,
        label: str,
        before_call: Callable[[], None] = lambda: None,
        spend: Callable[[ModelCall], None] = lambda call: None,
    ) -> Attempt:
        """`before_call` may refuse a model call by raising, and `spend` is told of each."""
        contestant = self.contestants[label]

        def after_call(call: ModelCall) -> ModelCall:
            spend(call := contestant.named(call))
            return call

        tally, started = Tally(before_call, after_call), time.perf_counter()
        meter = Thread(contestant.limits, tally)
        # An agent stops itself at its limit. This catches one that is stuck inside a call.
        limits = contestant.limits
        patience = min(limits.seconds + limits.tool_seconds, threading.TIMEOUT_MAX)
        running = in_thread(lambda: self._ask(contestant, task, meter))
        if not wait([running], patience).done:
            attempt = _unfinished(f"still running after {patience:g} s", patience, meter)
        elif error := running.exception():
            attempt = _unfinished(one_line(error), time.perf_counter() - started, meter)
        else:
            attempt = running.result()
        if tally.calls or tally.errors:
            has_failed = tally.errors and not tally.calls
            self._failures_in_a_row = self._failures_in_a_row + 1 if has_failed else 0
        keeps_failing = self._failures_in_a_row >= _FAILURES_IN_AN_OUTAGE
        calls = _calls(contestant, tally, attempt["usage"])
        if attempt["usage"] and calls:
            attempt["usage"] = attempt["usage"] | total(calls)
        return attempt | {
            "path": meter.tracers[-1].path if meter.tracers else [],
            "calls": calls,
            "tokens_by_model": by_model(calls),
            "trouble": trouble_in(tally.errors, contestant.models, keeps_failing),
        }

    def _ask(self, contestant: Contestant, task: Task, meter: Thread) -> Attempt:
        with self.equipment.open(task) as world:
            ask, before = contestant.build(world.tools, task).ask, _as_stored(world.end_state())
            started = time.perf_counter()  # an agent's time leaves out set-up
            try:
                out = ask(meter, task.question)
            except Exception as error:
                attempt = _unfinished(one_line(error), time.perf_counter() - started, meter)
            else:
                seconds = round(time.perf_counter() - started, 4)
                attempt = _as_stored(out._asdict()) | {"seconds": seconds}
            attempt["end_state"] = _as_stored(world.end_state())
            mark_changes(attempt["steps"], world.tools, before, attempt["end_state"])
        return attempt


def failed(reason: str, seconds: float) -> Attempt:
    return {
        "answer": "",
        "status": "error",
        "reason": reason,
        "usage": None,
        "seconds": round(seconds, 4),
        "report": None,
        "end_state": None,
        "steps": [],
    }


def _unfinished(reason: str, seconds: float, meter: Thread) -> Attempt:
    """What a run did before it failed is what the meter saw."""
    if not meter.tracers:
        return failed(reason, seconds)
    usage, steps = meter.tracers[-1].usage, list(meter.tracers[-1].steps)
    has_spent = usage["model_calls"] or usage["tool_calls"]
    return failed(reason, seconds) | {
        "usage": usage if has_spent else None,
        "steps": _as_stored(steps),
    }


def _as_stored(value: Any) -> Any:
    """So that scoring it again gives the same."""
    return json.loads(json.dumps(value, default=str))


@contextmanager
def without_model_cache() -> Iterator[None]:
    """With LangChain's global cache, only the first to ask would pay, and repeats would agree."""
    cache = get_llm_cache()
    set_llm_cache(None)
    try:
        yield
    finally:
        set_llm_cache(cache)


def _calls(contestant: Contestant, tally: Tally, usage: Any) -> list[ModelCall]:
    """An archetype also counts a reply that its client raised an error for."""
    calls = list(tally.calls)
    seen = total(calls)
    if not usage or not usage["model_calls"] or seen["input_tokens"] is None:
        return calls
    rest = ModelCall(model="", input_tokens=None, output_tokens=None)
    if usage["input_tokens"] is not None:
        rest["input_tokens"] = max(0, usage["input_tokens"] - seen["input_tokens"])
        rest["output_tokens"] = max(0, usage["output_tokens"] - seen["output_tokens"])
    if rest["input_tokens"] == 0:
        return calls
    return [*calls, contestant.model.named(rest) if contestant.model else rest]
