"""Coaching for the planner-executor: examples, plainer replies, and results quoted last."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from archetypes import planner_executor as pattern
from archetypes.coaching.declining import may_decline
from archetypes.kit import Action, Ask, Brief, Decision, Question, Run, is_cut
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.plans import progress as plans
from archetypes.parts.plans import replies as plan_replies
from archetypes.planner_executor import State

PLAN = """\
Plan the tool calls. Get facts from the tools, never from memory, one fact a step. Where a step \
needs what an earlier one finds, write #E1 for step 1's result, #E2 for step 2's, and so on."""

EXAMPLES = [
    (
        "(Example) How old is the architect of the Osk library?",
        '{"parts": ["who is the architect", "how old is #E1"], "steps": ['
        '{"tool": "search", "args": {"query": "Osk library"}}, '
        '{"tool": "search", "args": {"query": "#E1 age"}}]}',
    ),
    (
        "(Example) What do two lamps and a desk cost?",
        '{"parts": ["lamp", "desk", "the total"], "steps": ['
        '{"tool": "search", "args": {"query": "lamp"}}, '
        '{"tool": "search", "args": {"query": "desk"}}, '
        '{"tool": "calculator", "args": {"expression": "2 * #E1 + #E2"}}]}',
    ),
]

REPLAN = """\
{outcomes}

{trouble}
Plan only the steps that are still needed; your first will be #E{next}. Use the names and values \
found above. If nothing more can be done, give no steps."""

FILL = """\
{outcomes}

Rewrite this call, replacing each #E reference by just the name or value that it needs from those \
results: {step}
Keep a reference where the whole result is meant. If the value is not there, give null."""

ANSWER = """\
{outcomes}

Now give the final answer to: {question}"""

JOIN = """\
{outcomes}

The question: {question}
Some results may be about other things. Do they state every fact that the answer needs?"""


class Step(plans.Step):
    """A small model is not offered these two: it cannot write JMESPath."""

    for_each: SkipJsonSchema[Any] = None
    when: SkipJsonSchema[Any] = None


class Plan(Decision):
    """It plans better once it has named the parts in words."""

    parts: list[Brief] = Field([], description="what one step finds or does, in a few words")
    steps: list[Step] = Field([])
    more: SkipJsonSchema[bool] = False
    answer: SkipJsonSchema[str | None] = None

    def __str__(self) -> str:
        return "; ".join(self.parts)

    def model_post_init(self, context: Any) -> None:
        if "steps" not in self.model_fields_set and not self.answer:
            raise ValueError("steps: Field required")


class Filled(plan_replies.Filled):
    call: Action | None  # type: ignore[assignment]


class Join(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    fact_missing: bool = False
    answer: str = Field(description="the final answer", min_length=1)


async def planner(question: Question, ask: Ask, state: State, run: Run) -> plan_replies.Plan:
    question = question.but(prompt=own(question, pattern.PLANNER, PLAN), examples=EXAMPLES)
    if state.steps and can_be_quoted(state, run):
        known = {"outcomes": outcomes(state, state.ended), "next": state.next_number}
        question = quoting(question, REPLAN.format(trouble=trouble(state), **known))
    said: Plan = await ask(question.but(reply=Plan))
    steps = [plans.Step(**step.model_dump()) for step in said.steps]
    finished = [state.steps[n] for n in state.items if n not in state.failures]
    if not said.more and all(step in finished for step in steps):
        steps = []  # it has copied its last plan, whose results are already here
    return plan_replies.Plan(steps=steps, more=said.more, answer=said.answer)


async def executor(question: Question, ask: Ask, state: State, run: Run) -> Any:
    question = question.but(prompt=own(question, pattern.EXECUTOR))
    [*_, number] = re.findall(r"^The call, #E(\d+)", question.instruction, re.MULTILINE)
    step = state.steps[int(number)]
    if step.for_each is not None or not can_be_quoted(state, run):
        return await ask(question.but(prompt=question.prompt or pattern.EXECUTOR))
    task = FILL.format(outcomes=outcomes(state, step.needs("args")), step=step.as_call())
    return await ask(quoting(question, task).but(reply=Filled, shape_last=True))


async def writer(question: Question, ask: Ask, state: State, run: Run) -> Any:
    results = [item.result or "" for items in state.items.values() for item in items]
    is_quoted = can_be_quoted(state, run)
    if is_quoted:
        # Without the labels, which a small model would give as its answer.
        known = {"outcomes": outcomes(state, state.ended, labelled=False), "question": run.question}
        latest = [step for n, step in state.steps.items() if n >= state.latest_plan_starts]
        # After a change, it would take "something is missing" as a reason to make it again.
        may_go_on = question.reply is not str and all(run.effect(s.tool) == "read" for s in latest)
        question = question.but(prompt=own(question, pattern.WRITER))
        if may_go_on:
            task = quoting(question, JOIN.format(**known))
            join: Join = await ask(task.but(reply=Join, shape_last=True))
            reply: Any = plan_replies.Reply.model_construct(
                why=join.thought, unfinished=join.fact_missing, answer=join.answer
            )
        else:
            text = await ask(quoting(question, ANSWER.format(**known).strip()).but(reply=str))
            reply = (
                text if question.reply is str else plan_replies.Reply.model_construct(answer=text)
            )
    else:
        reply = await ask(question)
    only_looked = is_quoted and all(
        run.effect(step.tool) == "read" for step in state.steps.values()
    )
    if only_looked and results and all(map(is_empty, results)):
        state.setback = state.setback or "every look-up came back empty"
    return reply


def own(question: Question, default: str, instead: str = "") -> str:
    """The user's prompt for the role, if they gave one."""
    return instead if question.prompt == default else question.prompt


def quoting(question: Question, instruction: str) -> Question:
    return question.but(instruction=instruction, thread="dialogue", results=None)


def can_be_quoted(state: State, run: Run) -> bool:
    """Not a batch, a skipped step, a long list or an image. Those stay the messages they are."""
    calls = set(state.calls_of(state.items))
    results = [m for m in run.messages if m.type == "tool" and m.tool_call_id in calls]
    blocks = [block for m in results if isinstance(m.content, list) for block in m.content]
    return not (
        state.skipped
        or any(map(state.is_batch, state.ended))
        or any(len(m.text) > run.limits.result_chars and not is_cut(m.text) for m in results)
        or any(isinstance(block, str) or "text" not in block for block in blocks)
    )


def outcomes(state: State, numbers: Iterable[int], labelled: bool = True) -> str:
    def outcome(number: int) -> str:
        if number in state.failures:
            return f"FAILED: {state.failures[number]}"
        return state.items[number][0].result or ""

    lines = (f"{f'#E{n} = ' * labelled}{shown(state, n)}\n{outcome(n)}" for n in sorted(numbers))
    return "\n".join(lines)


def shown(state: State, number: int) -> str:
    edited = [item.key for item in state.items.get(number, ()) if item.was_edited]
    return edited[0] if edited else str(state.steps[number])


def trouble(state: State) -> str:
    if state.missing or not state.failures or not state.setback:
        return state.missing
    number, why = list(state.failures.items())[-1]
    return f"A step failed: #E{number} = {shown(state, number)} gave: {why}"


COACHES = {"planner": may_decline(planner), "executor": executor, "writer": writer}
