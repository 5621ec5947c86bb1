"""One run, turn by turn. A single question is a dialogue of one turn."""

import time
from collections.abc import Callable
from functools import reduce
from typing import Any

from archetypes._types.steps import add_usage, no_usage
from archetypes.compare.common.results import Turn
from archetypes.compare.common.states import as_stored, changes_between, sets_in, snapshot
from archetypes.compare.common.tasks import Task, World
from archetypes.compare.contestants.thread import Reply, Thread
from archetypes.compare.running.changes import WriteWatcher, mark_changes
from archetypes.compare.running.simulated_user import SimulatedUser
from archetypes.kit import Usage


class Dialogue:
    """Another thread may read it at any time, to report a run that is stuck.

    Attributes:
        waiting_since: When the agent or the user was last asked.
        is_abandoned: Once set, no further turn is begun.
    """

    def __init__(
        self, task: Task, thread: Thread, user: SimulatedUser | None, max_turns: int
    ) -> None:
        self._task, self._thread, self._user, self._max_turns = task, thread, user, max_turns
        self._turns: list[Turn] = []
        self._replies: list[Reply] = []
        self._steps: list[dict[str, Any]] = []
        self._state: dict[str, Any] = {"end_state": None}
        self._asked: str | None = None  # the message that has no reply yet
        self._ending: str | None = None
        self._watcher = WriteWatcher(World(()), None)
        self._seconds = 0.0
        self.waiting_since = time.monotonic()
        self.is_users_turn = self.is_abandoned = False

    def hold(self, world: World, ask: Callable[[Thread, str], Reply]) -> None:
        before = snapshot(world.end_state())
        self._watcher = WriteWatcher(world, before)
        self._thread.callbacks.append(self._watcher)
        closing = {t.name for t in world.tools if (t.metadata or {}).get("ends_conversation")}
        try:
            while not self._ending and (message := self._next_message()) is not None:
                self._asked, self.waiting_since = message, time.monotonic()
                reply = ask(self._thread, message)
                self._add(reply)
                if any(s["ok"] and s["call"] and s["call"]["name"] in closing for s in reply.steps):
                    self._ending = "tool"
        except Exception:
            self.cut_short()
            raise
        finally:
            self._state["end_state"] = after = snapshot(world.end_state())
            if after is not None:
                self._state["changes"] = list(changes_between(before, after))
            if sets := list(sets_in(after)):
                self._state["sets"] = sets
            mark_changes(self._steps, world.tools, before, after)

    def cut_short(self) -> None:
        """What a turn did before it failed is what its meter saw."""
        self.is_abandoned = True
        if self._asked is not None and len(self._thread.tracers) > len(self._replies):
            tracer = self._thread.tracers[-1]
            self._add(Reply("", "stopped", None, list(tracer.steps), tracer.usage), "error")

    def fields(self) -> dict[str, Any]:
        """Those of a `Result`. The answer and the status are the last turn's."""
        last = self._replies[-1] if self._replies else None
        reports = [reply.report for reply in self._replies if reply.report]
        found: dict[str, Any] = {
            "answer": last.answer if last else "",
            "status": last and last.status,
            "reason": last and last.reason,
            "usage": self._usage(),
            "seconds": round(max(0, self._seconds - self._watcher.seconds), 4),
            "report": reports[-1] if reports else None,
            "steps": list(self._steps),
            "path": [node for tracer in self._thread.tracers for node in tracer.path],
        }
        if self._task.is_conversation:
            found |= {"dialogue": list(self._turns), "ending": self._ending}
        return found | self._state

    def _usage(self) -> Usage | None:
        """A graph's turn with no model call has unknown tokens, unless other turns show theirs."""
        spent = [reply.usage for reply in self._replies]
        if not spent:
            return None
        if any(each["model_calls"] for each in spent):
            spent = [
                each if each["model_calls"] else no_usage() | {"tool_calls": each["tool_calls"]}
                for each in spent
            ]
        return reduce(add_usage, spent)

    def _next_message(self) -> str | None:
        if self.is_abandoned:
            return None
        if not self._user:
            unsaid = (self._task.turns or (self._task.question,))[len(self._turns) :]
            message = unsaid[0] if unsaid else None
        elif len(self._turns) >= self._max_turns and not self._user.is_done:
            self._ending = "max_turns"
            return None
        else:
            self.waiting_since, self.is_users_turn = time.monotonic(), True
            message = self._user.next_message(self._turns)
            self.waiting_since, self.is_users_turn = time.monotonic(), False
        self._ending = "user" if message is None else None
        return None if self.is_abandoned else message

    def _add(self, reply: Reply, status: Any = None) -> None:
        if (message := self._asked) is None:  # it was given up on
            return
        self._asked = None
        self._seconds += time.monotonic() - self.waiting_since
        self._replies.append(reply)
        self._steps += self._watcher.with_changes(as_stored(reply.steps))
        self._turns.append(
            Turn(
                user=message,
                answer=reply.answer,
                status=status or reply.status,
                reason=reply.reason,
                steps=len(reply.steps),
                approvals=self._thread.approvals,
            )
        )
