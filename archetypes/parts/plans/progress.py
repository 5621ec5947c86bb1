"""A plan as far as it has run: which steps may start, and what has come of the others."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, field_serializer

from archetypes.kit import Action, Run, Scratch, Unusable, to_json
from archetypes.kit import Step as Traced
from archetypes.parts.plans.planned import PlannedStep
from archetypes.parts.plans.references import steps_in

_NOT_RUN = "not run"


class Item(BaseModel):
    """One call of a step, and what came of it."""

    to_send: Action | None = Field(default=None, exclude=True)  # is not stored
    call: str = ""  # as it ran; blank if it could not be filled in
    label: str = ""  # how the user is told of it
    call_id: str = ""
    result: str = ""
    problem: str | None = _NOT_RUN
    remark: str = ""  # what a role cannot see from the call and its result

    def record(self, made: Traced) -> None:
        self.result, self.problem = made["result"] or "", made["problem"]
        self.call_id = made["call"]["id"] if made["call"] else ""


class Step(BaseModel):
    number: int
    tool: str
    args: dict[str, Any]
    for_each: Any = None
    when: Any = None
    is_read: bool
    feeds_a_batch: bool = False  # its result may show how many calls a later step makes
    status: Literal["waiting", "running", "done", "skipped", "failed"] = "waiting"
    items: list[Item] = []  # a step is done if any of them is
    failure: str = ""

    def __str__(self) -> str:
        clauses = {"for each of": self.for_each, "when": self.when}
        given = (f"{word} {as_text(value)}" for word, value in clauses.items() if value is not None)
        return " ".join([f"{self.tool}({to_json(self.args)})", *given])

    @property
    def needs(self) -> list[int]:
        return sorted(steps_in(self.args, self.for_each, self.when))

    @property
    def is_batch(self) -> bool:
        return self.for_each is not None

    @property
    def is_one_call(self) -> bool:
        return self.for_each is None and self.when is None

    @property
    def ran_as_planned(self) -> bool:
        """Its one call and that call's result say all that there is to say."""
        return self.status == "done" and not self.is_batch and not self.items[0].remark


class Progress(Scratch):
    # Every node loads and stores these, so a step stays JSON until it is used.
    by_number: dict[int, str | Step] = {}
    waves: list[list[int]] = []  # the latest plan's steps; those of one wave run at once
    wave: int = 0  # the one that runs now, or next
    is_retry: bool = False  # that plan follows a failure, or unfinished work

    @field_serializer("by_number")
    def _as_json(self, steps: dict[int, str | Step]) -> dict[int, str]:
        return {n: s if isinstance(s, str) else to_json(s.model_dump()) for n, s in steps.items()}

    def step(self, number: int) -> Step:
        if isinstance(step := self.by_number[number], str):
            step = self.by_number[number] = Step(**json.loads(step))
        return step

    @property
    def steps(self) -> list[Step]:
        """Of all the turn's plans."""
        return [*map(self.step, self.by_number)]

    @property
    def waiting(self) -> list[Step]:
        return [step for step in self.steps if step.status == "waiting"]

    @property
    def this_wave(self) -> list[Step]:
        return [*map(self.step, self.waves[self.wave])] if self.wave < len(self.waves) else []

    @property
    def next_number(self) -> int:
        """A new plan numbers its steps on from the last that has ended."""
        return max((step.number for step in self.steps if step.status != "waiting"), default=0) + 1

    def check_references(self, new: Sequence[PlannedStep]) -> None:
        """Tools, arguments and expressions were checked when the plan was read."""
        known = {step.number for step in self.steps if step.status in ("done", "skipped")}
        for number, step in enumerate(new, self.next_number):
            if absent := steps_in(step.args, step.for_each, step.when) - known:
                rule = "a step may refer only to earlier ones, so that there is no cycle"
                raise Unusable(f"{step} refers to #E{min(absent)}, which has no result; {rule}")
            known.add(number)

    def replace_waiting(self, new: Sequence[PlannedStep], run: Run) -> None:
        """A step comes after those that it refers to. A write also keeps its place among all."""
        self.by_number = {step.number: step for step in self.steps if step.status != "waiting"}
        self.waves, self.wave, wave_of, after_write = [], 0, dict[int, int](), 0
        for number, planned in enumerate(new, self.next_number):
            step = Step(number=number, is_read=run.effect(planned.tool) == "read", **dict(planned))
            self.by_number[number] = step
            for needed in () if step.is_one_call else step.needs:
                self.step(needed).feeds_a_batch = True
            if step.is_read:
                wave_of[number] = max([after_write, *(wave_of.get(n, -1) + 1 for n in step.needs)])
            else:
                wave_of[number], after_write = len(self.waves), len(self.waves) + 1
            if wave_of[number] == len(self.waves):
                self.waves.append([])
            self.waves[wave_of[number]].append(number)

    def give_up(self, step: Step, why: str) -> None:
        """A step that cannot be filled in has failed, unless it rests on one that was skipped."""
        is_skipped = any(self.step(number).status == "skipped" for number in step.needs)
        step.status, step.failure = ("skipped", "") if is_skipped else ("failed", why)

    def start_wave(self, items: Sequence[list[Item]], run: Run) -> bool:
        """Asks for the calls of each step's items, if there are any. Equal calls are made once."""
        for step, its_items in zip(self.this_wave, items, strict=True):
            is_skipped = step.status == "skipped" or not (its_items or step.is_batch)
            step.status, step.items = "skipped" if is_skipped else "running", its_items
        to_send = [(item, item.to_send) for each in items for item in each if item.to_send]
        calls = {item.call: call for item, call in to_send}
        call_ids = dict(zip(calls, run.call([*calls.values()]), strict=True)) if calls else {}
        for item, _ in to_send:
            item.call_id = call_ids[item.call]
        return bool(calls)

    def take_results(self, trace: Sequence[Traced], in_order: bool = True) -> list[Step]:
        """Ends the wave that was started, if one was, and returns its steps."""
        if any(step.status in ("waiting", "failed") for step in self.this_wave):
            return []
        ended, self.wave = self.this_wave, self.wave + 1
        sent = [item for step in ended for item in step.items if item.problem == _NOT_RUN]
        by_id = {made["call"]["id"]: made for made in trace if made["call"]}
        if in_order and len(ids := dict.fromkeys(item.call_id for item in sent)) == len(trace):
            by_id = dict(zip(ids, trace, strict=True)) | by_id  # an edit may give a call a new id
        for item in sent:
            if (made := by_id.get(item.call_id)) and (call := made["call"]):
                item.record(made)
                if (ran := f"{call['name']}({to_json(call['args'])})") != item.call:
                    item.call, item.label = ran, f"{ran}, as edited"
                    item.remark = "as a reviewer edited it"
        for step in (step for step in ended if step.status == "running"):
            if not step.items or not all(item.problem for item in step.items):
                step.status = "done"
            else:
                first = step.items[0]
                step.status, step.failure = "failed", first.result or first.problem or ""
        return ended

    def holds_up_the_rest(self, step: Step) -> bool:
        """Failed items do not, if all that is left only takes the other items further."""
        if step.status == "failed" or not any(item.problem for item in step.items):
            return step.status == "failed"
        partial = {step.number}
        for later in self.waiting:
            if not steps_in(later.for_each) & partial or steps_in(later.args, later.when) & partial:
                return True
            partial.add(later.number)
        return False


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
