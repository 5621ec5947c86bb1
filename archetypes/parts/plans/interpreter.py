"""The calls that a step stands for, given the results so far. It calls no tool and no model."""

from contextlib import suppress
from typing import Any

from archetypes import kit
from archetypes.kit import Action, Run, Stop, Unusable, as_data, is_cut, to_json
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.plans import references
from archetypes.parts.plans.progress import Progress
from archetypes.parts.plans.references import filled, references_in, split, steps_in, texts_in
from archetypes.parts.plans.steps import NOT_FILLED, NOT_RUN, Item, Step, brief

Args = dict[str, Any]
_MADE_EARLIER = "earlier in this turn, so it was not repeated"
_NO_RESULTS = "No results."  # what a tool is to return for an empty list, by the guide to tools


class Interpreter:
    """A method raises `Unusable` if the step, or the item, cannot run."""

    def __init__(self, progress: Progress, run: Run) -> None:
        self._progress, self._run, self._data = progress, run, dict[int, Any]()

    def to_read(self, step: Step) -> list[str]:
        """The arguments that are somewhere in a result, where no path leads to them."""
        found = ((name, each) for name, value in step.args.items() for each in references_in(value))
        names = (name for name, each in found if self._needs_a_reader(step, name, each))
        return [*dict.fromkeys(names)] if self._members(step) else []

    def items(self, step: Step, args: Args) -> list[Item]:
        """A call for each item. One that cannot be filled in does not hold up the rest."""
        items, members = [], self._members(step)
        naming = [name for name in args if not step.is_batch or "#item" in to_json(args[name])]
        for place, member in enumerate(members, 1):
            items.append(item := Item.of(member, place))
            try:
                item.args = values = self._arguments(step, args, member)
                item.label = brief(*(values[n] for n in naming if n in values)) or item.label
            except Unusable as problem:
                item.drop(NOT_FILLED, str(problem))
            if step.instruction and item.args is not None:
                # Judged anew, an item might be acted on twice, in other words.
                made = self._progress.judged_before(step, item)
                item.args, item.awaits_judgement = (made, False) if made else (item.args, True)
        return items

    def _arguments(self, step: Step, args: Args, member: Any) -> Args:
        """Fills in the step's own references, and no other text that looks like one."""
        own, request = references_in(step.args), self._run.question
        values = filled(args, lambda each: self._argument(each, member), own, request)
        for name, value in values.items():
            # A tool that takes text gets a whole record only on the executor's word.
            is_result = args[name] in own and args[name] in {f"#E{n}" for n in step.needs}
            if is_result and isinstance(value, dict | list) and not self._fits(step, name, value):
                values[name] = to_json(value)
        return self._checked(step, values, is_partial=bool(step.instruction))

    def completed(self, step: Step, item: Item, given: Args) -> Args:
        """With the executor's arguments. In its text a reference may be only a quote, and stays."""
        values, seen = dict(item.args or {}), f"{item.member} {self._run.question}"
        for name, value in given.items():
            if references.is_reference(value) and value.startswith("#item") and step.is_batch:
                values[name] = self._argument(value, item.member)
            elif name not in values or value != step.args.get(name):
                if stray := [each for each in references_in(value) if each not in seen]:
                    raise Unusable(f"write out the value of {stray[0]}")
                values[name] = value
        return self._checked(step, values, is_partial=False)

    def _checked(self, step: Step, values: Args, is_partial: bool) -> Args:
        values = kit.fit_arguments(tool := self._run.tools[step.tool], values)
        lacking = kit.parameters_of(tool)["properties"].keys() - values.keys() if is_partial else ()
        if problems := kit.argument_problems(tool, values, lacking):
            raise Unusable(f"bad arguments for {step.tool}: {'; '.join(problems)}")
        return values

    def leave_out_repeats(self, step: Step, items: list[Item]) -> None:
        """A plan that starts over takes the results of the writes that were made before it."""
        is_retry, with_call = self._progress.is_retry, [i for i in items if i.args is not None]
        is_known_write = kit.is_marked(self._run.tools[step.tool])
        starts_over = is_retry and (is_known_write or step.is_batch or not self._is_meant(step))
        calls = [Action(tool=step.tool, args=item.args or {}) for item in with_call]
        if step.is_read or not any(made := self._run.already_made(calls, starts_over=starts_over)):
            return
        # An equal call of the same plan, or for another record, does not make this one done.
        since = step.plan if is_retry or (is_known_write and not step.is_batch) else 0
        records = {item.digest for item in items if isinstance(item.member, dict)}
        others = {
            item.call_id
            for each in self._progress.steps
            for item in each.items
            if item.remark != _MADE_EARLIER
            and (each.number >= since or (records and item.digest and item.digest not in records))
        }
        for item, earlier in zip(with_call, made, strict=True):
            if earlier and earlier["call"] and earlier["call"]["id"] not in others:
                item.record(earlier)
                item.remark = _MADE_EARLIER
            elif earlier and step.is_batch:
                item.problem, item.remark = "repeated", "since another step made the same call"

    def _is_meant(self, step: Step) -> bool:
        """An unmarked tool may be a `next_page()` that is insisted on, or a test after a fix."""
        changes = [(s, item) for s in self._progress.steps if not s.is_read for item in s.items]
        own = [item for s, item in changes if s.tool == step.tool and s.status != "waiting"]
        if failed := [item for item in own if item.is_left]:
            return any(item.problem == "repeated" and item.args == step.args for item in failed)
        return any(s.plan == step.plan and not (i.problem or i.remark) for s, i in changes)

    def check_it_fits(self) -> None:
        """Half a job is worse than none, so a plan stops as soon as it is known not to fit."""
        sizes, judgements, has_written = dict[int, int](), 0, False
        for step in self._progress.waiting:
            certain, to_judge = (len(step.to_send), 0) if step.items else self._size(step, sizes)
            # The executor may skip any. If nothing is written before it has, that can be awaited.
            sizes[step.number] = certain + to_judge * has_written
            judgements, has_written = judgements + to_judge, has_written or not step.is_read
        for limit, needed, left in (
            ("tool_calls", sum(sizes.values()), self._run.tool_calls_left),
            ("model_calls", judgements and judgements + 1, self._run.model_calls_left),
        ):
            if needed > left:
                room = f"the limit {limit} leaves {left}"
                raise Stop(f"the plan needs {needed} more calls, and {room}")

    def _size(self, step: Step, waiting: dict[int, int]) -> tuple[int, int]:
        """How many calls it is known to make, and on how many more the executor will decide."""
        size = 0
        with suppress(Unusable):
            if step.needs.isdisjoint(waiting) and not self.to_read(step):
                self.leave_out_repeats(step, items := self.items(step, step.args))
                judged = [item.awaits_judgement for item in items if item.problem == NOT_RUN]
                return judged.count(False), judged.count(True)
            if not (lists := steps_in(step.for_each) & waiting.keys()):
                size = len(self._members(step))
            elif step.goes_through(self._progress.step(min(lists))):
                size = waiting[min(lists)] if step.for_each.count("[*]") <= 1 else 0
        return (0, size) if step.instruction else (size, 0)

    def _members(self, step: Step) -> list[Any]:
        if step.tool not in self._run.tools:  # the thread was resumed by an agent that lacks it
            raise Unusable(f"there is no tool {step.tool!r}")
        own = references_in(step.for_each)
        members = filled(step.for_each, self._value, own, "") if step.is_batch else [None]
        if not isinstance(members, list):
            raise Unusable(f"for_each needs a list, and {step.for_each} is none")
        return members

    def _result(self, number: int) -> Any:
        """As data. That of a batch is the list of the results of the calls that were done."""
        if number not in self._data:
            step = self._progress.step(number)
            texts = [item.result for item in step.items if not item.problem]
            data = [*map(_as_member, texts)] if step.is_batch else _as_member("".join(texts))
            self._data[number] = [] if data == _NO_RESULTS else data
        return self._data[number]

    def _value(self, reference: str, member: Any = None) -> Any:
        number, _ = split(reference)
        start = member if number is None else self._result(number)
        start = _whole(start, reference) if isinstance(start, str) else start
        return references.follow(reference, start)

    def _argument(self, reference: str, member: Any) -> Any:
        if self._found_nothing(reference):
            raise Unusable(f"it needs {reference}, which seems to have found nothing")
        return _whole(self._value(reference, member), reference)

    def _found_nothing(self, reference: str) -> bool:
        number, _ = split(reference)
        step = None if number is None else self._progress.step(number)
        return bool(step and not step.is_batch and is_empty(step.items[0].result))

    def _needs_a_reader(self, step: Step, name: str, reference: str) -> bool:
        number, path = split(reference)
        if number is None or self._found_nothing(reference):
            return False
        if isinstance(data := self._result(number), str):  # it is told if it sees only a part
            return not is_cut(data) if path else not _is_one_word(data)
        if path or not isinstance(data, dict | list):
            return False
        # A whole record suits an argument that takes one, but not the middle of a sentence.
        if references.is_reference(step.args[name]):
            return not self._fits(step, name, data)
        return reference not in texts_in(step.args[name])

    def _fits(self, step: Step, name: str, value: Any) -> bool:
        problems = kit.argument_problems(self._run.tools[step.tool], {name: value})
        return not any(problem.startswith(f"{name}:") for problem in problems)


def _whole(value: Any, reference: str) -> Any:
    if any(map(is_cut, texts_in(value))):
        raise Unusable(f"{reference} was too long to be kept whole; ask its tool for less at once")
    return value


def _is_one_word(text: str) -> bool:
    """It has no part for a reader to pick. A script with no capitals may have no spaces either."""
    return len(text.split()) == 1 and all(c.isascii() or c.lower() != c.upper() for c in text)


def _as_member(text: str) -> Any:
    """A number keeps its spelling: 1.10 may be a version, and only a tool's schema can tell."""
    data = as_data(text)
    return data if isinstance(data, dict | list | str) or to_json(data) == text else text
