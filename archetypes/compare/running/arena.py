"""Where runs happen, here or on a Ray worker. Whatever goes wrong in one becomes its result."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any

from langchain_core.globals import get_llm_cache, set_llm_cache

from archetypes._engine.concurrency import in_thread
from archetypes.compare.contestants.contestant import Contestant, choose
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.fingerprints import digests
from archetypes.compare.results import Tokens
from archetypes.compare.running.equipment import Equipment
from archetypes.compare.running.refusal import lasting_refusal
from archetypes.compare.settings import Settings
from archetypes.compare.tasks import Task
from archetypes.loading import one_line

# The fields of a `Result` that come from running, as opposed to the task and the scorer.
# A failed one may also have `refusal`, which ends the comparison.
Attempt = dict[str, Any]


class Arena:
    def __init__(self, settings: Settings) -> None:
        self.model = ModelChoice(settings.model, settings.base_url)
        self.contestants = choose(settings, self.model)
        self.equipment = Equipment(settings)

    @property
    def fingerprint(self) -> str:
        every = [each.fingerprint for each in self.contestants.values()]
        return digests.of_data([self.equipment.fingerprint, every])

    def attempt(self, task: Task, label: str) -> Attempt:
        contestant = self.contestants[label]
        meter, started = contestant.meter(), time.perf_counter()
        # An agent stops itself at its limit. This catches one that is stuck inside a call.
        limits = contestant.limits
        patience = min(limits.seconds + limits.tool_seconds, threading.TIMEOUT_MAX)
        running = in_thread(lambda: self._ask(contestant, task, meter))
        if not wait([running], patience).done:
            attempt = failed(f"still running after {patience:g} s", patience)
        elif error := running.exception():
            attempt = failed(one_line(error), time.perf_counter() - started)
            attempt["refusal"] = lasting_refusal(meter.errors, contestant.models)
        else:
            attempt = running.result()
        spent = _tokens_by_model(contestant, meter, attempt["usage"])
        return attempt | {"path": list(meter.path), "tokens_by_model": spent}

    def _ask(self, contestant: Contestant, task: Task, meter: Tally) -> Attempt:
        with self.equipment.open(task) as world:
            ask = contestant.build(world.tools, task).ask
            started = time.perf_counter()  # an agent's time leaves out set-up
            out = ask(task.question, meter)
            seconds = time.perf_counter() - started
            # As it will be stored, so that scoring it again gives the same.
            end_state, steps = json.loads(
                json.dumps([world.end_state(), out["steps"]], default=str)
            )
        return {
            "answer": str(out["messages"][-1].text),
            "status": out["status"],
            "reason": out.get("reason"),
            "usage": out["usage"],
            "seconds": round(seconds, 4),
            "report": out.get("report") or None,
            "end_state": end_state,
            "steps": steps,
        }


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


@contextmanager
def without_model_cache() -> Iterator[None]:
    """With LangChain's global cache, only the first to ask would pay, and repeats would agree."""
    cache = get_llm_cache()
    set_llm_cache(None)
    try:
        yield
    finally:
        set_llm_cache(cache)


def _tokens_by_model(contestant: Contestant, meter: Tally, usage: Any) -> dict[str, Tokens]:
    names = {choice.own_name or "": choice.name for choice in contestant.models}
    spent = {names.get(name, name): tokens for name, tokens in meter.by_model.copy().items()}
    if usage and usage["model_calls"] and len(spent) < 2:
        # An archetype also counts a reply that its client raised an error for.
        name = next(iter(spent), contestant.model.name if contestant.model else "")
        counts = Tokens(input_tokens=usage["input_tokens"], output_tokens=usage["output_tokens"])
        return {name: counts}
    return spent
