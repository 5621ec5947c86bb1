"""Coaching for the planner-executor: examples, plainer replies, and reminders."""

from typing import Any

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from archetypes import planner_executor as pattern
from archetypes.coaching.declining import may_decline
from archetypes.kit import Ask, Brief, Decision, Question, Run
from archetypes.parts.evidence.sources import is_empty

PLAN = """\
Plan the tool calls. Get facts from the tools, never from memory, one fact a step. Where a step \
needs what an earlier one finds, write #E1 for step 1's result, #E2 for step 2's, and so on. \
To act on each record of a list, give for_each, and an instruction that says on which ones."""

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
    (
        "(Example) Water each plant that is dry.",
        '{"parts": ["the plants", "water each dry one"], "steps": ['
        '{"tool": "list_plants", "args": {}}, {"tool": "water", "for_each": "#E1", '
        '"instruction": "Only if it is dry.", "args": {"plant": "#item.id"}}]}',
    ),
]

REPLAN = "Use the names and values found above. If nothing more can be done, give no steps."


class Parts(Decision):
    parts: list[Brief] = Field([], description="what one step finds or does, in a few words")


class Plan(pattern.Plan, Parts):
    """It names the parts in words first, and is offered no way to answer from memory."""

    more: SkipJsonSchema[bool] = False
    answer: SkipJsonSchema[str | None] = None

    def __str__(self) -> str:
        return "; ".join(self.parts)


class Reply(Decision):
    """It must try an answer, and cannot just ask for more."""

    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    fact_missing: bool = False
    answer: str = Field(description="the final answer", min_length=1)


async def planner(question: Question, ask: Ask, state: pattern.State, run: Run) -> Any:
    prompt = PLAN if question.prompt == pattern.PLANNER else question.prompt
    news = question.instruction and f"{question.instruction} {REPLAN}"
    return await ask(question.but(prompt=prompt, instruction=news, examples=EXAMPLES, reply=Plan))


async def writer(question: Question, ask: Ask, state: pattern.State, run: Run) -> Any:
    made = [step for step in run.steps if step["call"]]
    only_read = all(step["effect"] == "read" for step in made)
    if made and only_read and all(is_empty(step["result"] or "") for step in made):
        state.failure = "every look-up came back empty"  # it would answer from memory
    reminder = f"{question.instruction}\nNow give the final answer to: {run.question}".strip()
    question = question.but(instruction=reminder, shape_last=True)
    if question.reply is str:
        return await ask(question)
    if not only_read:  # it would take "something is missing" as a reason to make the change again
        return pattern.Reply(why="", answer=await ask(question.but(reply=str)))
    said: Reply = await ask(question.but(reply=Reply))
    return pattern.Reply(why=said.thought, unfinished=said.fact_missing, answer=said.answer)


COACHES = {"planner": may_decline(planner), "writer": writer}
