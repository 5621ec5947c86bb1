"""Reflection: say what should happen, act, and check that it did (ReflAct, arXiv:2505.15182).

Before each action the agent states where it stands against the goal, and what it expects. A wrong
result then shows at once, as a broken expectation, instead of spoiling the steps after it.

    reflect ──▶ (verify) ──▶ act ──▶ check ──▶ (roll back) ──▶ reflect ──done──▶ critique

Code enforces the care: an irreversible call runs only after `verify` has passed it, and a roll-back
undoes the finished writes in reverse order, with the undo tools that they name.
"""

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
    Options,
    Role,
    Run,
    Scratch,
    Stop,
    Tools,
    at_least,
)
from archetypes.parts.undo import undo_call

__all__ = ["build"]

ROLES = {name: Role() for name in ("actor",)}

MAX_REPEATS = 3


class Attempt(Decision):
    call: Action
    expect: Brief = Field(description="what the result should show, in a few words")


class Reflection(Decision):
    progress: Brief = Field(description="under 25 words: what was observed, and what was not")
    next: Answer | Attempt

    def __str__(self) -> str:
        if isinstance(self.next, Answer):
            return f"{self.progress} Draft: {self.next.answer}"
        return f"{self.progress} Expecting: {self.next.expect}"


class SmallTalk(Decision):
    small_talk: bool


class SecondThought(Decision):
    next: Attempt | SmallTalk

    def __str__(self) -> str:
        return "The draft rests on no observation."


class Clearance(Decision):
    why: Brief = Field(description="one short sentence")
    safe: bool


class Check(Decision):
    found: Brief = Field(description="the names and figures in the last observation, copied")
    verdict: Literal["as expected", "replan", "roll back"]


class Critique(Decision):
    why: Brief = Field(description="one short sentence")
    correct: bool


class Review(Critique):
    change_wanted: bool = False


class Write(BaseModel):
    call: Action
    undo: Action | None


class State(Scratch):
    attempt: Attempt | None = None
    tried: list[Action] = []
    writes: list[Write] = []  # finished and not undone, oldest first
    undoing: Write | None = None
    # For the next reflection.
    feedback: str = (
        "You have observed nothing yet. If this needs any fact or action, start with a call."
    )
    draft: str = ""
    revisions: int = 0

    def partial_answer(self) -> str:
        return self.draft


HOW_TO_REFLECT = """\
Get facts from the tools, never from memory. Only a call changes anything: saying so does not. \
An example, with made-up tools:
Cancel the booking of the Osk hall if its guest has left.
{"progress": "I do not know the guest yet.", \
"next": {"call": {"tool": "find", "args": {"query": "Osk hall"}}, "expect": "a guest's name"}}
Observation: Booking 12: the Osk hall, for Ida Brun. Booking 15: the Vik hall, for Tom Rask.
{"progress": "The guest is Ida Brun. I do not know whether she has left.", \
"next": {"call": {"tool": "find", "args": {"query": "Ida Brun"}}, "expect": "where she is"}}
Observation: Ida Brun left on Monday.
{"progress": "She has left, so booking 12 must be cancelled. That is not done yet.", \
"next": {"call": {"tool": "cancel", "args": {"booking": 12}}, \
"expect": "booking 12 is cancelled"}}"""

REFLECT = """\
The goal: {question}
{changes}Reflect on where you stand against it. Answer once the observations show that the goal is \
reached, or cannot be.
{feedback}"""

VERIFY = """\
The goal: {question}
{changes}Next, and it cannot be undone: {call}
It is safe if the goal asks for this, and the observations show its values and that the goal's \
conditions hold. A try that failed changed nothing."""

CHECK = """\
You called {call} and expected: {expect}
Compare the last observation with that. Say "roll back" if it changed the wrong thing, and \
"replan" if it failed or another approach is needed."""

UNOBSERVED = """\
Your memory may be wrong, and no tool has been called. Give the call that gets the first fact, \
unless the user's message is only small talk."""

CRITIQUE = """\
The goal: {question}
{changes}Draft answer: {draft}
It is correct only if the observations support it. Say too whether the goal orders a change, \
rather than only asking a question."""

NOTHING_CHANGED = "Nothing has been changed yet. Make the call that does what the goal orders."


async def decide(run: Run, decision: type, prompt: str) -> Any:
    """Every role starts from the same text, so that the server reads the observations once."""
    return await run.ask(
        "actor", prompt.strip(), reply=decision, shape_last=True, prompt=HOW_TO_REFLECT, tools=True
    )


def can_change(run: Run) -> bool:
    return any(run.effect(tool) != "read" for tool in run.tools)


def changes(state: State, run: Run) -> str:
    """Code says what has been done, since a model takes its own intention for the deed."""
    made = ", ".join(str(write.call) for write in state.writes) or "none"
    return f"Changes made so far: {made}.\n" if can_change(run) else ""


async def reflect(state: State, run: Run) -> Literal["verify", "act", "critique"]:
    """States where it stands against the goal, then picks a call and says what it expects."""
    prompt = REFLECT.format(
        question=run.question, changes=changes(state, run), feedback=state.feedback
    )
    reflection = await decide(run, Reflection, prompt)
    state.feedback, move = "", reflection.next
    # With nothing observed, a critique would only check the model's memory against itself.
    if isinstance(move, Answer) and run.tools and not state.tried and not state.revisions:
        second = await decide(run, SecondThought, UNOBSERVED)
        move = second.next if isinstance(second.next, Attempt) else move
    if isinstance(move, Answer):
        state.draft = move.answer
        return "critique"
    state.attempt, call = move, move.call
    state.tried.append(call)
    if state.tried[-2 * MAX_REPEATS :].count(call) >= MAX_REPEATS:
        raise Stop(f"the model kept proposing the same call, {call}")
    if run.effect(call.tool) == "irreversible":
        return "verify"
    run.call([call], reflection.progress if move is reflection.next else "")
    return "act"


async def verify(state: State, run: Run) -> Literal["act", "reflect"]:
    """Lets an irreversible call run only if it is what the user asked for."""
    assert state.attempt
    call = state.attempt.call
    prompt = VERIFY.format(question=run.question, changes=changes(state, run), call=call)
    clearance = await decide(run, Clearance, prompt)
    if not clearance.safe:
        state.feedback = f"{call} was not run, because it failed its check: {clearance.why}\n"
        return "reflect"
    run.call([call], clearance.why)
    return "act"


async def check(state: State, run: Run) -> Literal["reflect", "roll_back"]:
    """Compares the result with what was expected."""
    assert state.attempt
    [result] = run.results
    # What ran is read from the result, since a reviewer may have edited the call.
    if (made := result["call"]) and result["ok"] and run.effect(made["name"]) != "read":
        call = Action(tool=made["name"], args=made["args"])
        state.writes.append(Write(call=call, undo=undo_call(run.tools, call, result["result"])))
    prompt = CHECK.format(call=state.attempt.call, expect=state.attempt.expect)
    outcome = await decide(run, Check, prompt)
    if outcome.verdict != "as expected":
        state.feedback = f"That did not go as expected: {outcome.found}\n"
    elif state.tried.count(state.attempt.call) > 1:
        state.feedback = "You have made that call before. Do not make it again.\n"
    return "roll_back" if outcome.verdict == "roll back" and state.writes else "reflect"


async def roll_back(state: State, run: Run) -> Literal["undo", "reflect"]:
    """One undo at a time, newest first. An older write is not undone beneath one that stands."""
    if state.undoing:
        if not run.results[0]["ok"]:
            return left_standing(state, run, "its undo did not succeed")
        state.feedback += f"{state.writes.pop().call} was undone.\n"
        state.undoing = None
    if not state.writes:
        return "reflect"
    if (undo := state.writes[-1].undo) is None:
        return left_standing(state, run, "it cannot be undone")
    state.undoing = state.writes[-1]
    run.call([undo], f"Undo {state.undoing.call}")
    return "undo"


def left_standing(state: State, run: Run, why: str) -> Literal["reflect"]:
    news = f"The roll-back ended at {state.writes[-1].call}: {why}. It and earlier changes stand."
    run.note(news)
    state.feedback += f"{news} Tell the user.\n"
    state.writes, state.undoing = [], None
    return "reflect"


async def critique(state: State, run: Run, *, max_revisions: int) -> Literal["reflect", "finish"]:
    """Holds the draft against the goal and the observations, and may send it back."""
    if state.revisions < max_revisions:
        prompt = CRITIQUE.format(
            question=run.question, changes=changes(state, run), draft=state.draft
        )
        review = await decide(run, Review, prompt)
        only_talk = review.change_wanted and can_change(run) and not state.writes
        if only_talk or not review.correct:
            state.revisions += 1
            why = NOTHING_CHANGED if only_talk else review.why
            state.feedback = f'Your answer "{state.draft}" was criticized: {why}\n'
            return "reflect"
    return run.end(state.draft)


def build(
    model: Model, tools: Tools = None, *, max_revisions: int = 1, **options: Unpack[Options]
) -> Agent:
    """Builds a reflection agent. It takes the arguments of `create_agent`, `limits`, and this.

    Args:
        max_revisions: How often the critique may send the answer back.
    """
    at_least(0, max_revisions=max_revisions)
    graph = AgentGraph("reflection", model, tools, options, roles=ROLES, state=State)
    graph.add_node(reflect, to=["verify", "act", "critique"])
    graph.add_node(verify, to=["act", "reflect"])
    graph.add_tools("act", to="check")
    graph.add_node(check, to=["reflect", "roll_back"])
    graph.add_node(roll_back, to=["undo", "reflect"])
    graph.add_tools("undo", to="roll_back", return_direct=False)
    graph.add_node(critique, to=["reflect", "finish"], max_revisions=max_revisions)
    return graph.compile()
