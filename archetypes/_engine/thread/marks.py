"""Small records beside a thread's checkpoints, saved at once and not when a node ends.

They are pending writes that no task owns. A checkpointer keeps the first write under a key, so of
two processes that put the same mark, both then read the first one's.
"""

import time
from collections.abc import Callable
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from archetypes._engine import upstream
from archetypes.concurrency import sleep

SECONDS_TO_BE_SAVED = 10


class Marks:
    def __init__(
        self, saver: BaseCheckpointSaver[Any], config: RunnableConfig, here: str, is_async: bool
    ) -> None:
        self._saver, self._is_async = saver, is_async
        self._settings = config["configurable"]
        self.checkpoints = upstream.checkpoints_of(config)
        self.here = here
        self.namespace = next(ns for ns, each in self.checkpoints.items() if each == here)

    async def read(self, checkpoint: str, namespace: str | None = None) -> CheckpointTuple | None:
        place = self._place(checkpoint, namespace)
        if self._is_async:
            saved = await self._saver.aget_tuple(place)
        else:
            saved = self._saver.get_tuple(place)
        return saved if saved and saved.checkpoint["id"] == checkpoint else None

    async def parent_of(self, saved: CheckpointTuple) -> CheckpointTuple | None:
        if saved.parent_config is None:
            return None
        place = saved.parent_config["configurable"]
        return await self.read(place["checkpoint_id"], place["checkpoint_ns"])

    async def wait_for(
        self, namespace: str, is_there: Callable[[CheckpointTuple], bool] = bool
    ) -> None:
        """By default LangGraph saves in the background, while the next step runs."""
        if self._settings.get(upstream.DURABILITY) == "exit":
            return
        deadline, pause = time.monotonic() + SECONDS_TO_BE_SAVED, 0.001
        while time.monotonic() < deadline:
            if (saved := await self.read(self.checkpoints[namespace], namespace)) and is_there(
                saved
            ):
                return
            await sleep(pause := min(2 * pause, 0.2), self._is_async)

    async def put(
        self, checkpoint: str, key: str, channel: str, value: Any, namespace: str | None = None
    ) -> None:
        await self.write(checkpoint, namespace, str(uuid5(NAMESPACE_OID, key)), channel, value)

    async def write(
        self, checkpoint: str, namespace: str | None, task: str, channel: str, value: Any
    ) -> None:
        place = self._place(checkpoint, namespace)
        if self._is_async:
            await self._saver.aput_writes(place, [(channel, value)], task)
        else:
            self._saver.put_writes(place, [(channel, value)], task)

    def _place(self, checkpoint: str, namespace: str | None) -> RunnableConfig:
        return RunnableConfig(
            configurable={
                "thread_id": self._settings.get("thread_id"),
                "checkpoint_ns": self.namespace if namespace is None else namespace,
                "checkpoint_id": checkpoint,
            }
        )


def saver_of(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The checkpointer that a running node has, which may be a parent graph's."""
    saver = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def written(saved: CheckpointTuple | None, channel: str, task: str | None = None) -> list[Any]:
    writes = (saved and saved.pending_writes) or ()
    return [value for by, to, value in writes if to == channel and task in (None, by)]
