"""Coaching for reflection.

A small judge agrees with whatever it is shown. So before it is asked for a verdict, it answers
narrow questions without seeing what is judged, and code compares. Each such test gives an objection
or None, and is listed in `BEFORE_A_WRITE`, `AFTER_A_WRITE` or `BEFORE_A_REPLY`. Every field of
their replies has a default, which objects to nothing.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AIMessage
from pydantic import Field

from archetypes.coaching import react
from archetypes.coaching.declining import may_decline
from archetypes.kit import (
    Action,
    Ask,
    Brief,
    Decision,
    Question,
    Run,
    Step,
    Stop,
    Verdict,
    is_marked,
    json_objects,
    parameters_of,
    to_json,
)
from archetypes.parts.evidence import contains, words
from archetypes.parts.figures import has_figures
from archetypes.parts.loops import times_seen
from archetypes.parts.writes import call_that_worked
from archetypes.reflection import ACTOR, State

EXAMPLE = """\
Only a call changes anything: saying so does not. An example, with made-up tools:
Cancel the booking of the Osk hall if its guest has left.
{"thought": "I do not know the guest yet.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Osk hall"}}]}}
Observation: Booking 12: the Osk hall, for Ida Brun. Booking 15: the Vik hall, for Tom Rask.
{"thought": "The guest is Ida Brun. I do not know whether she has left.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Ida Brun"}}]}}
Observation: Ida Brun left on Monday.
{"thought": "She has left, so booking 12 must be cancelled. That is not done yet.", \
"next": {"calls": [{"tool": "cancel", "args": {"booking": 12}}]}}"""

# A small model takes its own intention for the deed, so code says what has been done.
STANDING = """\
The goal: {goal}
Changes made so far: {changes}.
Answer once the observations show that the whole goal is reached, or cannot be."""
NOTHING_CHANGED = "A check held the change back, so nothing has been changed."
UNDONE = "If that change was undone and is still wanted, make the call again."

CONDITION = """\
Copy the words of the condition that the request sets. Fill in `bound` only if the condition says \
that an amount must be at least or at most some figure."""
CHANGES = """\
The request: {goal}
{worked_out}Going by the observations, which calls carry it out? Leave out any that a condition \
rules out."""
KIND = "In the messages above, what is {value}?"
# It would find a condition in any request. In other languages, the tests on one are left out.
CONDITIONAL = re.compile(
    r"\b(?:if|unless|otherwise|only when|provided|as long as|если|иначе|при условии)\b",
    re.IGNORECASE,
)
SHOWN = """\
A tool has just run, and reported:
{result}
Which `{name}` does that report show? Copy it, or give null if it shows none."""


class Bound(Decision):
    now: float = Field(description="the amount as it was observed")
    change: float = Field(description="what the change adds to it; negative if it takes away")
    must_be: Literal["at least", "at most"]
    limit: float


class Condition(Decision):
    condition: Brief | None = Field(default=None, description="its words")
    bound: Bound | None = None


class Changes(Decision):
    facts: Brief = Field("", description="under 25 words: what the observations say that matters")
    calls: list[Action] = []


class Kind(Decision):
    kind: Literal["a quantity or an amount", "the number that identifies something"] | None = None


class Shown(Decision):
    shown: Brief | None = Field(None, description="a few words")


class Case(NamedTuple):
    """One thing to be judged."""

    question: Question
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


async def actor(question: Question, ask: Ask, state: State, run: Run) -> AIMessage:
    # The JSON protocol has a field for this, and words before the JSON would only break it.
    if question.protocol == "json" and question.prompt == ACTOR:
        question = question.but(prompt="")
    if all(run.effect(tool) == "read" or not is_marked(run.tools[tool]) for tool in run.tools):
        return await react.actor(question, ask, state, run)
    repeats = times_seen(run, (result["call"] for result in run.results))
    if repeats >= react.LAST_CHANCE_AT:
        if answer := await react.last_chance(question, ask, run):
            return answer
        raise Stop(f"the model made the same call {repeats} times, with the same result")
    changes = ", ".join(str(call_that_worked(s)) for s in changes_standing(state, run)) or "none"
    was_undone = any(step["node"] == "undo" for step in run.results)
    nudges = [
        STANDING.format(goal=run.question, changes=changes),
        question.instruction if run.results else react.START,
        UNDONE if was_undone else react.REPEATED if repeats > 1 else "",
    ]
    how = f"{react.HOW} {EXAMPLE}" if question.protocol == "json" else react.HOW
    prompt, instruction = f"{question.prompt}\n{how}".strip(), "\n".join(filter(None, nudges))
    reply: AIMessage = await ask(question.but(prompt=prompt, instruction=instruction))
    # It may report a write that was held back as done, and a small critic would agree.
    held_back = [step for step in run.steps if step["problem"] == "held back"]
    if held_back and not reply.tool_calls and not changes_standing(state, run):
        reply.content = f"{reply.text}\n\n{NOTHING_CHANGED}"
        reply.response_metadata["unanswered"] = "every write was held back"
    return reply


def judge(tests: Sequence[Test]) -> Callable[[Question, Ask, State, Run], Awaitable[Any]]:
    async def coach(question: Question, ask: Ask, state: State, run: Run) -> Any:
        reply: Any = question.reply
        for test in tests:
            if objection := await test(Case(question, ask, state, run)):
                return reply.model_construct(ok=False, why=objection)
        plain = question.but(reply=Verdict, tools=False, check=None)
        return reply.model_construct(**dict(await ask(plain)))

    return coach


async def verifier(question: Question, ask: Ask, state: State, run: Run) -> Any:
    # A failed try would be taken for a reason to refuse the next one.
    worked = [step["call"]["id"] for step in run.steps if step["call"] and step["ok"]]
    # An unmarked tool may only read, and then there is no change to compare.
    is_known = state.judging and is_marked(run.tools.get(state.judging.tool))
    coach = judge(BEFORE_A_WRITE if is_known else ())
    return await coach(question.but(results=worked), ask, state, run)


async def takes_an_id_for_an_amount(case: Case) -> str | None:
    call = case.state.judging
    if not call or call.tool not in case.run.tools:
        return None
    for name, schema in parameters_of(case.run.tools[call.tool])["properties"].items():
        value = call.args.get(name)
        is_amount = isinstance(schema, dict) and schema.get("type") == "number"
        if is_amount and is_number(value) and has_figures(case.known, written(value)):
            said = await case.extract(Kind, KIND.format(value=written(value)))
            if said.kind == "the number that identifies something":
                return f"{written(value)} is an id, not the {name}. Look the {name} up first."
    return None


async def differs_from_a_second_reading(case: Case) -> str | None:
    """The objection never names the other call, or the actor would only copy it."""
    call, run = case.state.judging, case.run
    said = await condition_of(case)
    can_read = any(run.effect(tool) == "read" for tool in run.tools)
    if said.condition and can_read and not reads_made(run) and not has_earlier_turn(run):
        return f'Nothing has been observed about "{said.condition}". Look that up first.'
    worked_out = work_out(said, case)
    wanted = await changes_wanted(case, worked_out)
    if not call or not wanted or any(not differences(call, other) for other in wanted):
        return None
    same_tool = [differences(call, other) for other in wanted if other.tool == call.tool]
    doubt = ", ".join(same_tool[0]) if same_tool else "tool"
    return f"{worked_out}Its {doubt} does not follow from the request and the observations."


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
            instruction = SHOWN.format(result=result, name=name)
            # With `results=None`, what middleware redacts in the result is redacted in the quote.
            shown = (await case.extract(Shown, instruction, thread="none", results=None)).shown
            is_new = is_name(shown) and not contains(to_json(call.args), shown)
            if is_new and contains(result, shown) and shown not in echoed:
                return f"{name} was to be {value}, and the result shows {shown}"
    return None


async def leaves_a_change_out(case: Case) -> str | None:
    """Only for a job half done. Under a condition, the list may hold both of its branches."""
    made = {s["call"]["name"] for s in changes_standing(case.state, case.run) if s["call"]}
    if not made or CONDITIONAL.search(case.run.question):
        return None
    left = [call.tool for call in await changes_wanted(case, "") if call.tool not in made]
    return f"The request has a further part, and {left[0]} has not been called." if left else None


async def condition_of(case: Case) -> Condition:
    if not CONDITIONAL.search(case.run.question):
        return Condition()
    said: Condition = await case.extract(Condition, CONDITION)
    asked, copied = set(words(case.run.question)), set(words(said.condition or ""))
    # One that is mostly not in the user's words was made up.
    return said if 2 * len(copied & asked) > len(copied) else Condition()


def work_out(said: Condition, case: Case) -> str:
    """A small model can find the figures, but cannot compare them."""
    if not (bound := said.bound) or not has_figures(said.condition or "", written(bound.limit)):
        return ""
    figures = f"{written(abs(bound.now))}; {written(abs(bound.change))}"
    if bound.now == bound.limit or not has_figures(f"0; {case.known}", figures):
        return ""
    after = round(bound.now + bound.change, 9)
    holds = after >= bound.limit if bound.must_be == "at least" else after <= bound.limit
    return (
        f"The amount would go from {written(bound.now)} to {written(after)}, "
        f'so "{said.condition}" is {"true" if holds else "false"}.\n'
    )


async def changes_wanted(case: Case, worked_out: str) -> list[Action]:
    tools = [tool for tool in case.run.tools if case.run.effect(tool) != "read"]
    instruction = CHANGES.format(goal=case.run.question, worked_out=worked_out)
    return (await case.extract(Changes, instruction, tools=tools)).calls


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


def has_earlier_turn(run: Run) -> bool:
    return sum(message.type == "human" for message in run.messages) > 1


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_name(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(words(value)) <= 2 and not value.strip().isdigit()


def written(number: Any) -> str:
    return f"{number:.15g}"


BEFORE_A_WRITE = (takes_an_id_for_an_amount, differs_from_a_second_reading)
AFTER_A_WRITE = (shows_another_value,)
BEFORE_A_REPLY = (leaves_a_change_out,)

COACHES = {
    "actor": may_decline(react.doubting(actor)),
    "verifier": verifier,
    "checker": judge(AFTER_A_WRITE),
    "critic": judge(BEFORE_A_REPLY),
}
