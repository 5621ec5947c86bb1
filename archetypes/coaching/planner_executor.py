"""Coaching for the planner-executor: examples, a plainer plan, and the question said last."""

from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from archetypes import planner_executor as pattern
from archetypes.coaching.declining import may_decline
from archetypes.kit import Ask, Brief, Decision, Question, Run
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.plans.planned import PlannedStep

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


class PlainStep(PlannedStep):
    """A small model is not offered these two: it cannot write JMESPath."""

    for_each: SkipJsonSchema[Any] = None
    when: SkipJsonSchema[Any] = None


class Parts(Decision):
    parts: list[Brief] = Field([], description="what one step finds or does, in a few words")


class Plan(pattern.Plan, Parts):
    """It names the parts in words first, and is offered no way to answer from memory."""

    steps: list[PlainStep] = []  # type: ignore[assignment]
    more: SkipJsonSchema[bool] = False
    answer: SkipJsonSchema[str | None] = None

    def __str__(self) -> str:
        return "; ".join(self.parts)


async def planner(question: Question, ask: Ask, state: pattern.State, run: Run) -> Any:
    prompt = PLAN if question.prompt == pattern.PLANNER else question.prompt
    return await ask(question.but(prompt=prompt, examples=EXAMPLES, reply=Plan))


async def executor(question: Question, ask: Ask, state: pattern.State, run: Run) -> Any:
    return await ask(question.but(shape_last=True))


async def writer(question: Question, ask: Ask, state: pattern.State, run: Run) -> Any:
    made = [step for step in run.steps if step["call"]]
    if made and all(step["effect"] == "read" and is_empty(step["result"] or "") for step in made):
        state.failure = "every look-up came back empty"  # it would answer from memory
    reminder = f"{question.instruction}\nAnswer this from the results: {run.question}".strip()
    return await ask(question.but(instruction=reminder, shape_last=True))


COACHES = {"planner": may_decline(planner), "executor": executor, "writer": writer}
