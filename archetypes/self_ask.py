"""Self-ask: break the question into follow-ups, and answer each (Press et al., arXiv:2210.03350).

A model often knows how to find each fact, yet fails to compose them in one leap. So it asks itself
simple questions, looks them up, and writes down each answer before it asks the ones that need it.

    ask ──follow-ups──▶ look up ──results──▶ ground ──the answer──▶ synthesize
                           ▲───more follow-ups───┘

Code checks each fact against the passage that is quoted for it, or the facts that it is derived
from. The result has that chain, so the answer can be audited. One model call both reads a hop and
asks the next, so a question of three hops costs four.
"""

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
from archetypes.parts.evidence.chain import Chain, Fact, results_seen

__all__ = ["build"]


class FollowUp(Decision):
    question: str
    lookup: Action | None = None


class Move(Decision):
    facts: list[Fact] = []
    follow_ups: list[FollowUp] = []
    answer: str = Field("", description="your reply to the user, if there are no follow-ups")

    @model_validator(mode="before")
    @classmethod
    def _with_any_part_alone(cls, data: Any) -> Any:
        """One follow-up, or one fact, is a whole move too."""
        if not isinstance(data, dict):
            return data
        data = data["next"] if isinstance(data.get("next"), dict) else data
        if "lookup" in data or "quote" in data:
            return {"follow_ups" if "lookup" in data else "facts": [data]}
        return {key: value for key, value in data.items() if value is not None}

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
When results come, add to `facts` what you will need from them, even for later. A fact has its \
follow-up's id, or else the next free one. Its answer is a value or a list, as the result writes \
it, or null if not found. Its quote is the result's exact text, with … for a gap. What you work \
out (a sum, count, comparison, time span) is a fact with `derived_from` and no quote. What the \
user or your instructions say needs no fact.
Give `answer` with the last facts, or at once to greet, ask the user something or decline."""

ROLES = {"asker": Role(prompt=ASKER, reply=Move)}

CHAIN = "Your follow-ups and facts so far, which the user does not see:\n{chain}"
SET_ASIDE = (
    "\nLong results that you have quoted are left out. A follow-up with a null lookup shows them."
)


class State(Scratch):
    chain: Chain = Chain()
    asked: int = 0
    rereads: bool = False  # whether the asker wants the long results back
    answer: str = ""
    doubt: str | None = None  # why the answer is not to be trusted

    def partial_answer(self) -> str:
        return "; ".join(f"{link.question} {link.answer_text}" for link in self.chain.facts)

    def outputs(self) -> dict[str, Any]:
        return {"chain": [link.model_dump() for link in self.chain.links]}


async def ask(state: State, run: Run, *, max_follow_ups: int) -> str:
    """Has the asker write down what it has read, and then ask its follow-ups or answer."""
    chain = state.chain
    hidden = [] if state.rereads else chain.long_results_quoted(run.steps)
    shown = [s["call"]["id"] for s in run.steps if s["call"] and s["call"]["id"] not in hidden]
    notes = CHAIN.format(chain=chain) + (SET_ASIDE if hidden else "") if chain.links else ""
    move: Move = await run.ask("asker", notes, results=shown if hidden else None)

    for link in chain.add_facts(move.facts, results_seen(run, hidden)):
        run.note(link.with_passage())
    if not move.follow_ups:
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


async def synthesize(state: State, run: Run) -> str:
    """Gives the answer as it was written. The status says whether the chain bears it out."""
    if not state.answer:
        return "ask"  # it gave only facts
    doubt = state.doubt or state.chain.doubt_about(state.answer, run)
    state.chain.mark_leaps(state.answer, run)
    return run.end(state.answer, "unanswered" if doubt else "answered", doubt)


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
    graph.add_node(synthesize, to=["finish", "ask"])
    return graph.compile()
