"""Coaching for self-ask.

A small model cannot read, ask and answer in one reply. So each is a call of its own, with one
follow-up at a time, and it is shown the chain in place of the results.
"""

from contextlib import suppress
from typing import Any

from pydantic import Field

from archetypes import self_ask
from archetypes.coaching.declining import may_decline
from archetypes.kit import Action, Answer, Ask, Brief, Decision, NoUsableReply, Question, Run, Step
from archetypes.parts.evidence.chain import Link, call_text, calls_made, results_seen
from archetypes.parts.evidence.quotes import readable
from archetypes.parts.evidence.sources import (
    contains,
    find_passage,
    has_figures,
    is_empty,
    opening,
    rests_on,
)
from archetypes.parts.loops import times_seen
from archetypes.self_ask import ASKER, State


class FollowUp(Decision):
    unknown: Brief = Field("", description="the first thing that is described, but not yet known")
    question: Brief = Field(description="one simple question, about one fact")
    lookup: Action

    def __str__(self) -> str:
        return f"Follow-up: {self.question}"


class NextStep(Decision):
    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | FollowUp

    def __str__(self) -> str:
        asks = isinstance(self.next, FollowUp)
        return f"{self.thought} {self.next if asks else 'No more follow-ups are needed.'}"


class Reading(Decision):
    answer: str | None = Field(description="a few words")
    quote: str = Field(description="the words that say so, copied exactly")


HOW_TO_ASK = """\
Work through the question one unknown at a time. A follow-up asks only who or what that unknown \
is, and comes with the tool call that looks it up. Never use your memory."""

EXAMPLES = [
    (
        "(Example) When did the school that taught Tom Rask's wife close?",
        '{"unknown": "Tom Rask\'s wife", "question": "Who is Tom Rask\'s wife?", '
        '"lookup": {"tool": "search", "args": {"query": "Tom Rask"}}}',
    ),
    (
        "(Example) How tall is the tower that houses the Osk library?",
        '{"unknown": "the tower that houses the Osk library", '
        '"question": "What is the name of the tower that houses the Osk library?", '
        '"lookup": {"tool": "search", "args": {"query": "Osk library"}}}',
    ),
    (
        "Follow-up: What is the name of the tower that houses the Osk library?\n"
        "Intermediate answer: Brun Tower",
        '{"thought": "It is Brun Tower. Its height is missing.", "next": '
        '{"unknown": "the height of Brun Tower", "question": "What is the height of Brun Tower?", '
        '"lookup": {"tool": "search", "args": {"query": "Brun Tower"}}}}',
    ),
    (
        "Follow-up: What is the height of Brun Tower?\nIntermediate answer: 61 m",
        '{"thought": "The tower, Brun Tower, is 61 m tall.", "next": {"answer": "61 m"}}',
    ),
]

ASK_NEXT = """\
{hops}

The question: {question}
If these facts settle it, answer. If not, ask the next follow-up, about a name found above."""

# A small model likes to guess the last hop, or to ask again what it has just asked.
GUESSED = 'You think: "{thought}" Part of that is a guess. Ask about that part.'
REPEATED = "{lookup} has told all it can. Ask about another name in the passages."
ASK_AGAIN = """\
{hops}

The question: {question}
{problem}"""

ASKED_AGAIN = (
    ASK_AGAIN.format(
        hops="Follow-up: Who built the Vik hall?\nIntermediate answer: Ida Brun",
        question="(Example) Where was the builder of the Vik hall born?",
        problem=GUESSED.format(thought="Ida Brun built it. She was born in Osk."),
    ),
    '{"unknown": "the birthplace of Ida Brun", "question": "Where was Ida Brun born?", '
    '"lookup": {"tool": "search", "args": {"query": "Ida Brun born"}}}',
)

GROUND = """\
Result of {lookup}:
{result}

From that result alone: {question}"""

SENT_BACK = "Sent back: "

SYNTHESIZE = """\
{hops}
{reasoning}

From these facts alone, give the final answer to: {question}"""


async def asker(question: Question, ask: Ask, state: State, run: Run) -> Any:
    for link in state.chain.links:
        if link.support == "open":
            await read(link, question, ask, run)

    async def decide(reply: type, instruction: str = "", *more: tuple[str, str]) -> Any:
        prompt = own_prompt(question) or HOW_TO_ASK
        shown = Question(prompt, reply, instruction, examples=[*EXAMPLES, *more], thread="dialogue")
        return await ask(shown)

    if state.chain.links:
        step = await next_step(decide, state, run)
    elif run.tools:  # it would answer from memory, if it could
        step = await decide(FollowUp)
    elif isinstance(step := (await decide(NextStep)).next, Answer):
        return question.reply(answer=step.answer)

    if isinstance(step, FollowUp):
        if not is_repeat(step.lookup, run):
            follow_up = self_ask.FollowUp(question=step.question, lookup=step.lookup)
            return question.reply(follow_ups=[follow_up])
        run.note("That lookup was already made, so there is nothing more to learn.")
    reasoning = step if isinstance(step, str) else ""
    return question.reply(answer=await write(reasoning, question, ask, state, run))


async def next_step(decide: Any, state: State, run: Run) -> Any:
    """A follow-up, or why none is needed. Once in a turn, a guess or a repeat is asked again."""
    known = {"hops": transcript(state, run), "question": run.question}
    step = await decide(NextStep, ASK_NEXT.format(**known))
    if isinstance(step.next, FollowUp):
        if not is_repeat(step.next.lookup, run):
            return step.next
        problem = REPEATED.format(lookup=step.next.lookup)
    else:
        facts = " ".join(known.values())
        if rests_on(facts, step.next.answer) and has_figures(facts, step.thought):
            return f"{step.thought} So the answer is: {step.next.answer}"
        problem = GUESSED.format(thought=step.thought or step.next.answer)
    notes = (each["thought"] or "" for each in run.steps if each["kind"] == "note")
    if not any(note.startswith(SENT_BACK) for note in notes):
        run.note(SENT_BACK + problem)
        with suppress(NoUsableReply):
            return await decide(FollowUp, ASK_AGAIN.format(**known, problem=problem), ASKED_AGAIN)
    return ""


def is_repeat(lookup: Action, run: Run) -> bool:
    return times_seen(run, [{"name": lookup.tool, "args": lookup.args}]) > 0


def step_of(link: Link, run: Run) -> Step | None:
    return calls_made(run).get(link.call["id"]) if link.call else None


def transcript(state: State, run: Run) -> str:
    def hop(link: Link) -> str:
        lead = "source" if link.is_supported else "the result says only"
        source = f' ({lead}: "{link.passage}")' if link.passage else ""
        step = step_of(link, run)
        missing = f"the lookup failed: {step['result']}" if step and not step["ok"] else "not found"
        found = link.answer_text if link.is_supported else missing
        return f"Follow-up: {link.question}\nIntermediate answer: {found}{source}"

    return "\n".join(map(hop, state.chain.links))


async def read(link: Link, question: Question, ask: Ask, run: Run) -> None:
    """Answers one follow-up from its result. Code then finds the passage that says so."""
    result = next((each for each in results_seen(run) if each.call == link.call), None)
    worked = (step := step_of(link, run)) and step["ok"]
    if not (link.call and result and worked) or (is_empty(result.text) and not result.has_image):
        link.support = "not found"
        return
    asked = GROUND.format(lookup=call_text(link.call), result=result.text, question=link.question)
    # Shown the user's question as well, a small model answers that one.
    alone = Question(own_prompt(question), Reading, asked, shape_last=True, thread="none")
    with_image = alone.but(thread="whole", results=[link.call["id"]])
    reading: Reading = await ask(with_image if result.has_image else alone)

    result = next((each for each in results_seen(run) if each.call == link.call), result)
    text, answer = readable(result.text), reading.answer or ""
    link.answer = None if is_empty(answer) else answer
    link.passage = passage_for(reading, text)
    # An answer may be reworded or translated, but its numbers must be the passage's.
    if link.answer and link.passage and has_figures(link.passage, answer):
        link.support = "quoted" if contains(link.passage, answer) else "paraphrased"
        link.source = result.source_of(link.passage)
    elif link.answer and result.has_image:
        link.support = "from image"
    else:
        link.support = "unsupported" if link.answer else "not found"
        link.passage = link.passage or opening(text)  # it may name what to look up next
    run.note(link.with_passage())


def passage_for(reading: Reading, result: str) -> str | None:
    """The quoted passage as the tool gave it, if it is there."""
    quote, answer = reading.quote, reading.answer or ""
    if contains(answer, result) and has_figures(answer, result):
        return result  # a bare value, such as a sum, has no sentence to quote
    passage = find_passage(quote, result) or ""
    # A small model reads better than it quotes. A very short answer could match by chance.
    if len(answer) > 3 and contains(result, answer) and not contains(passage, answer):
        return find_passage(answer, result)
    # A loose quote may have changed the very word that matters.
    return passage if contains(passage, quote) or contains(passage, answer) else None


async def write(reasoning: str, question: Question, ask: Ask, state: State, run: Run) -> str:
    """Words the answer with only the chain in view."""
    if not state.chain.facts:
        state.doubt = "no lookup gave evidence"
        return f"I cannot answer this: {state.doubt}."
    asked = SYNTHESIZE.format(
        hops=transcript(state, run), reasoning=reasoning, question=run.question
    )
    alone = Question(own_prompt(question), str, asked, thread="dialogue", streams=False)
    if is_empty(answer := await ask(alone)):
        state.doubt = "the facts found do not settle the question"
    return str(answer)


def own_prompt(question: Question) -> str:
    """The user's prompt for the role, if they gave one."""
    return "" if question.prompt == ASKER else question.prompt


COACHES = {"asker": may_decline(asker)}
