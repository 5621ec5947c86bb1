"""A plan as far as it has run: which steps may start, and what a failure holds back."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import field_serializer

from archetypes.kit import Action, Run, Scratch, Unusable, to_json
from archetypes.kit import Step as Traced
from archetypes.parts.plans.references import references_in, steps_in
from archetypes.parts.plans.steps import HELD_BACK, SKIPPED, Item, PlannedStep, Step, as_text


class Progress(Scratch):
    # Every node loads and stores these, so a step stays JSON until it is used.
    by_number: dict[int, str | Step] = {}
    waves: list[list[int]] = []  # the latest plan's steps; those of one wave run at once
    wave: int = 0  # the one that runs now, or next
    fell_short: list[int] = []  # that plan's steps with an item that is not done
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

    def check(self, new: Sequence[PlannedStep]) -> None:
        known = {step.number for step in self.steps if step.status in ("done", "skipped")}
        for number, step in enumerate(new, self.next_number):
            if absent := steps_in(step.args, step.for_each, step.instruction) - known:
                rule = "a step may refer only to earlier ones, so that there is no cycle"
                raise Unusable(f"{step} refers to #E{min(absent)}, which has no result; {rule}")
            known.add(number)

    def replace_waiting(self, new: Sequence[PlannedStep], run: Run) -> None:
        """A step comes after those that it refers to. A write also keeps its place among all."""
        self.by_number = {step.number: step for step in self.steps if step.status != "waiting"}
        self.waves, self.wave, self.fell_short = [], 0, []
        first, wave_of, after_write = self.next_number, dict[int, int](), 0
        for number, planned in enumerate(new, first):
            is_read = run.effect(planned.tool) == "read"
            step = Step(number=number, plan=first, is_read=is_read, **dict(planned))
            self.by_number[number] = step
            for needed in steps_in(step.for_each):
                self.step(needed).feeds_a_batch = True
            if is_read and (step.needs or not step.instruction):  # which may mean any result
                wave_of[number] = max([after_write, *(wave_of.get(n, -1) + 1 for n in step.needs)])
            else:
                wave_of[number], after_write = len(self.waves), len(self.waves) + 1
            if wave_of[number] == len(self.waves):
                self.waves.append([])
            self.waves[wave_of[number]].append(number)

    def may_run(self, step: Step) -> bool:
        """A failure holds back what refers to it, and a failed write the writes of other tools.

        A plan that ships after it charges need not say that one rests on the other.
        """
        inputs, short = [*map(self.step, step.needs)], set(self.fell_short)
        step.gaps = sorted({gap for each in inputs for gap in each.gaps} & short)
        causes = [each for each in inputs if each.status == "failed"]
        causes += [each for each in inputs if short & {*each.gaps} and not step.goes_through(each)]
        if not step.is_read:
            others = map(self.step, short - {*step.gaps})
            causes += [each for each in others if not each.is_read and each.tool != step.tool]
        if any(each.status == "skipped" for each in inputs):
            step.give_up(SKIPPED, "since a step that it needs was")
        elif causes:
            step.give_up(HELD_BACK, f"since #E{causes[0].number} was not done in full")
        return not step.items

    def judged_before(self, step: Step, item: Item) -> dict[str, Any] | None:
        """The arguments that an earlier plan's executor gave it, under the same instruction."""
        for earlier, tried in self._earlier_tries(step, item):
            is_same = (earlier.instruction, earlier.args) == (step.instruction, step.args)
            if is_same and tried.digest == item.digest:
                return tried.args
        return None

    def _earlier_tries(self, step: Step, item: Item) -> list[tuple[Step, Item]]:
        steps = (self.step(number) for number in self.by_number if number < step.plan)
        alike = (each for each in steps if each.tool == step.tool)
        return [(s, i) for s in alike for i in s.items if i.call_id and i.label == item.label]

    def shown_with(self, step: Step, item: Item, to_read: list[str]) -> dict[str, Any]:
        """What the executor sees: the item, the results that are named, and its earlier calls."""
        others = [r for r in references_in(step.instruction) if not step.is_within(r)]
        others += [step.args[name] for name in to_read]
        named = map(self.step, steps_in(others) if step.is_batch else step.needs)
        seen = [each for one in named for each in one.items]
        seen += [each for _, each in self._earlier_tries(step, item)]
        shown = {"results": [each.call_id for each in seen], "fold": True}
        if not step.is_batch:
            return shown if step.needs else {"fold": True}
        source = next((self.step(number).tool for number in steps_in(step.for_each)), "item")
        return shown | {"excerpt": (source, as_text(item.member))}

    def first_failure(self) -> str:
        """Of the latest plan. A batch that only lost some items needs no new one."""
        short = [*map(self.step, self.fell_short)]
        if not any(step.status == "failed" for step in short):
            return ""
        item = next(item for item in short[0].items if item.is_left)
        return f"step #E{short[0].number} failed: {item.result or item.remark or item.problem}"

    def start_wave(self, run: Run) -> bool:
        """Asks for the calls of its steps, if there are any."""
        wave = self.this_wave
        for step in wave:
            step.status = "running"
        items = [item for step in wave for item in step.to_send]
        calls = [Action(tool=s.tool, args=item.args or {}) for s in wave for item in s.to_send]
        is_batch_of_writes = wave[0].is_batch and not wave[0].is_read
        call_ids = run.call(calls, are_new=is_batch_of_writes) if calls else []
        for item, call_id in zip(items, call_ids, strict=True):
            item.call_id = call_id
        return bool(calls)

    def take_results(self, trace: Sequence[Traced], in_order: bool = True) -> list[Step]:
        """Ends the wave that was started, if one was, and returns its steps."""
        if not (ended := self.this_wave) or ended[0].status == "waiting":
            return []
        sent, self.wave = [(s, item) for s in ended for item in s.to_send], self.wave + 1
        by_id = {made["call"]["id"]: made for made in trace if made["call"]}
        if in_order and len(sent) == len(trace):  # an edit may give a call a new id
            by_id = dict(zip((item.call_id for _, item in sent), trace, strict=True)) | by_id
        for step, item in sent:
            if (made := by_id.get(item.call_id)) and (call := made["call"]):
                item.record(made)
                if (call["name"], call["args"]) != (step.tool, item.args):
                    item.args, item.remark = call["args"], "as a reviewer edited it"
                    item.label = f"{call['name']}({to_json(call['args'])}), as edited"
        for step in ended:
            step.status = "skipped" if {i.problem for i in step.items} == {SKIPPED} else "done"
            if left := sum(item.is_left for item in step.items):
                step.status = "failed" if left == len(step.items) else "done"
                step.gaps.append(step.number)
                self.fell_short.append(step.number)
        return ended
