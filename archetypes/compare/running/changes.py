"""Tell the writes that took effect from those that only returned."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool

from archetypes.compare.common.states import Change, changes_between, snapshot
from archetypes.compare.common.tasks import World
from archetypes.kit import effect_of, is_marked
from archetypes.metering.meter import call_in

_WAIT_SECONDS = 0.1


class WriteWatcher(BaseCallbackHandler):
    """Looks at the world's state after each call that may have written.

    Such calls take turns, so that each is known by its own changes. None waits long for that.

    Attributes:
        seconds: Spent on looking, which is no part of the agent's time.
    """

    ignore_llm = ignore_chat_model = ignore_chain = True

    def __init__(self, world: World, state: Any) -> None:
        self._world, self._state = world, state
        self._writers = {
            t.name for t in world.tools if effect_of(t) != "read" and state is not None
        }
        self._open: dict[UUID, tuple[tuple[str, str], bool]] = {}
        self._writes: dict[tuple[str, str], deque[tuple[int, list[Change]]]] = defaultdict(deque)
        self._numbers = count(1)
        self._one_at_a_time = threading.Lock()
        self.seconds = 0.0

    def with_changes(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A model may use an id again, and a call that was retried has one step."""
        calls = [((s["call"]["id"], s["call"]["name"]), s) for s in steps if s["call"]]
        last = dict(calls)
        for key, step in calls:
            writes = self._writes[key]
            for _ in range(len(writes) if step is last[key] else min(1, len(writes))):
                number, changes = writes.popleft()
                if changes:
                    step |= {"nth_write": number, "changes": step.get("changes", []) + changes}
        return steps

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        if (call := call_in(serialized, input_str, run))["name"] in self._writers:
            has_turn = self._one_at_a_time.acquire(timeout=_WAIT_SECONDS)
            self._open[run["run_id"]] = (call["id"], call["name"]), has_turn

    def on_tool_end(self, output: Any, **run: Any) -> None:
        if run["run_id"] not in self._open:
            return
        (key, has_turn), started = self._open.pop(run["run_id"]), time.monotonic()
        with suppress(Exception):  # a slow call beside this one may be changing the state
            before, self._state = self._state, snapshot(self._world.end_state())
            changes = list(changes_between(before, self._state))
            self._writes[key].append((next(self._numbers), changes))
        self.seconds += time.monotonic() - started
        if has_turn:
            self._one_at_a_time.release()

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self.on_tool_end(None, **run)


def mark_changes(
    steps: Sequence[dict[str, Any]], tools: Sequence[BaseTool], before: Any, after: Any
) -> None:
    """Sets `wrote` on each write, or `changed` to False if the end state is as it was.

    An unmarked tool may only read, so where there is a state, only a change makes it a write.
    """
    writers = {t.name for t in tools if effect_of(t) != "read" and (after is None or is_marked(t))}
    for step in steps:
        if "changes" in step:
            step["wrote"] = True
        elif step["call"] and step["ok"] and step["call"]["name"] in writers:
            step |= {"changed": False} if after is not None and before == after else {"wrote": True}
