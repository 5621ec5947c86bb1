"""Coaching for deep research: simpler replies, and each role's task restated last."""

import re

from pydantic import Field

from archetypes import deep_research as pattern
from archetypes.coaching.declining import may_decline
from archetypes.deep_research import Research
from archetypes.kit import Action, Answer, Ask, Brief, Decision, Question, Run
from archetypes.parts.evidence import report
from archetypes.parts.evidence.claims import Checker
from archetypes.parts.evidence.markdown import as_text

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
_OVER_FOUR = re.compile(r"At most (?:[5-9]|\d\d+)(?= (?:more )?subtopics)")
TWO_CALLS = Field(min_length=1, json_schema_extra={"maxItems": 2})  # it fills a longer list


class Subtopic(pattern.Subtopic):
    queries: list[Action] = TWO_CALLS


class KeepLooking(pattern.KeepLooking):
    queries: list[Action] = TWO_CALLS


class Notes(pattern.Notes):
    next: Answer | KeepLooking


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
    # It gives as many subtopics as it may, and here it has no `answer` to a follow-up.
    task = question.instruction.replace(f"{pattern.FOLLOW_UP}\n\n", "")
    question = question.but(instruction=_OVER_FOUR.sub("At most 4", task))
    if state.of_this_turn:
        reply = (await ask(restated(question, with_request(run, FIND_GAPS), Gaps))).next
    else:
        reply = await ask(restated(question, PLAN, Plan))
    return pattern.Plan(subtopics=[*reply.subtopics] if isinstance(reply, Plan) else [])


async def researcher(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Notes:
    reply = Notes if question.reply is pattern.Notes else question.reply
    return await ask(restated(question, READ, reply))


async def writer(question: Question, ask: Ask, state: Research, run: Run) -> report.Draft:
    """It lists claims, and code lays them out. They often omit a fact, so the quotes follow."""
    draft: Draft = await ask(restated(question, with_request(run, WRITE), Draft))
    title = " ".join(draft.title.split())
    parts = [f"# {title}", draft.answer] if title else [draft.answer]
    for label, claims in (("summary", draft.claims), ("conflicts", draft.conflicts)):
        if items := [cited_item(claim.text, claim.sources) for claim in claims]:
            parts += [f"## {state.labels[label]}", "\n".join(items)]
    checker = Checker(state.findings, state.request, state.labels)
    checker.blocks("\n\n".join(parts))
    if checker.cited or not checker.problems:  # else the quotes' citations would pass for its own
        parts.append(evidence(state))
    return report.Draft(report="\n\n".join(parts), answer=draft.answer)


def evidence(state: Research) -> str:
    """The quotes as sections of a draft. A source's own footnote marks are no citations."""
    labels, shown, parts = state.labels, set(), []
    for researcher in state.of_this_turn:
        lines = []
        for finding in (f for f in researcher.findings if f.id not in shown):
            shown.add(finding.id)
            passage = finding.passage.replace("[", "(").replace("]", ")")
            doubt = "" if finding.reliable else f" ({labels['unreliable']})"
            text = re.sub(r"[!-/:-@\\-`{-~]", r"\\\g<0>", passage)
            lines.append(cited_item(text + doubt, [finding.id]))
        if lines:
            parts += [f"## {labels['evidence']}: {as_text(researcher.title)}", "\n".join(lines)]
    return "\n\n".join(parts)


def cited_item(text: str, sources: list[str]) -> str:
    ids = (f"[{source.strip('[] ')}]" for source in sources or ["no-source"])
    return " ".join(["-", *text.split(), *ids])


async def critic(question: Question, ask: Ask, state: Research, run: Run) -> pattern.Critique:
    return await ask(restated(question, with_request(run, CRITIQUE), question.reply))


COACHES = {
    "planner": may_decline(planner),
    "researcher": researcher,
    "writer": writer,
    "critic": critic,
}
