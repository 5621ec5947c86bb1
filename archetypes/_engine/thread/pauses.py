"""A node that pauses: which answer is meant for it, and what it keeps until it runs again.

LangGraph gives a bare `Command(resume=value)` to the first `interrupt` that it meets, and stores
it, so that a later resume gives it again. Here it counts only for a question that the user has
been shown, and it is erased before the next question is put.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from uuid import uuid4

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Interrupt

from archetypes._engine import upstream
from archetypes._engine.thread.marks import written

if TYPE_CHECKING:
    from archetypes._engine.thread.turn import Turn

_INNER_WORK = "archetypes_inner_work"


class Pauses:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._had_bare_answer = False
        self.shown: list[Interrupt] = []  # this node's questions that wait for the user

    async def before_node(self) -> None:
        turn, marks = self._turn, self._turn.marks
        if marks is None:
            return
        self._had_bare_answer = upstream.bare_answer(turn.config) is not None
        may_be_answered = False
        if turn.may_have_run_before:
            own = await marks.read(marks.here)
            outermost = await marks.read(marks.checkpoints[""], "") if marks.namespace else own
            on_show = {question.id for question in _questions(outermost)}
            self.shown = [each for each in _questions(own, turn.task) if each.id in on_show]
            # `update_state` makes a new checkpoint, on which the question is not recorded.
            was_edited = own is not None and own.metadata.get("source") == "update"
            may_be_answered = bool(self.shown) or was_edited
            self._take_up([each for each in written(own, _INNER_WORK) if each["task"] == turn.task])
        if self._had_bare_answer and not may_be_answered:
            upstream.withhold_bare_answer(turn.config)

    def answer_to(self, question_id: str) -> Any:
        config = self._turn.config
        if question_id in (by_id := upstream.answers_by_id(config)):
            return by_id[question_id]
        is_shown = any(question.id == question_id for question in self.shown)
        return upstream.bare_answer(config, use_up=True) if is_shown else None

    async def before_pause(self) -> None:
        turn, marks = self._turn, self._turn.marks
        if marks is None:
            return
        if work := turn.inner_work():
            work |= {"task": turn.task}
            await marks.put(marks.here, uuid4().hex, _INNER_WORK, work)
        if self._had_bare_answer:
            task, channel = upstream.BARE_ANSWER
            await marks.wait_for("", lambda saved: bool(written(saved, channel, task)))
            await marks.write(marks.checkpoints[""], "", task, channel, None)

    def _take_up(self, earlier: list[dict[str, Any]]) -> None:
        """Each pause keeps all that inner agents have done so far, so the fullest is the last."""
        if earlier:
            self._turn.take_up(max(earlier, key=lambda work: len(work["steps"])))


def _questions(saved: CheckpointTuple | None, task: str | None = None) -> list[Interrupt]:
    return [question for each in written(saved, upstream.PAUSED, task) for question in each]
