"""Coaching for deep research: simpler replies, and each role's task restated last."""

from pydantic import Field

from archetypes import deep_research as pattern
from archetypes.coaching.declining import may_decline
from archetypes.deep_research import Subtopic
from archetypes.kit import Answer, Ask, Brief, Decision, Question, Run
from archetypes.parts.evidence import report
from archetypes.parts.evidence.claims import Checker
from archetypes.parts.evidence.report import Research, cited_item

# What each role is told last, in place of its prompt.
PLAN = """\
Do not answer yet. Give one subtopic for each thing that this asks about, with the tool call that \
researches it. Add no background. One or two are usually enough."""
READ = """\
Quote the sentences above that help to answer it, and both sides where sources disagree. A source \
is not reliable if it is hearsay, opinion or out of date. Answer the subtopic if they settle it; \
if not, give new tool calls."""
FIND_GAPS = """\
If the findings settle it, answer. If not, give a new subtopic for what is missing, using the \
names found so far."""
WRITE = """\
From these findings alone, state the claims that answer it, each with its sources. List \
a conflict only where sources disagree on the same fact: give both sides, and trust the \
reliable one."""
CRITIQUE = "Does it answer the question, and do the findings support it?"


class Plan(Decision):
    """It has no `answer`, which a small model would give from memory."""

    subtopics: list[Subtopic] = Field(min_length=1)


class Gaps(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | Plan


class Claim(Decision):
    text: str = Field(description="one sentence")
    sources: list[str] = Field(description="source id")


class Draft(Decision):
    claims: list[Claim]
    conflicts: list[Claim] = []
    answer: str = Field(description="the final answer", min_length=1)
    title: Brief = Field("", description="a short title")


def restated(question: Question, task: str, reply: type) -> Question:
    """A prompt that the user gave for the role stays, and then ours is left out."""
    asked = question.but(reply=reply, check=None, shape_last=True)
    if all(question.prompt != role.prompt for role in pattern.ROLES.values()):
        return asked
    return asked.but(prompt="", instruction=f"{question.instruction}\n{task}")


def with_request(run: Run, task: str) -> str:
    return f"\nThe question: {run.question}\n{task}"


async def planner(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Plan:
    if not run.tools:
        return await ask(question)
    if state.researchers:
        reply = (await ask(restated(question, with_request(run, FIND_GAPS), Gaps))).next
    else:
        reply = await ask(restated(question, PLAN, Plan))
    return pattern.Plan(subtopics=reply.subtopics if isinstance(reply, Plan) else [])


async def researcher(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Notes:
    return await ask(restated(question, READ, question.reply))


async def writer(question: Question, ask: Ask, state: Research, run: Run) -> report.Draft:
    """It lists claims, and code lays them out. They often omit a fact, so the quotes follow."""
    draft: Draft = await ask(restated(question, with_request(run, WRITE), Draft))
    title = " ".join(draft.title.split())
    parts = [f"# {title}", draft.answer] if title else [draft.answer]
    for label, claims in (("summary", draft.claims), ("conflicts", draft.conflicts)):
        if items := [cited_item(claim.text, claim.sources) for claim in claims]:
            parts += [f"## {state.labels[label]}", "\n".join(items)]
    checker = Checker(state.quotes(), state.request, state.labels)
    checker.blocks("\n\n".join(parts))
    if checker.cited or not checker.problems:  # else the quotes' citations would pass for its own
        parts.append(state.evidence())
    return report.Draft(report="\n\n".join(parts), answer=draft.answer)


async def critic(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Critique:
    return await ask(restated(question, with_request(run, CRITIQUE), question.reply))


COACHES = {
    "planner": may_decline(planner),
    "researcher": researcher,
    "writer": writer,
    "critic": critic,
}
