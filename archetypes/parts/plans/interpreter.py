"""The plan interpreter: the calls that a step stands for, given the results so far.

It is pure. It calls no tool and no model.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool

from archetypes.kit import (
    Action,
    Unusable,
    argument_problems,
    as_data,
    effect_of,
    fit_arguments,
    is_cut,
    to_json,
)
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.plans.progress import Item, Progress, Step
from archetypes.parts.plans.references import (
    ITEM,
    Evaluator,
    Reference,
    expression,
    filled,
    is_true,
    references_in,
    texts_in,
)

_WORDS_IN_A_VALUE = 3
_LABEL_CHARS = 80


class Results(dict[str, Any]):
    """What `#E1` and the others stand for. Each is read as data once, when it is first used."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def __missing__(self, name: str) -> Any:
        number = int(name[2:])
        texts = [i.result or "" for i in self._progress.items.get(number, ()) if i.is_done]
        if any(map(is_cut, texts)):
            raise Unusable(f"{name} was too long to be kept whole; ask its tool for less at once")
        if number in self._progress.skipped:
            self[name] = None
        elif self._progress.is_batch(number):
            self[name] = [*map(_as_member, texts)]
        else:
            data = as_data(texts[0])
            self[name] = [] if isinstance(data, str) and is_empty(data) else data
        return self[name]

    def text_under(self, reference: Reference) -> str | None:
        """The result that the reference starts at, if that is of a single call."""
        name = reference.names[0] if reference.names else ITEM
        if name == ITEM or not reference.text.startswith(name):
            return None
        items = self._progress.items.get(number := int(name[2:]))
        return items[0].result if items and not self._progress.is_batch(number) else None


class Interpreter:
    """Each method raises `Unusable` if the step cannot run at all."""

    def __init__(self, progress: Progress, tools: Mapping[str, BaseTool]) -> None:
        self._progress, self._tools, self._results = progress, tools, Results(progress)

    def chosen(self, step: Step) -> list[Any]:
        """The items that pass `when`. A step with no `for_each` has one item, or none."""
        if step.tool not in self._tools:  # the thread was resumed by an agent that lacks it
            raise Unusable(f"there is no tool {step.tool!r}")
        evaluate = Evaluator(self._results)
        items = [None] if step.for_each is None else self._value(step.for_each, evaluate)
        if not isinstance(items, list):
            kind = "null" if items is None else "a record" if isinstance(items, dict) else "a value"
            raise Unusable(f"for_each needs a list, and {step.for_each} gives {kind}")
        if step.when is not None:
            items = [item for item in items if is_true(self._value(step.when, evaluate.on(item)))]
        evaluate.check_fields()
        return items

    def needs_a_reader(self, step: Step) -> bool:
        """Whether an argument is somewhere in a result, and no expression says where."""
        return any(
            self._needs_a_reader(step, name, reference)
            for name, value in step.args.items()
            for reference in references_in(value)
        )

    def items(self, step: Step, args: dict[str, Any], chosen: list[Any]) -> list[Item]:
        """A call for each chosen item. One that cannot be filled in does not hold up the rest."""
        earlier, items = self._writes_made(step), []
        varied = [name for name, value in step.args.items() if ITEM in to_json(value)]
        for place, each in enumerate(chosen, 1):
            try:
                call = self._call(step, args, each)
            except Unusable as problem:
                items.append(Item(label=_named(place, each), problem=str(problem)))
                continue
            label = ", ".join(_brief(call.args[name]) for name in varied if name in call.args)
            new = Item(call=call, label=label or _named(place, each))
            items.append(earlier[new.key].model_copy() if new.key in earlier else new)
        if items and not any(item.call for item in items):
            raise Unusable(items[0].problem)
        return items

    def calls_needed(self) -> int:
        """How many calls the waiting steps are already known to make."""
        progress, counts = self._progress, dict[int, int]()
        ended = progress.ended
        for number in progress.waiting:
            step, counts[number] = progress.steps[number], 0
            if step.for_each is None and step.when is None:
                skips = any(counts.get(n) == 0 or n in progress.skipped for n in step.needs())
                counts[number] = 0 if skips else 1
            elif step.needs("for_each", "when") <= ended:
                with suppress(Unusable):
                    chosen = self.chosen(step)
                    counts[number] = len(set(map(to_json, chosen)))
                    if step.needs() <= ended and not self.needs_a_reader(step):
                        items = self.items(step, step.args, chosen)
                        counts[number] = len({i.key for i in items if i.call and not i.is_done})
            elif step.when is None and step.for_each in [f"#E{n}" for n in step.needs()]:
                [source] = step.needs("for_each")
                counts[number] = counts.get(source, 0) if progress.is_batch(source) else 0
        return sum(counts.values())

    def _value(self, written: Any, evaluate: Evaluator) -> Any:
        if not isinstance(found := expression(written), Reference):
            return filled(found, evaluate, references_in(found))
        if self._results.text_under(found) is not None:
            name = found.names[0]
            if isinstance(self._results[name], str) and found.text[len(name) :][:1] in (".", "["):
                raise Unusable(f"{name} is text, which has no fields or items")
        return evaluate(found)

    def _needs_a_reader(self, step: Step, name: str, reference: Reference) -> bool:
        text = self._results.text_under(reference)
        if reference.text == ITEM or (text is not None and is_empty(text)):
            return False
        if text is not None and is_cut(text):  # a reader is told that it sees only a part
            return reference.is_bare or not text.lstrip().startswith(("[", "{"))
        if text is None and not reference.is_bare:
            return False
        data = self._results[reference.names[0]]
        if isinstance(data, str):
            has_path = reference.text[len(reference.names[0]) :][:1] in (".", "[")
            return has_path or (reference.is_bare and len(data.split()) > _WORDS_IN_A_VALUE)
        if not (reference.is_bare and isinstance(data, dict | list)):
            return False
        # A whole record suits an argument that takes one, but not the middle of a sentence.
        if step.args[name] == reference.text:
            return not self._fits(step, name, data)
        return text is not None and reference.text not in texts_in(step.args[name])

    def _fits(self, step: Step, name: str, value: Any) -> bool:
        problems = argument_problems(self._tools[step.tool], {name: value})
        return not any(problem.startswith(f"{name}:") for problem in problems)

    def _call(self, step: Step, args: dict[str, Any], item: Any) -> Action:
        """Fills in the step's own references, and no other text that looks like one."""
        if not (own := references_in(step.args)):
            return Action(tool=step.tool, args=args)
        evaluate, tool = Evaluator(self._results).on(item), self._tools[step.tool]

        def look_up(reference: Reference) -> Any:
            text = self._results.text_under(reference) if reference.is_bare else None
            value = evaluate(reference)
            if text is not None and is_empty(text):
                raise Unusable(f"it needs {reference.text}, which found nothing")
            if text is not None and not isinstance(value, dict | list | str):
                return text  # "1.10" may be a version, and only the tool's schema can tell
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

    def _writes_made(self, step: Step) -> dict[str, Item]:
        """A batch that is planned again leaves out the changes that were made the first time."""
        progress, made = self._progress, dict[str, Item]()
        if step.for_each is None or effect_of(self._tools[step.tool]) == "read":
            return made
        changed_since = False
        for number in sorted(progress.items, reverse=True):
            tool, items = progress.steps[number].tool, progress.items[number]
            done = {item.key: item for item in items if item.is_done}
            if tool != step.tool:
                changed_since |= bool(done) and effect_of(self._tools.get(tool)) != "read"
            elif not changed_since or not all(item.is_done for item in items):
                made = done | made
        return made


def _as_member(text: str) -> Any:
    data = as_data(text)
    return data if isinstance(data, dict | list | str) or to_json(data) == text else text


def _brief(value: Any) -> str:
    text = " ".join((value if isinstance(value, str) else to_json(value)).split())
    return text if len(text) <= _LABEL_CHARS else f"{text[:_LABEL_CHARS]}…"


def _named(place: int, item: Any) -> str:
    """For an item that its arguments do not name. A record's first field is mostly its id."""
    first = next(iter(item.values()), None) if isinstance(item, dict) else item
    return f"item {place}" + (f" ({_brief(first)})" if isinstance(first, str | int) else "")
