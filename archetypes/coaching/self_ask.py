"""Coaching for self-ask: one fact and one follow-up a reply, with examples and one second try."""

from typing import Any

from pydantic import Field

from archetypes import self_ask
from archetypes.coaching.declining import may_decline
from archetypes.kit import Action, Answer, Ask, Brief, Decision, Question, Run
from archetypes.parts.loops import times_seen
from archetypes.self_ask import ASKER, COMPOSE, Fact, State


class FollowUp(Decision):
    unknown: Brief = Field("", description="the first thing that is described, but not yet known")
    question: Brief = Field(description="one simple question, about one fact")
    lookup: Action

    def __str__(self) -> str:
        return f"Follow-up: {self.question}"


class NextStep(Decision):
    quote: Brief = Field("", description="the words of the last result that answer the follow-up")
    found: Brief | None = Field(None, description="the follow-up's answer, in a few words")
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | FollowUp

    def __str__(self) -> str:
        asks = isinstance(self.next, FollowUp)
        return f"{self.thought} {self.next if asks else 'No more follow-ups are needed.'}"


HOW_TO_ASK = """\
Work through the question one unknown at a time. A follow-up asks only who or what that unknown \
is, and comes with the tool call that looks it up. Never use your memory."""

EXAMPLES = [
    (
        "(Example) How tall is the tower that houses the Osk library?",
        '{"unknown": "the tower that houses the Osk library", '
        '"question": "What is the name of the tower that houses the Osk library?", '
        '"lookup": {"tool": "search", "args": {"query": "Osk library"}}}',
    ),
    (
        "Observation: The Osk library is in Brun Tower. Rask Tower is 44 m tall.",
        '{"quote": "The Osk library is in Brun Tower.", "found": "Brun Tower", '
        '"thought": "It is Brun Tower. Its height is missing.", "next": '
        '{"unknown": "the height of Brun Tower", "question": "What is the height of Brun Tower?", '
        '"lookup": {"tool": "search", "args": {"query": "Brun Tower"}}}}',
    ),
    (
        "Observation: Brun Tower opened in 1902. It rises 61 m.",
        '{"quote": "It rises 61 m.", "found": "61 m", '
        '"thought": "The tower, Brun Tower, is 61 m tall.", "next": {"answer": "61 m"}}',
    ),
]

# A small model loses both questions behind a long result, and likes to ask again what it just has.
REMINDER = """\
First answer the follow-up from the last result: {follow_up}
The question: {question}
If the facts settle it, answer. If not, ask the next follow-up, about a name that you found."""
FINAL = "{chain}\n\nFrom these facts and the results alone, answer: {question}"
REPEATED = "{lookup} has told all it can. Ask about another name in the results, or answer."


async def asker(question: Question, ask: Ask, state: State, run: Run) -> Any:
    prompt = HOW_TO_ASK if question.prompt == ASKER else question.prompt
    coached = question.but(prompt=prompt, reply=NextStep, examples=EXAMPLES)
    last = state.chain.links[-1] if state.chain.links else None
    if question.instruction.endswith(COMPOSE):
        asked = question.but(
            prompt=prompt,
            reply=Answer,
            instruction=FINAL.format(chain=state.chain, question=run.question),
        )
        return question.reply(answer=(await ask(asked)).answer)
    if last:
        reminder = REMINDER.format(follow_up=last.question, question=run.question)
        coached = coached.but(instruction=f"{question.instruction}\n\n{reminder}")
    elif run.tools:  # it would answer from memory, if it could
        return question.reply(follow_ups=[_in_full(await ask(coached.but(reply=FollowUp)))])

    step: NextStep = await ask(coached)
    facts = [Fact(id=last.id, answer=step.found or None, quote=step.quote)] if last else []
    if isinstance(step.next, FollowUp) and _is_repeat(step.next.lookup, run):
        problem = REPEATED.format(lookup=step.next.lookup)
        step = await ask(coached.but(instruction=f"{coached.instruction}\n{problem}"))
    if isinstance(step.next, Answer):
        return question.reply(facts=facts, answer=step.next.answer)
    follow_ups = [] if _is_repeat(step.next.lookup, run) else [_in_full(step.next)]
    return question.reply(facts=facts, follow_ups=follow_ups)


def _in_full(follow_up: FollowUp) -> self_ask.FollowUp:
    return self_ask.FollowUp(question=follow_up.question, lookup=follow_up.lookup)


def _is_repeat(lookup: Action, run: Run) -> bool:
    return times_seen(run, [{"name": lookup.tool, "args": lookup.args}]) > 0


COACHES = {"asker": may_decline(asker)}
