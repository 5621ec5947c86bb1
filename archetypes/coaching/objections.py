"""What reflection's judges check before a small model is asked for their verdict.

A small judge agrees with whatever it is shown. So it first answers narrow questions without seeing
what is judged, and code compares. Each such test gives an objection or None. Every field of their
replies has a default, which objects to nothing.
"""

import re
from collections.abc import Awaitable, Callable
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import Field

from archetypes.coaching.conditions import alternative_in, condition_in, is_exception, limit_in
from archetypes.kit import (
    Action,
    Ask,
    Brief,
    Decision,
    Question,
    Run,
    Step,
    is_marked,
    json_objects,
    to_json,
)
from archetypes.parts.evidence.figures import has_figures
from archetypes.parts.evidence.sources import contains, words
from archetypes.parts.writes import call_that_worked
from archetypes.reflection import State

KIND = '"{goal}"\nIs {value} here an identifier or a quantity? Answer with one word.'
AMOUNT = """\
The request: {goal}
Which observed amount is its condition about{and_change}?"""
CHANGES = """\
The request: {goal}
Going by the observations, which calls carry it out? Leave out any that a condition rules out."""
WORKED_OUT = "{worked_out}Which call carries that out?"
STILL_NEEDED = """\
The request: {goal}
The other tools do their parts. What should be so in the end, and which call of this one \
does that?"""
ORDERS = """\
The request: {goal}

List each separate action that it orders, with the tool for it."""
SHOWN = """\
A tool has just run, and reported:
{result}
{others}Which `{name}` does that report show? Copy it, or give null if it shows none."""


class Amount(Decision):
    of: Brief = Field("", description="what it is the amount of")
    now: float | None = Field(None, description="the amount, as it was observed")


class AmountAndChange(Amount):
    change: float = Field(0, description="what would be added to it; negative if taken away")


class Order(Decision):
    action: Brief = Field(description="its words in the request")
    tool: str


class Orders(Decision):
    orders: list[Order] = []


class Changes(Decision):
    facts: Brief = Field("", description="under 25 words: what the observations say that matters")
    calls: list[Action] = []

    def __str__(self) -> str:
        return f"{self.facts} Calls: {', '.join(map(str, self.calls)) or 'none'}"


class OneChange(Changes):
    calls: list[Action] = Field([], json_schema_extra={"minItems": 1, "maxItems": 1})


class Shown(Decision):
    shown: Brief | None = Field(None, description="a few words")


class Case(NamedTuple):
    """One thing to be judged."""

    ask: Ask
    state: State
    run: Run

    async def extract(self, reply: type[Decision], instruction: str, **fields: Any) -> Any:
        """Shows the dialogue, what was read and the changes that stand, but no thoughts."""
        shown = [*reads_made(self.run), *changes_standing(self.state, self.run)]
        ids = [step["call"]["id"] for step in shown if step["call"]]
        question = Question("", reply, instruction, results=ids, tools=False, shape_last=True)
        return await self.ask(question.but(**fields))

    @property
    def known(self) -> str:
        return "\n".join(m.text for m in self.run.messages if m.type in ("human", "tool"))


Test = Callable[[Case], Awaitable[str | None]]


async def takes_an_id_for_an_amount(case: Case) -> str | None:
    """As in `refund(order="order 12", amount=12)`. Asked of any figure, it sees ids everywhere."""
    if not (call := case.state.judging):
        return None
    for name, value in call.args.items():
        if any(is_name(other) and label_with(value, other) for other in call.args.values()):
            asked = KIND.format(goal=case.run.question, value=written(value))
            said = await case.ask(Question("", str, asked, thread="none", streams=False))
            label = label_with(value, case.run.question_as_shown)
            if label and words(said)[:1] == ["identifier"]:
                return f'{written(value)} is not the {name}. Search for "{label}" to find it.'
    return None


def label_with(value: Any, text: str) -> str:
    """The figure and the word before it, such as "order 12"."""
    if not is_number(value):
        return ""
    found = re.search(rf"\b[^\W\d]+ [#№]?{re.escape(written(value))}(?![.,]?\d)", text)
    return found[0] if found else ""


async def acts_on_an_unchecked_condition(case: Case) -> str | None:
    run = case.run
    can_read = any(run.effect(tool) == "read" for tool in run.tools)
    if condition_in(run.question) and can_read and not reads_made(run) and not is_later_turn(run):
        return "Nothing has been observed about the request's condition. Look that up first."
    return None


async def differs_from_a_second_reading(case: Case) -> str | None:
    """The objection never names the other call, or the actor would only copy it."""
    if not (call := case.state.judging):
        return None
    goal = case.run.question
    worked_out, is_ruled_out = await work_out(case)
    asked = WORKED_OUT.format(worked_out=worked_out) if worked_out else CHANGES.format(goal=goal)
    wanted = (await case.extract(Changes, asked, tools=writes_of(case.run))).calls
    # It often stops after the first part of a request. Under a condition that code could not work
    # out, though, the choice of tool may be the very thing to check.
    is_due = not is_ruled_out if worked_out else bool(wanted) and not condition_in(goal)
    if is_due and all(other.tool != call.tool for other in wanted):
        asked = asked if worked_out else STILL_NEEDED.format(goal=goal)
        wanted = (await case.extract(OneChange, asked, tools=[call.tool])).calls
    if not (wanted or is_ruled_out) or any(not differences(call, other) for other in wanted):
        return None
    same_tool = [differences(call, other) for other in wanted if other.tool == call.tool]
    doubt = ", ".join(same_tool[0]) if same_tool else "tool"
    return f"{worked_out}Its {doubt} does not follow from the request and the observations."


async def work_out(case: Case) -> tuple[str, bool]:
    """What comes of the condition, and whether that may leave nothing to do.

    A small model can find the figures, but cannot compare them.
    """
    run = case.run
    if not (limit := limit_in(condition_in(run.question))):
        return "", False
    # The condition is about how things were before any change.
    changes = changes_standing(case.state, run)
    before = list(takewhile(lambda step: step not in changes, run.steps))
    reads = [step["call"]["id"] for step in reads_made(run) if step["call"] and step in before]
    more = ", and how would it change" if limit.is_after_the_change else ""
    asked = AMOUNT.format(goal=run.question, and_change=more)
    said = await case.extract(AmountAndChange if more else Amount, asked, results=reads)
    now, change = said.now, getattr(said, "change", 0)
    if now in (None, limit.figure):
        return "", False
    if not has_figures(f"0; {case.known}", f"{written(abs(now))}; {written(abs(change))}"):
        return "", False
    holds = limit.is_met_by(after := round(now + change, 9))
    amount = f"would go from {written(now)} to" if change else "is"
    condition, instead = condition_in(run.question_as_shown), alternative_in(run.question_as_shown)
    verdict = f'The amount {amount} {written(after)}, so "{condition}" is {str(holds).lower()}. '
    if instead and not holds:
        return f'{verdict}This applies: "{instead}". ', False
    return verdict, holds == is_exception(run.question)


async def shows_another_value(case: Case) -> str | None:
    call = case.state.unchecked[0].call
    step = next(step for step in reversed(case.run.steps) if call_that_worked(step) == call)
    result = step["result"] or ""
    echoed = (json_objects(result) or [{}])[-1]
    for name, value in call.args.items():
        if is_number(value) and is_number(echoed.get(name)) and echoed[name] != value:
            return f"{name} was to be {written(value)}, and is {written(echoed[name])}"
    # A result that repeats some of the call's names, and not another, may have changed that one.
    names = {name: value for name, value in call.args.items() if is_name(value)}
    missing = {name: value for name, value in names.items() if not contains(result, value)}
    for name, value in missing.items():
        if len(missing) < len(names) or name in echoed:
            others = "".join(f"Its `{n}` is {v}. " for n, v in names.items() if n not in missing)
            instruction = SHOWN.format(result=result, others=others, name=name)
            # With `results=None`, what middleware redacts in the result is redacted in the quote.
            shown = (await case.extract(Shown, instruction, thread="none", results=None)).shown
            is_new = is_name(shown) and not contains(to_json(call.args), shown)
            if is_new and contains(result, shown) and shown not in echoed:
                return f"{name} was to be {value}, and the result shows {shown}"
    return None


async def leaves_a_change_out(case: Case) -> str | None:
    """Only for a job half done. Under a condition, the list would hold both of its branches."""
    run = case.run
    made = {step["call"]["name"] for step in changes_standing(case.state, run) if step["call"]}
    if not made or condition_in(run.question) or is_later_turn(run):
        return None
    tools = writes_of(run)
    # Shown what was done, it lists only that.
    asked = ORDERS.format(goal=run.question)
    said: Orders = await case.extract(Orders, asked, tools=tools, thread="none", results=None)
    left = [order for order in said.orders if order.tool in tools and order.tool not in made]
    return f'No call has yet done this part: "{left[0].action}".' if left else None


def writes_of(run: Run) -> list[str]:
    return [tool for tool in run.tools if run.effect(tool) != "read"]


def differences(call: Action, other: Action) -> list[str]:
    """Free text is left aside, since it is never written twice alike."""
    if call.tool != other.tool:
        return ["tool"]

    def differ(ours: Any, theirs: Any) -> bool:
        if is_name(ours) and is_name(theirs):
            return not contains(ours, theirs) and not contains(theirs, ours)
        return is_number(ours) and is_number(theirs) and ours != theirs

    return [name for name, value in call.args.items() if differ(value, other.args.get(name))]


def reads_made(run: Run) -> list[Step]:
    """An unmarked tool may only have read."""
    made = ((step, call_that_worked(step)) for step in run.steps)
    return [
        step
        for step, call in made
        if call and (run.effect(call.tool) == "read" or not is_marked(run.tools.get(call.tool)))
    ]


def changes_standing(state: State, run: Run) -> list[Step]:
    gone = [each.write.call for each in state.mismatches if each.fate in ("undone", "no effect")]
    standing = []
    for step in run.steps:
        if not (call := call_that_worked(step)) or step["node"] == "undo":
            continue
        if call in gone:
            gone.remove(call)
        elif run.effect(call.tool) != "read" and is_marked(run.tools.get(call.tool)):
            standing.append(step)
    return standing


def is_later_turn(run: Run) -> bool:
    return sum(message.type == "human" for message in run.messages) > 1


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_name(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(words(value)) <= 2 and not value.strip().isdigit()


def written(number: Any) -> str:
    return f"{number:.15g}"


BEFORE_A_WRITE = (
    takes_an_id_for_an_amount,
    acts_on_an_unchecked_condition,
    differs_from_a_second_reading,
)
AFTER_A_WRITE = (shows_another_value,)
BEFORE_A_REPLY = (leaves_a_change_out,)
