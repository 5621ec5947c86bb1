"""The life of one write, kept in the checkpointer so that it holds across crashes and processes.

    not started ──claimed──▶ started ──▶ done: whoever comes later is given its result
         ▲                    │  └── the tool calls `interrupt` ──▶ it may be claimed again
         └──── "approve" ─────┴── its run has died: the user is asked, with a question of its own

Of those who claim a start, only the first runs the tool, and the others are told that it is in
hand. So a write runs once, and once more for each time that the user approves after being told
that it may have taken effect.
"""

import json
import os
import socket
import time
from hashlib import sha256
from typing import Any, Literal
from uuid import uuid4

from langchain_core.messages import ToolCall
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from archetypes._engine.migrations import upgrade as migrations
from archetypes._engine.thread.marks import Marks, written
from archetypes._engine.turn.turn import Turn
from archetypes._types.approvals import IN_HAND, QUESTION, approves, question_about
from archetypes._types.json_text import to_json

CHANNEL = "archetypes_write"
Mark = dict[str, Any]
_running_here: set[str] = set()


class Journal:
    """The marks lie at the turn's anchor: a checkpoint that even a forked resume has in common."""

    def __init__(self, turn: Turn, marks: Marks, asked: ToolCall) -> None:
        self._turn, self._marks, self._asked = turn, marks, asked
        self._key = _digest(asked["id"], asked["name"], asked["args"])
        self._anchor: str = turn.state.get("archetypes_anchor") or marks.here
        self._token = uuid4().hex
        self._writes = 0  # middleware may make several of one call
        self._claimed: Mark | None = None
        self.done: Mark | None = None

    async def start(self, call: ToolCall) -> Literal["run", "done", "in doubt"]:
        """Claims the write, or pauses to ask about an earlier start."""
        await self._wait_until_saved()
        self._writes += 1
        while True:
            if (marks := await self._read()) is None:  # as with durability="exit"
                return "run"
            if done := [mark for mark in marks if mark["event"] == "done"]:
                self.done = done[0]
                return "done"
            marks = [mark for mark in marks if mark["write"] == self._writes]
            starts = [mark for mark in marks if mark["event"] == "started"]
            last = max(starts, key=lambda mark: mark["attempt"], default=None)
            if last and last["token"] == self._token:
                self._claimed = last
                return "run"
            ended = [mark["attempt"] for mark in marks if mark["event"] == "paused"]
            if last and last["attempt"] not in ended and not self._may_run_again(call, last):
                return "in doubt"
            _running_here.add(self._token)
            await self._claim(last["attempt"] + 1 if last else 1)

    async def pause(self) -> None:
        if self._claimed:
            await self._put(self._claimed | {"event": "paused"})

    async def finish(self, outcome: Mark) -> None:
        """Keeps the outcome, and moves the anchor, so that no checkpoint gathers many marks."""
        if self.done is None and self._claimed:
            self.done = {"event": "done", "checkpoint": self._marks.here, **outcome}
            await self._put(self.done)
        if self.done:
            self._turn.write({"archetypes_anchor": self.done["checkpoint"]})

    def close(self) -> None:
        _running_here.discard(self._token)

    def _may_run_again(self, call: ToolCall, start: Mark) -> bool:
        question_id = start.get("question") or _digest(self._key, self._writes, start["attempt"])
        verdict = approves(self._turn.pauses.answer_to(question_id))
        # While it is still running, a yes is one more copy of the approval that started it.
        if verdict is not False and _is_running(start):
            notice_id = _digest(question_id, "in hand")  # so that no answer to it runs anything
            raise GraphInterrupt([Interrupt(question_about(call, IN_HAND), notice_id)])
        if verdict is None:
            raise GraphInterrupt([Interrupt(question_about(call, QUESTION), question_id)])
        return verdict

    async def _wait_until_saved(self) -> None:
        """A crash must not lose the checkpoints from which a resume finds these marks."""
        turn, marks = self._turn, self._marks
        for namespace in marks.checkpoints:
            is_own = namespace == marks.namespace
            if not (turn.saves_each_step if is_own else turn.invocation.is_saved):
                await marks.wait_for(namespace)
        turn.invocation.is_saved = True

    async def _read(self) -> list[Mark] | None:
        saved = await self._marks.read(self._anchor)
        if saved is None:  # a checkpointer may keep only the latest
            self._anchor = self._marks.here
            if (saved := await self._marks.read(self._anchor)) is None:
                return None
        marks = written(saved, CHANNEL)
        shown = [each.id for each in self._turn.pauses.shown if QUESTION in to_json(each.value)]
        older = migrations.journal_marks(marks, self._asked["id"], shown)
        return [*older, *(mark for mark in marks if mark.get("call") == self._key)]

    async def _claim(self, attempt: int) -> None:
        seconds = self._turn.budget.tool_seconds
        owner = {"host": socket.gethostname(), "pid": os.getpid(), "until": time.time() + seconds}
        start = {"event": "started", "write": self._writes, "attempt": attempt}
        await self._put(start | owner | {"token": self._token})

    async def _put(self, mark: Mark) -> None:
        key = f"{self._key}:{mark['event']}:{mark.get('write')}:{mark.get('attempt')}"
        await self._marks.put(self._anchor, key, CHANNEL, mark | {"call": self._key})


def _is_running(start: Mark) -> bool:
    """On another machine, that is assumed until the call's time limit has passed."""
    if time.time() > start["until"]:
        return False
    if start["host"] != socket.gethostname():
        return True
    if start["pid"] == os.getpid():
        return start["token"] in _running_here
    if os.name != "posix":
        return True
    try:
        os.kill(start["pid"], 0)  # sends no signal
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _digest(*parts: Any) -> str:
    """As long as an interrupt's id, which is how LangGraph knows a resume by id."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return sha256(text.encode()).hexdigest()[:32]
