"""A node that pauses: which answer is meant for it, and what it keeps until it runs again.

LangGraph gives a bare `Command(resume=value)` to the first `interrupt` that it meets, and stores
it, so that a later resume gives it again. Here it counts only for a question that the user has
been shown, and it is erased before the next question is put.
"""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME
from langgraph.types import Interrupt

from archetypes._engine import upstream
from archetypes._engine.thread.marks import Marks, written

_INNER_WORK, _ASKED = "archetypes_inner_work", "archetypes_asked"


class Pauses:
    def __init__(self, marks: Marks | None, config: RunnableConfig, task: str) -> None:
        self._marks, self._config, self._task = marks, config, task
        self._had_bare_answer = False
        self.shown: list[Interrupt] = []  # this node's questions that wait for the user

    async def before_node(self, may_have_run_before: bool) -> dict[str, Any] | None:
        """Returns what the node's inner agents had done when it last paused."""
        if (marks := self._marks) is None:
            return None
        self._had_bare_answer = upstream.bare_answer(self._config) is not None
        may_be_answered, kept = False, []
        if may_have_run_before:
            own = await marks.read(marks.here)
            outermost = await marks.read(marks.checkpoints[""], "") if marks.namespace else own
            on_show = {question.id for question in _questions(outermost)}
            self.shown = [each for each in _questions(own, self._task) if each.id in on_show]
            # `update_state` makes a new checkpoint, on which the question is not recorded.
            was_edited = own is not None and own.metadata.get("source") == "update"
            may_be_answered = bool(self.shown) or was_edited
            kept = [each for each in written(own, _INNER_WORK) if each["task"] == self._task]
        if self._had_bare_answer and not may_be_answered:
            upstream.withhold_bare_answer(self._config)
        # Each pause keeps all that they have done so far, so the fullest is the last.
        return max(kept, key=lambda work: len(work["steps"]), default=None)

    @property
    def bare_answer(self) -> Any:
        return upstream.bare_answer(self._config) if self._had_bare_answer else None

    @property
    def answers_by_id(self) -> Mapping[str, Any]:
        return upstream.answers_by_id(self._config)

    def answer_to(self, question_id: str) -> Any:
        if question_id in self.answers_by_id:
            return self.answers_by_id[question_id]
        is_shown = any(question.id == question_id for question in self.shown)
        return upstream.bare_answer(self._config, use_up=True) if is_shown else None

    async def is_first_of_turn(self) -> bool:
        """Whether the outermost graph has put no other question since it was given its input."""
        if (marks := self._marks) is None:
            return True
        saved = await marks.read(marks.checkpoints[""], "")
        while saved and saved.metadata.get("source") in ("update", "fork"):  # the same pause
            saved = await marks.parent_of(saved)
        if len({*written(saved, _ASKED), *(each.id for each in _questions(saved))}) > 1:
            return False
        while saved and saved.metadata.get("source") != "input":
            if _questions(saved := await marks.parent_of(saved)):
                return False
        return True

    async def before_pause(self, inner_work: dict[str, Any] | None) -> None:
        if (marks := self._marks) is None:
            return
        if inner_work:
            await marks.put(marks.here, uuid4().hex, _INNER_WORK, inner_work | {"task": self._task})
        await self.drop_bare_answer()
        # A task's next question takes the place of its last.
        outermost = marks.checkpoints[""]
        for question in _questions(await marks.read(outermost, "")):
            await marks.put(outermost, question.id, _ASKED, question.id, namespace="")

    async def drop_bare_answer(self) -> None:
        if self._had_bare_answer and (marks := self._marks):
            self._had_bare_answer = False
            upstream.bare_answer(self._config, use_up=True)
            upstream.withhold_bare_answer(self._config)
            await marks.wait_for("", lambda saved: bool(written(saved, RESUME, upstream.NO_TASK)))
            await marks.write(marks.checkpoints[""], "", upstream.NO_TASK, RESUME, None)


def _questions(saved: CheckpointTuple | None, task: str | None = None) -> list[Interrupt]:
    return [question for each in written(saved, INTERRUPT, task) for question in each]
