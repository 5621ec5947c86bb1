"""Records each write before it runs, so that one cut short by a crash is not rerun unasked."""

from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.types import interrupt

from archetypes._engine.thread.turn import Turn

CHANNEL = "archetypes_write"
QUESTION = (
    "This call had started when the run was cut short, and may have taken effect. Run it again?"
)


class Journal:
    """Marks are pending writes of the current checkpoint, which is where a resume starts."""

    def __init__(self, turn: Turn, call: ToolCall) -> None:
        self._is_async, self._call, self._marks = turn.is_async, call, 0
        saver: Any = turn.config["configurable"].get(CONFIG_KEY_CHECKPOINTER)
        self._saver = saver if isinstance(saver, BaseCheckpointSaver) else None
        info: Any = turn.runtime.execution_info
        self._checkpoint = RunnableConfig(
            configurable={
                "thread_id": turn.config["configurable"].get("thread_id"),
                # The node's namespace is its graph's, plus a last part for the task.
                "checkpoint_ns": info.checkpoint_ns.rpartition("|")[0],
                "checkpoint_id": info.checkpoint_id,
            }
        )

    async def may_start(self) -> bool:
        """Asks in the form of `HumanInTheLoopMiddleware`, if an earlier start never ended."""
        if self._saver is None:
            return True
        if self._is_async:
            saved = await self._saver.aget_tuple(self._checkpoint)
        else:
            saved = self._saver.get_tuple(self._checkpoint)
        marks = [
            value["event"]
            for _, channel, value in (saved and saved.pending_writes) or ()
            if channel == CHANNEL and value["call_id"] == self._call["id"]
        ]
        self._marks = len(marks)
        # A resume replays earlier answers, so each crash needs a question of its own.
        crashes = marks.count("started") - marks.count("paused")
        if not all(self._approved() for _ in range(crashes)):
            return False
        await self.mark("started")
        return True

    async def mark(self, event: str) -> None:
        if self._saver is None:
            return
        self._marks += 1
        task_id = str(uuid5(NAMESPACE_OID, f"{self._call['id']}:{self._marks}"))
        writes = [(CHANNEL, {"call_id": self._call["id"], "event": event})]
        if self._is_async:
            await self._saver.aput_writes(self._checkpoint, writes, task_id)
        else:
            self._saver.put_writes(self._checkpoint, writes, task_id)

    def _approved(self) -> bool:
        name, args = self._call["name"], self._call["args"]
        answer = interrupt(
            {
                "action_requests": [{"name": name, "args": args, "description": QUESTION}],
                "review_configs": [
                    {"action_name": name, "allowed_decisions": ["approve", "reject"]}
                ],
            }
        )
        return answer["decisions"][0]["type"] == "approve"
