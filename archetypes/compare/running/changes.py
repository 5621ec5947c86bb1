"""Tell the writes that took effect from those that only returned."""

import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool

from archetypes.compare.common.states import Change, as_stored, changes_between
from archetypes.compare.common.tasks import World
from archetypes.kit import effect_of, is_marked
from archetypes.metering.meter import call_in

_ERROR = re.compile(
    r"""\W*(?:\w*error|failed|failure|ошибка|не удалось)\b(?!["']?: ?(?:null|none|false|""))""",
    re.IGNORECASE,
)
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
        self._open: dict[UUID, tuple[str, bool]] = {}
        self._changes: dict[str, list[Change]] = {}
        self._one_at_a_time = threading.Lock()
        self.seconds = 0.0

    def with_changes(self, steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for step in steps:
            if step["call"] and (changes := self._changes.pop(step["call"]["id"], None)):
                step["changes"] = changes
        return steps

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        if (call := call_in(serialized, input_str, run))["name"] in self._writers:
            has_turn = self._one_at_a_time.acquire(timeout=_WAIT_SECONDS)
            self._open[run["run_id"]] = call["id"], has_turn

    def on_tool_end(self, output: Any, **run: Any) -> None:
        if run["run_id"] not in self._open:
            return
        (call_id, has_turn), started = self._open.pop(run["run_id"]), time.monotonic()
        with suppress(Exception):  # a slow call beside this one may be changing the state
            before, self._state = self._state, as_stored(self._world.end_state())
            self._changes.setdefault(call_id, []).extend(changes_between(before, self._state))
        self.seconds += time.monotonic() - started
        if has_turn:
            self._one_at_a_time.release()

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self.on_tool_end(None, **run)


def mark_changes(
    steps: Sequence[dict[str, Any]], tools: Sequence[BaseTool], before: Any, after: Any
) -> None:
    """Sets `changed` to False on each write that changed nothing, and `wrote` on the others.

    The end state decides. A result that reads as an error counts only where it cannot: with no
    end state, among several writes, or for an unmarked tool, which may only read.
    """
    writers = {tool.name: tool for tool in tools if effect_of(tool) != "read"}
    writes = [s for s in steps if s["call"] and s["ok"] and s["call"]["name"] in writers]
    said_error = [bool(_ERROR.match((step["result"] or "")[:200])) for step in writes]
    if before != after and all(said_error):
        said_error = [False] * len(writes)
    is_same = after is not None and before == after
    for step, is_error in zip(writes, said_error, strict=True):
        only_writes = is_marked(writers[step["call"]["name"]])
        if (is_error and "changes" not in step) or (is_same and only_writes):
            step["changed"] = False
        elif only_writes or after is None:
            step["wrote"] = True
    for step in steps:
        if "changes" in step:
            step["wrote"] = True
