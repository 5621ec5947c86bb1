"""The calls that a step stands for, given the results so far. It calls no tool and no model."""

from contextlib import suppress
from typing import Any

from archetypes.kit import (
    Action,
    Run,
    Unusable,
    argument_problems,
    as_data,
    fit_arguments,
    is_cut,
    is_marked,
    to_json,
)
from archetypes.kit import Step as Traced
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.plans.progress import Item, Progress, Step, as_text
from archetypes.parts.plans.references import (
    ITEM,
    Evaluator,
    Reference,
    expression,
    filled,
    is_true,
    references_in,
    steps_in,
    texts_in,
)

_LABEL_CHARS = 80
_MADE_EARLIER = "earlier in this turn, so it was not repeated"
_NO_RESULTS = "No results."  # what a tool is to return for an empty list, by the guide to tools


class Results(dict[str, Any]):
    """What `#E1` and the others stand for. Each is read as data once, when it is first used."""

    def __init__(self, progress: Progress) -> None:
        self._step = progress.step

    def __missing__(self, name: str) -> Any:
        step = self._step(int(name[2:]))
        texts = [item.result for item in step.items if not item.problem]
        if any(map(is_cut, texts)):
            raise Unusable(f"{name} was too long to be kept whole; ask its tool for less at once")
        if step.is_batch and step.status == "done":
            return self.setdefault(name, [*map(_as_member, texts)])
        data = as_data(texts[0]) if texts else None
        return self.setdefault(name, [] if data == _NO_RESULTS else data)

    def text_under(self, reference: Reference) -> str | None:
        """The result that the reference starts at, if that is of a single call."""
        name = reference.names[0] if reference.names else ITEM
        if name == ITEM or not reference.text.startswith(name):
            return None
        step = self._step(int(name[2:]))
        return step.items[0].result if step.items and not step.is_batch else None


class Interpreter:
    """Each method raises `Unusable` if the step cannot run at all."""

    def __init__(self, progress: Progress, run: Run) -> None:
        self._progress, self._run, self._results = progress, run, Results(progress)

    def arguments_to_read(self, step: Step) -> list[str]:
        """Those that are somewhere in a result, where no path leads to them."""
        names = [name for name, value in step.args.items() if steps_in([value])]
        found = ((name, each) for name in names for each in references_in(step.args[name]))
        is_needed = self._chosen(step) and any(self._needs_a_reader(step, *at) for at in found)
        return names if is_needed else []

    def items(self, step: Step, args: dict[str, Any]) -> list[Item]:
        """A call for each chosen item. One that cannot be filled in does not hold up the rest."""
        items = []
        varied = [name for name, value in step.args.items() if ITEM in to_json(value)]
        for place, each in enumerate(self._chosen(step), 1):
            try:
                call = self._call(step, args, each)
            except Unusable as problem:
                items.append(Item(label=_named(place, each), problem=str(problem)))
                continue
            label = ", ".join(_brief(call.args[name]) for name in varied if name in call.args)
            item = Item(to_send=call, call=str(call), label=label or _named(place, each))
            if not step.is_read and (earlier := self._already_made(step, call)):
                item.to_send, item.remark = None, _MADE_EARLIER
                item.record(earlier)
            items.append(item)
        if items and not any(item.call for item in items):
            raise Unusable(items[0].problem)
        return items

    def calls_needed(self) -> int:
        """How many calls the waiting steps are already known to make."""
        step_at, counts = self._progress.step, dict[int, int]()
        for step in self._progress.waiting:
            count, has_inputs = 0, counts.keys().isdisjoint(step.needs)
            with suppress(Unusable):
                if has_inputs and not self.arguments_to_read(step):
                    count = len({item.call for item in self.items(step, step.args) if item.to_send})
                elif step.is_one_call:
                    count = all(counts.get(n, step_at(n).status != "skipped") for n in step.needs)
                elif not (lists := steps_in(step.for_each, step.when) & counts.keys()):
                    count = len(set(map(to_json, self._chosen(step))))
                elif step.when is None and step.for_each == f"#E{min(lists)}":
                    count = counts[min(lists)] if step_at(min(lists)).is_batch else 0
            counts[step.number] = count
        return sum(counts.values())

    def _already_made(self, step: Step, call: Action) -> Traced | None:
        """The earlier write that stands for this one, and so gives it its result."""
        progress, is_known_write = self._progress, is_marked(self._run.tools[step.tool])
        this_plan = (progress.step(number) for wave in progress.waves for number in wave)
        # An unmarked tool may be a test, which is worth running again after a fix.
        fixes = (i.remark != _MADE_EARLIER for s in this_plan if not s.is_read for i in s.items)
        starts_over = progress.is_retry and (is_known_write or step.is_batch or not any(fixes))
        [earlier] = self._run.already_made([call], starts_over=starts_over)
        if not (earlier and earlier["call"]) or step.is_batch:
            return earlier
        # A call that one plan has twice is meant twice, as is an unmarked `next_page()`.
        since = progress.waves[0][0] if is_known_write or progress.is_retry else 0
        made = (i.call_id for each in progress.steps if each.number >= since for i in each.items)
        return None if earlier["call"]["id"] in made else earlier

    def _chosen(self, step: Step) -> list[Any]:
        """The items that pass `when`. A step with no `for_each` has one item, or none."""
        if step.tool not in self._run.tools:  # the thread was resumed by an agent that lacks it
            raise Unusable(f"there is no tool {step.tool!r}")
        evaluate = Evaluator(self._results)
        items = self._value(step.for_each, evaluate) if step.is_batch else [None]
        if not isinstance(items, list):
            kind = "null" if items is None else "a record" if isinstance(items, dict) else "a value"
            raise Unusable(f"for_each needs a list, and {step.for_each} gives {kind}")
        if step.when is not None:
            items = [item for item in items if is_true(self._value(step.when, evaluate.on(item)))]
        evaluate.check_fields()
        return items

    def _value(self, written: Any, evaluate: Evaluator) -> Any:
        if not isinstance(found := expression(written), Reference):
            return filled(found, evaluate, references_in(found))
        is_on_one_result = self._results.text_under(found) is not None
        if is_on_one_result and _has_path(found) and isinstance(self._results[found.names[0]], str):
            raise Unusable(f"{found.names[0]} is text, which has no fields or items")
        return evaluate(found)

    def _needs_a_reader(self, step: Step, name: str, reference: Reference) -> bool:
        text = self._results.text_under(reference)
        if text is not None and is_cut(text):  # a reader is told that it sees only a part
            return reference.is_bare
        if reference.text == ITEM or (text is None and not reference.is_bare):
            return False
        if text is not None and is_empty(text):
            return False
        if isinstance(data := self._results[reference.names[0]], str):
            return _has_path(reference) or (reference.is_bare and not _is_one_word(data))
        if not (reference.is_bare and isinstance(data, dict | list)):
            return False
        # A whole record suits an argument that takes one, but not the middle of a sentence.
        if step.args[name] == reference.text:
            return not self._fits(step, name, data)
        return text is not None and reference.text not in texts_in(step.args[name])

    def _fits(self, step: Step, name: str, value: Any) -> bool:
        problems = argument_problems(self._run.tools[step.tool], {name: value})
        return not any(problem.startswith(f"{name}:") for problem in problems)

    def _call(self, step: Step, args: dict[str, Any], item: Any) -> Action:
        """Fills in the step's own references, and no other text that looks like one."""
        if not (own := references_in(step.args)):
            return Action(tool=step.tool, args=args)
        evaluate, tool = Evaluator(self._results).on(item), self._run.tools[step.tool]

        def look_up(reference: Reference) -> Any:
            value, text = evaluate(reference), self._results.text_under(reference)
            if reference.is_bare and text is not None:
                if is_empty(text):
                    raise Unusable(f"it needs {reference.text}, which seems to have found nothing")
                # "1.10" may be a version, and only the tool's schema can tell.
                return value if isinstance(value, str | dict | list) else text
            if value is None and not evaluate.last_field_was_there:
                raise Unusable(f"{reference.text} gives null")
            return value

        values = filled(args, look_up, own)
        evaluate.check_fields()
        whole_results = [each.text for each in own if each.is_bare and each.text != ITEM]
        for name, value in values.items():
            is_record = args[name] in whole_results and isinstance(value, dict | list)
            if is_record and not self._fits(step, name, value):  # the reader said that it is meant
                values[name] = to_json(value)
        if problems := argument_problems(tool, values := fit_arguments(tool, values)):
            raise Unusable(f"bad arguments for {step.tool}: {'; '.join(problems)}")
        return Action(tool=step.tool, args=values)


def _has_path(reference: Reference) -> bool:
    return reference.text.removeprefix(reference.names[0]).startswith((".", "["))


def _is_one_word(text: str) -> bool:
    """It has no part for a reader to pick. A script with no capitals may have no spaces either."""
    return len(text.split()) == 1 and all(c.isascii() or c.lower() != c.upper() for c in text)


def _as_member(text: str) -> Any:
    data = as_data(text)
    return data if isinstance(data, dict | list | str) or to_json(data) == text else text


def _brief(value: Any) -> str:
    text = " ".join(as_text(value).split())
    return text if len(text) <= _LABEL_CHARS else f"{text[:_LABEL_CHARS]}…"


def _named(place: int, item: Any) -> str:
    """For an item that its arguments do not name. A record's first field is mostly its id."""
    first = next(iter(item.values()), None) if isinstance(item, dict) else item
    return f"item {place}" + (f" ({_brief(first)})" if isinstance(first, str | int) else "")
