"""Where runs happen, here or on a Ray worker. Whatever goes wrong in one becomes its result."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from langchain_core.globals import get_llm_cache, set_llm_cache

from archetypes.compare.common.results import ModelCall, by_model, total
from archetypes.compare.common.settings import Settings
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants.contestant import Contestant
from archetypes.compare.contestants.lineup import choose
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.contestants.thread import Thread
from archetypes.compare.fingerprints import digests
from archetypes.compare.logs.replay import NoRealTools
from archetypes.compare.running.dialogue import Dialogue
from archetypes.compare.running.equipment import Equipment
from archetypes.compare.running.refusal import Trouble, trouble_in
from archetypes.compare.running.simulated_user import SimulatedUser, UserFailed
from archetypes.concurrency import in_thread
from archetypes.errors import InputError
from archetypes.loading import one_line
from archetypes.models.recording.file import Disk
from archetypes.models.recording.model import Recording

# The fields of a `Result` that come from running, as opposed to the task and the scorer.
# It may also have `trouble`, which slows or ends the comparison, and `user_failure`.
Attempt = dict[str, Any]
_FAILURES_IN_AN_OUTAGE = 5
_USER_SECONDS = 900


class _Stuck(Exception):
    """A turn is still going, well past its limit."""


class Arena:
    """`disk` holds the recording, in place of this machine's file."""

    def __init__(self, settings: Settings, disk: Disk | None = None) -> None:
        if settings.offline and not settings.recording:
            raise InputError("--offline replays a recording; name it with --recording FILE")
        self.recording = None
        if settings.recording:
            disk = disk or Disk(Path(settings.recording).expanduser())
            self.recording = Recording(disk, settings.offline)
        self.model = ModelChoice(settings.model, settings.base_url, self.recording)
        self.contestants = choose(settings, self.model)
        self.equipment = Equipment(settings)
        self.user = self.model.other(settings.user_model, settings.user_base_url)
        self._settings = settings
        self._failures_in_a_row = self._user_failures_in_a_row = 0

    @property
    def fingerprint(self) -> str:
        every = [each.fingerprint for each in self.contestants.values()]
        every += [self.user.fingerprint] if self._settings.user_model else []
        return digests.of_data([self.equipment.fingerprint, every])

    def recorded(self, label: str, repeat: int) -> AbstractContextManager[None]:
        """`label` keeps apart the contestants' own models, which may differ only by server."""
        return self.recording.of_a_run(f" of {label}", repeat) if self.recording else nullcontext()

    def attempt(
        self,
        task: Task,
        label: str,
        repeat: int,
        before_call: Callable[[], None] = lambda: None,
        spend: Callable[[ModelCall], None] = lambda call: None,
    ) -> Attempt:
        """`before_call` may refuse a model call by raising, and `spend` is told of each."""
        contestant = self.contestants[label]

        def tally_of(named: Callable[[ModelCall], ModelCall]) -> Tally:
            def after_call(call: ModelCall) -> ModelCall:
                spend(call := named(call))
                return call

            return Tally(before_call, after_call)

        tally, users_tally = tally_of(contestant.named), tally_of(self.user.named)
        is_conversation = task.is_conversation or bool(task.logged)
        thread = Thread(contestant.limits, tally, task.history, is_conversation=is_conversation)
        if task.logged:
            thread.callbacks.append(NoRealTools(self._settings.live_reads))
        user = SimulatedUser(task.user, self.user, users_tally) if task.user else None
        dialogue = Dialogue(task, thread, user, self._settings.max_turns)
        with self.recorded(label, repeat):
            failure = self._hold(dialogue, contestant, task)
        attempt = dialogue.fields()
        if failure:
            usage = attempt["usage"]
            reason = str(failure) if isinstance(failure, _Stuck) else one_line(failure)
            has_spent = usage and (usage["model_calls"] or usage["tool_calls"])
            attempt |= {"status": "error", "reason": reason, "answer": ""}
            attempt["usage"] = usage if has_spent else None
        if tally.calls or tally.errors:
            has_failed = tally.errors and not tally.calls
            self._failures_in_a_row = self._failures_in_a_row + 1 if has_failed else 0
        keeps_failing = self._failures_in_a_row >= _FAILURES_IN_AN_OUTAGE
        calls = _calls(contestant, tally, attempt["usage"])
        if attempt["usage"] and calls:
            attempt["usage"] = attempt["usage"] | total(calls)
        attempt |= {"calls": calls, "tokens_by_model": by_model(calls)}
        attempt["trouble"] = trouble_in(tally.errors, contestant.models, keeps_failing)
        if user:
            users_calls = list(users_tally.calls)
            attempt |= {"user_calls": users_calls, "user_tokens": by_model(users_calls)}
            if isinstance(failure, UserFailed):
                self._user_failures_in_a_row += 1
                attempt["user_failure"] = str(failure)
                attempt["trouble"] = attempt["trouble"] or self._users_trouble(users_tally)
            else:
                self._user_failures_in_a_row = 0
        return attempt

    def _hold(self, dialogue: Dialogue, contestant: Contestant, task: Task) -> BaseException | None:
        def hold() -> None:
            with self.equipment.open(task) as world:
                with self.recorded(contestant.label, repeat=0):  # all repeats get the same agent
                    built = contestant.build(world.tools, task)
                dialogue.hold(world, built.ask)

        # An agent stops itself at its limit. This catches one that is stuck inside a call.
        limits, running = contestant.limits, in_thread(hold)
        patience = min(limits.seconds + limits.tool_seconds, threading.TIMEOUT_MAX)
        while True:
            allowed = _USER_SECONDS if dialogue.is_users_turn else patience
            left = dialogue.waiting_since + allowed - time.monotonic()
            if wait([running], max(0.01, min(left, patience, _USER_SECONDS))).done:
                return running.exception()
            if left <= 0:
                dialogue.cut_short()
                kind = UserFailed if dialogue.is_users_turn else _Stuck
                return kind(f"still running after {allowed:g} s")

    def _users_trouble(self, tally: Tally) -> Trouble | None:
        """Its runs are left to be made later, and are never a contestant's errors."""
        keeps_failing = self._user_failures_in_a_row >= _FAILURES_IN_AN_OUTAGE
        trouble = trouble_in(tally.errors, [self.user], keeps_failing)
        return trouble and trouble._replace(
            cause=f"The simulated user: {trouble.cause}", is_error=False
        )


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
    if tally.were_errors_replayed == {True}:
        rest["replayed"] = True
    return [*calls, contestant.model.named(rest) if contestant.model else rest]
