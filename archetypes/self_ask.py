"""Self-ask: break the question into follow-ups, and answer each (Press et al., arXiv:2210.03350).

A model often knows how to find each fact, yet fails to compose them in one leap. So it asks itself
follow-up questions, looks them up, and writes down each intermediate answer before it asks the ones
that need it. When no more follow-ups are needed, it gives the final answer.

    ask ──follow-ups──▶ look up ──results──▶ ground ──none are needed──▶ synthesize
                           ▲───more follow-ups───┘

The intermediate answers are the chain of facts, which the result has, so that the answer can be
audited. Code finds each fact's quote in a tool's result, or works out its formula. One model call
both reads a hop and asks the next, so a question of three hops costs four. A later turn goes on
from the same facts.
"""

from __future__ import annotations

from typing import Any, Self, Unpack

from pydantic import Field, model_validator

from archetypes.kit import (
    Action,
    Agent,
    AgentGraph,
    Decision,
    Model,
    Options,
    Role,
    Run,
    Scratch,
    Stop,
    Tools,
    at_least,
)
from archetypes.parts.evidence.chain import Chain

__all__ = ["build"]


async def ask(state: State, run: Run, *, max_follow_ups: int, request: str = "") -> str:
    """Are follow-up questions needed here? The asker writes down what it has read, and says."""
    chain = state.chain
    left_out = [] if state.rereads else chain.long_results_quoted(run.steps)
    move = await _next_move(run, chain, left_out, request)
    facts = chain.check_and_add(move.facts, run, left_out)

    if not move.follow_ups:
        if any(fact.is_miscalculated for fact in facts) and not state.was_corrected:
            state.was_corrected = True  # its answer is dropped, and it is shown the right value
        else:
            state.answer = move.answer.strip()
        return "synthesize"

    state.asked += len(move.follow_ups)
    if state.asked > max_follow_ups:
        raise Stop(f"the limit max_follow_ups={max_follow_ups} was reached")
    lookups = {chain.add(each.question).id: each.lookup for each in move.follow_ups}
    calls = {number: lookup for number, lookup in lookups.items() if lookup}
    state.rereads = len(calls) < len(lookups)
    if not calls:
        return "ask"
    questions = " ".join(each.question for each in move.follow_ups)
    chain.waiting = dict(zip(run.call([*calls.values()], questions), calls, strict=True))
    return "look_up"


async def ground(state: State, run: Run, *, max_follow_ups: int) -> str:
    """Ties each follow-up to the call that really ran for it, and has the asker read on."""
    state.chain.add_lookups(run)
    return await ask(state, run, max_follow_ups=max_follow_ups)


async def synthesize(state: State, run: Run, *, max_follow_ups: int) -> str:
    """So the final answer is: what came with the last facts, or else is composed from them now."""
    if not state.answer:
        return await ask(state, run, max_follow_ups=max_follow_ups, request=COMPOSE)
    reason = state.chain.why_unanswered(run)
    state.chain.trace_to_facts(state.answer, run)
    return run.end(state.answer, "unanswered" if reason else "answered", reason)


async def _next_move(run: Run, chain: Chain, left_out: list[str], request: str) -> Move:
    """The asker sees the thread without the results that are left out, and then the chain."""
    calls = [step["call"]["id"] for step in run.steps if step["call"]]
    shown = [call for call in calls if call not in left_out] if left_out else None
    notes = [CHAIN.format(chain=chain) if str(chain) else "", LEFT_OUT if left_out else "", request]
    return await run.ask("asker", "\n".join(filter(None, notes)), results=shown)


class State(Scratch):
    chain: Chain = Chain()
    asked: int = 0  # follow-ups, in this turn
    rereads: bool = False  # whether the asker wants the long results back
    was_corrected: bool = False
    answer: str = ""

    def next_turn(self) -> Self:
        return type(self)(chain=self.chain.for_next_turn())

    def partial_answer(self) -> str:
        facts = (link for link in self.chain.links if link.stands)
        return "; ".join(f"{fact.question} {', '.join(fact.values)}" for fact in facts)

    def outputs(self) -> dict[str, Any]:
        return {"chain": [link.model_dump() for link in self.chain.behind_the_answer()]}


class FollowUp(Decision):
    question: str
    lookup: Action | None = None


class Fact(Decision):
    """An intermediate answer."""

    id: int | None = Field(None, description="number")
    question: str = ""
    answer: str | list[str] | None = Field(description="value")
    quote: str = ""
    source: str = Field(default="", description="its id, if it has one")
    derived_from: list[int] = Field(default=[], description="id")
    formula: str = ""


class Move(Decision):
    facts: list[Fact] = []
    follow_ups: list[FollowUp] = []
    answer: str = Field("", description="your reply to the user, if there are no follow-ups")

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not (self.facts or self.follow_ups or self.answer.strip()):
            raise ValueError("it has neither follow_ups nor an answer")
        return self

    def __str__(self) -> str:
        asked = " ".join(f"Follow-up: {each.question}" for each in self.follow_ups)
        return asked or ("No more follow-ups are needed." if self.answer else "")


ASKER = """\
Work by asking yourself follow-up questions. Each comes with the tool call that answers it, or \
that makes a change the user wants. Ask together all that do not need each other's answers.
When results come, add to `facts` what you will need from them. A fact has the id of the follow-up \
that it answers, even in part, or else the next free one. Its answer is one bare value or a list, \
as the result writes it, or null if not found. Its quote is a few of the result's exact words that \
hold it, with … for a gap. Leave empty the fields that it does not need.
What you work out is a fact with `derived_from` and no quote. A number or a date needs no tool: \
code checks its `formula` on the figures of facts, in plain digits, such as 3 * 1250.5, \
2024-03-15 - 2024-03-01 or 2024-03-01 + 30.
Build on the facts that you have, and do not state them again. What the user or your instructions \
say needs no fact, and nor does a change that you made.
Give `answer` with the last facts, or at once to greet, ask the user something or decline. Each \
figure in it needs a fact."""
CHAIN = "Your follow-ups and facts so far, which the user does not see:\n{chain}"
LEFT_OUT = (
    "Long results that you have quoted are left out. A follow-up with a null lookup shows them."
)
COMPOSE = "Correct any unsupported fact under its id, and give the answer that follows from them."

ROLES = {"asker": Role(prompt=ASKER, reply=Move)}


def build(
    model: Model, tools: Tools = None, *, max_follow_ups: int = 20, **options: Unpack[Options]
) -> Agent:
    """Builds a self-ask agent. It takes the arguments that all archetypes share, and this.

    Args:
        max_follow_ups: The turn is stopped if the model wants more follow-ups than this.
    """
    at_least(1, max_follow_ups=max_follow_ups)
    coaching = "archetypes.coaching.self_ask:COACHES"
    graph = AgentGraph(
        "self_ask", model, tools, options, roles=ROLES, state=State, coaching=coaching
    )
    onward = ["look_up", "synthesize", "ask"]
    graph.add_node(ask, to=onward, max_follow_ups=max_follow_ups)
    graph.add_tools("look_up", to="ground")
    graph.add_node(ground, to=onward, max_follow_ups=max_follow_ups)
    graph.add_node(synthesize, to=["finish", *onward], max_follow_ups=max_follow_ups)
    return graph.compile()
