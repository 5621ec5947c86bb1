"""A plan's steps, the order in which they may start, and what has come of each so far."""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from archetypes.kit import Action, Scratch, Unusable, effect_of, is_marked, to_json
from archetypes.kit import Step as Traced
from archetypes.parts.plans.references import (
    ITEM,
    Reference,
    expression,
    mentions_one,
    references_in,
)

Tools = Mapping[str, BaseTool]
_TEXT = {"type": "string"}


def _offered_as(schema: dict[str, Any], description: str) -> Any:
    return Field(None, description=description, json_schema_extra=schema)


class Planned(Action):
    """A call whose arguments may hold references."""

    model_config = ConfigDict(json_schema_extra={"action": "planned"})

    def placeholders(self) -> Collection[str]:
        return [name for name, value in self.args.items() if mentions_one(value)]

    @model_validator(mode="wrap")
    @classmethod
    def _keeps_references(cls, data: Any, read: Any) -> Self:
        """Where a tool takes a list, `Action` puts a lone text in one. A reference may be one."""
        call: Self = read(data)
        if isinstance(data, dict) and "#" in str(call.args):
            written = (data.get("args") or data["arguments"]).values()
            for name in call.placeholders():
                if isinstance(value := call.args[name], list) and value not in written:
                    call.args[name] = value[0] if value[0] in written else value
        return call


class Step(Planned):
    """One line of a plan: a call, or a call for each item of a list."""

    for_each: Any = _offered_as({"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]}, "a list")
    when: Any = _offered_as(_TEXT, "a test")

    def __str__(self) -> str:
        clauses = {"for each of": self.for_each, "when": self.when}
        given = (f"{word} {_shown(value)}" for word, value in clauses.items() if value is not None)
        return " ".join([self.as_call(), *given])

    def as_call(self) -> str:
        return super().__str__()

    def needs(self, *parts: str) -> set[int]:
        """The steps that these parts of it refer to. By default, all three."""
        names = self._names(*parts or ("args", "for_each", "when"))
        return {int(name[2:]) for name in names - {ITEM}}

    def to_be_read(self) -> list[str]:
        """The arguments that refer to another step."""
        return [name for name in self.placeholders() if "#E" in to_json(self.args[name])]

    def _names(self, *parts: str) -> set[str]:
        values = (expression(v) for part in parts if "#" in str(v := getattr(self, part)))
        found = ([v] if isinstance(v, Reference) else references_in(v) for v in values)
        return {name for references in found for each in references for name in each.names}

    @model_validator(mode="after")
    def _can_be_run(self, info: ValidationInfo) -> Self:
        if not info.context:
            return self
        self.for_each, self.when = (None if v == "" else v for v in (self.for_each, self.when))
        items, test = expression(self.for_each), expression(self.when)
        is_expression = isinstance(items, Reference) and (items.names or items.text[0] in "[`")
        if not (is_expression or isinstance(items, list) or self.for_each is None):
            raise ValueError("for_each must be a list, or a reference such as #E1")
        if not (test.names if isinstance(test, Reference) else isinstance(test, bool | None)):
            raise ValueError("when must test a reference, such as #E1.status == 'open'")
        in_the_call = self._names("args", "when")
        if ITEM in (in_the_call if self.for_each is None else self._names("for_each")):
            raise ValueError("#item means something only in the args and when of a for_each step")
        return self


class Item(BaseModel):
    """One call of a step, and what came of it."""

    call: Action | None = None  # as it ran; None if it could not be filled in
    label: str = ""  # how the user is told of it
    call_id: str = ""  # items that come to the same call share it
    result: str | None = None
    problem: str | None = None
    was_edited: bool = False

    @property
    def is_done(self) -> bool:
        return self.result is not None and not self.problem

    @property
    def key(self) -> str:
        return str(self.call)


class Progress(Scratch):
    """A plan as far as it has run. A later plan numbers its steps on from the last that ended."""

    steps: dict[int, Step] = {}
    items: dict[int, list[Item]] = {}  # of each step that has started
    skipped: list[int] = []
    failures: dict[int, str] = {}  # the steps that have no result at all
    running: list[int] = []
    latest_plan_starts: int = 1
    reading_tools: list[str] = []

    @property
    def ended(self) -> set[int]:
        return {*self.items, *self.skipped, *self.failures} - set(self.running)

    @property
    def waiting(self) -> list[int]:
        ended = self.ended
        return [number for number in self.steps if number not in ended]

    @property
    def next_number(self) -> int:
        return max(self.ended, default=0) + 1

    def is_batch(self, number: int) -> bool:
        return self.steps[number].for_each is not None

    def with_plan(self, new: Sequence[Step]) -> dict[int, Step]:
        """The steps that have ended, and the new ones in place of those that were waiting."""
        ended = {number: self.steps[number] for number in sorted(self.ended)}
        return ended | dict(enumerate(new, self.next_number))

    def adopt(self, new: Sequence[Step], tools: Tools) -> list[str]:
        """Returns the plan as the trace shows it."""
        self.reading_tools += sorted({s.tool for s in new if effect_of(tools[s.tool]) == "read"})
        self.steps, self.latest_plan_starts = self.with_plan(new), self.next_number
        return [f"#E{number} = {self.steps[number]}" for number in self.waiting]

    def check(self, new: Sequence[Step], tools: Tools, is_retry: bool) -> None:
        """Before anything runs. Tools, arguments and expressions were checked when it was read."""
        steps = self.with_plan(new)
        for step in new:
            if absent := {n for n in step.needs() if n not in steps or n in self.failures}:
                raise Unusable(f"{step} refers to #E{min(absent)}, which has no result")
        if is_retry:
            self._check_no_write_repeats(new, tools)
        try:
            TopologicalSorter(_order(steps, self.ended, tools)).prepare()
        except CycleError as cycle:
            loop = " needs ".join(f"#E{number}" for number in reversed(cycle.args[1]))
            raise Unusable(f"the steps form a cycle: {loop}") from None

    def _check_no_write_repeats(self, new: Sequence[Step], tools: Tools) -> None:
        """After a failure, a model may start from the top. A batch leaves out its done items."""
        done = {
            name
            for number, items in self.items.items()
            if not self.is_batch(number) and number not in self.failures
            for name in (self.steps[number].as_call(), items[0].key)
        }
        # The engine has told it once already, and runs an unmarked `next_page()` if it insists.
        done -= {items[0].key for items in self.items.values() if _was_refused(items)}
        has_changed = False
        for step in new:
            if effect_of(tool := tools[step.tool]) == "read":
                continue
            # An unmarked tool may be a test, which is worth running again after a fix.
            if step.as_call() in done and (is_marked(tool) or not has_changed):
                raise Unusable(f"{step} is already done")
            has_changed = True

    def ready(self, tools: Tools) -> list[int]:
        return [n for n, before in _order(self.steps, self.ended, tools).items() if not before]

    def give_up(self, number: int, why: str) -> None:
        """A step that cannot be filled in has failed, unless it rests on one that was skipped."""
        if self.steps[number].needs().isdisjoint(self.skipped):
            self.failures[number] = why
        else:
            self.skipped.append(number)

    def start(self, items: Mapping[int, list[Item]]) -> list[Action]:
        """Returns the calls to make. Then `sent` must be told their ids."""
        for number, its_items in items.items():
            if its_items or (self.is_batch(number) and number not in self.skipped):
                self.items[number] = its_items
                self.running.append(number)
            elif number not in self.skipped:
                self.skipped.append(number)
        return [same[0].call for same in self._in_flight() if same[0].call]

    def sent(self, call_ids: Sequence[str]) -> None:
        for same, call_id in zip(self._in_flight(), call_ids, strict=True):
            for item in same:
                item.call_id = call_id

    def _in_flight(self) -> list[list[Item]]:
        """By call. A list may hold an item twice, and its call is still made once."""
        calls: dict[tuple[int, str], list[Item]] = {}
        for number in self.running:
            for item in self.items[number]:
                if item.result is None and not item.problem:
                    calls.setdefault((number, item.key), []).append(item)
        return list(calls.values())

    def file_from(self, trace: Sequence[Traced]) -> None:
        """For a turn that is stopped while its calls run."""
        by_id = {step["call"]["id"]: step for step in trace if step["call"]}
        self.file([by_id.get(same[0].call_id) for same in self._in_flight()])

    def file(self, results: Sequence[Traced | None]) -> list[int]:
        """Takes in the running calls' results, and returns the steps that fell short."""
        for same, result in zip(self._in_flight(), results, strict=False):
            for item in same:
                _record(item, result)
        for item in (each for n in self.running if self.is_batch(n) for each in self.items[n]):
            if not item.problem and (item.result or "").lstrip().lower().startswith("error:"):
                item.problem = "failed"  # many tools return their error, and do not raise it
        short = [n for n in self.running if not all(item.is_done for item in self.items[n])]
        for number in short:
            if not any(item.is_done for item in self.items[number]):
                first = self.items[number][0]
                self.failures[number] = first.result or first.problem or ""
        self.running = []
        return short

    def calls_of(self, numbers: Collection[int]) -> list[str]:
        return [item.call_id for number in numbers for item in self.items.get(number, ())]

    def can_go_on_without(self, number: int) -> bool:
        """After some items have failed: whether all that is left only takes the others further."""
        partial = {number}
        for later in self.waiting:
            step = self.steps[later]
            if not step.needs("for_each") & partial or step.needs("args", "when") & partial:
                return False
            partial.add(later)
        return number not in self.failures


def _was_refused(items: list[Item]) -> bool:
    return len(items) == 1 and items[0].problem == "repeated"


def _record(item: Item, step: Traced | None) -> None:
    if step is None:
        item.problem = "not run"
        return
    ran = Action(tool=call["name"], args=call["args"]) if (call := step["call"]) else item.call
    if ran != item.call:
        item.call, item.label, item.was_edited = ran, f"{ran}, as edited", True
    item.result, item.problem = step["result"] or "", step["problem"]


def _order(steps: Mapping[int, Step], ended: set[int], tools: Tools) -> dict[int, set[int]]:
    """A step waits for those that it refers to. A write also keeps its place among all others."""
    order: dict[int, set[int]] = {}
    last_write, since = set[int](), set[int]()
    for number, step in steps.items():
        if number in ended:
            continue
        order[number] = (step.needs() - ended) | last_write
        if effect_of(tools.get(step.tool)) != "read":
            order[number] |= since
            last_write, since = {number}, set()
        else:
            since.add(number)
    return order


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)
