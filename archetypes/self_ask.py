"""Self-ask: break the question into follow-ups, one at a time (Press et al., arXiv:2210.03350).

A model often knows how to find each fact, yet fails to compose them in one leap. So it asks itself
one simple question, looks it up, and only then asks the next, which may use the last answer.

    ask ──a follow-up──▶ look up ──▶ ground ──▶ ask ──no more──▶ synthesize

An intermediate answer counts only with a passage that code has found in the tool's result, and
the model writes the final answer with only those facts in view.
"""

from contextlib import suppress
from typing import Any, Literal, Unpack

from pydantic import BaseModel, Field

from archetypes.kit import (
    Action,
    Agent,
    AgentGraph,
    Answer,
    Brief,
    Decision,
    Model,
    NoUsableReply,
    Options,
    Role,
    Run,
    Scratch,
    Stop,
    Tools,
    at_least,
)
from archetypes.parts.evidence import (
    contains,
    find_passage,
    has_figures,
    is_empty,
    opening,
    rests_on,
)

__all__ = ["build"]

ROLES = {name: Role() for name in ("asker", "reader", "writer")}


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


class Hop(BaseModel):
    """A follow-up, and its answer once that is grounded."""

    follow_up: FollowUp
    answer: str | None = None
    passage: str | None = None
    failure: str | None = None

    def __str__(self) -> str:
        lead = "source" if self.answer else "the result says only"
        source = f' ({lead}: "{self.passage}")' if self.passage else ""
        found = self.answer or self.failure or "not found"
        return f"Follow-up: {self.follow_up.question}\nIntermediate answer: {found}{source}"


class State(Scratch):
    hops: list[Hop] = []
    reasoning: str = ""  # why no more follow-ups are needed
    sent_back: bool = False

    def transcript(self) -> str:
        return "\n".join(map(str, self.hops))

    @property
    def facts(self) -> list[Hop]:
        return [hop for hop in self.hops if hop.answer]

    def has_made(self, lookup: Action) -> bool:
        return any(hop.follow_up.lookup == lookup for hop in self.hops)

    def partial_answer(self) -> str:
        return "; ".join(f"{hop.follow_up.question} {hop.answer}" for hop in self.facts)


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

SYNTHESIZE = """\
{hops}
{reasoning}

From these facts alone, give the final answer to: {question}"""


async def decide(run: Run, decision: type, prompt: str = "", *more: tuple[str, str]) -> Any:
    return await run.ask(
        "asker",
        prompt,
        reply=decision,
        prompt=HOW_TO_ASK,
        examples=[*EXAMPLES, *more],
        thread="dialogue",
    )


async def ask(state: State, run: Run, *, max_follow_ups: int) -> Literal["look_up", "synthesize"]:
    """Asks the next follow-up and names its lookup, or decides that the facts are enough."""
    if not run.tools:
        return "synthesize"
    # There is no way out of the first lookup: memory is not evidence.
    asking = next_follow_up(state, run, max_follow_ups) if state.hops else decide(run, FollowUp)
    if (follow_up := await asking) is None:
        return "synthesize"
    if state.has_made(follow_up.lookup):
        run.note("That lookup was already made, so there is nothing more to learn.")
        return "synthesize"
    if len(state.hops) >= max_follow_ups:
        raise Stop(f"the limit max_follow_ups={max_follow_ups} was reached")
    state.hops.append(Hop(follow_up=follow_up))
    run.call([follow_up.lookup], follow_up.question)
    return "look_up"


async def next_follow_up(state: State, run: Run, max_follow_ups: int) -> FollowUp | None:
    """Once in a turn, code sends back a guessed answer or a lookup that was already made."""
    known = {"hops": state.transcript(), "question": run.question}
    step = await decide(run, NextStep, ASK_NEXT.format(**known))
    if isinstance(step.next, FollowUp):
        if not state.has_made(step.next.lookup):
            return step.next
        problem = REPEATED.format(lookup=step.next.lookup)
    else:
        facts = " ".join(known.values())
        if rests_on(facts, step.next.answer) and has_figures(facts, step.thought):
            state.reasoning = f"{step.thought} So the answer is: {step.next.answer}"
            return None
        problem = GUESSED.format(thought=step.thought or step.next.answer)
    if not state.sent_back and len(state.hops) < max_follow_ups:
        state.sent_back = True
        run.note(f"Sent back: {problem}")
        with suppress(NoUsableReply):
            return await decide(
                run, FollowUp, ASK_AGAIN.format(**known, problem=problem), ASKED_AGAIN
            )
    return None


async def ground(state: State, run: Run) -> Literal["ask"]:
    """Answers the follow-up from the result. Code then finds the passage that says so."""
    hop, [step] = state.hops[-1], run.results
    result = step["result"] or ""
    if not step["ok"] or is_empty(result):
        hop.failure = None if step["ok"] else f"the lookup failed: {result}"
        run.note("The lookup gave nothing to go on.")
        return "ask"
    prompt = GROUND.format(
        lookup=hop.follow_up.lookup, result=result, question=hop.follow_up.question
    )
    # Shown the user's question as well, a small model answers that one.
    reading = await run.ask("reader", prompt, reply=Reading, shape_last=True, thread="none")
    hop.passage = passage_for(reading, result)
    if hop.passage and reading.answer and bears_out(hop.passage, reading.answer):
        hop.answer = reading.answer
        run.note(f'Grounded: {hop.answer}, in "{hop.passage}"')
    else:
        # It may still give the name that the next follow-up needs.
        hop.passage = hop.passage or opening(result)
        run.note("Not grounded: no passage in the result gives an answer.")
    return "ask"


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


def bears_out(passage: str, answer: str) -> bool:
    """An answer may be reworded or translated, but its numbers must be the passage's."""
    return has_figures(passage, answer) and not is_empty(answer)


async def synthesize(state: State, run: Run) -> Literal["finish"]:
    """Writes the answer from the grounded facts alone."""
    if not state.facts:
        reason = "no lookup gave evidence"
        return run.end(f"I cannot answer this: {reason}.", "unanswered", reason)
    known = {"hops": state.transcript(), "reasoning": state.reasoning, "question": run.question}
    answer = await run.ask("writer", SYNTHESIZE.format(**known), thread="dialogue")
    if is_empty(answer):
        return run.end(answer, "unanswered", "the facts found do not settle the question")
    return run.end(answer)


def build(
    model: Model, tools: Tools = None, *, max_follow_ups: int = 8, **options: Unpack[Options]
) -> Agent:
    """Builds a self-ask agent. It takes the arguments of `create_agent`, `limits`, and this.

    Args:
        max_follow_ups: The turn is stopped if the model wants more follow-ups than this.
    """
    at_least(1, max_follow_ups=max_follow_ups)
    graph = AgentGraph("self_ask", model, tools, options, roles=ROLES, state=State)
    graph.add_node(ask, to=["look_up", "synthesize"], max_follow_ups=max_follow_ups)
    graph.add_tools("look_up", to="ground")
    graph.add_node(ground, to="ask")
    graph.add_node(synthesize, to="finish")
    return graph.compile()
