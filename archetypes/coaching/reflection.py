"""Coaching for reflection: an actor that is told where it stands, and judges that test first."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage

from archetypes.coaching import objections, react
from archetypes.coaching.declining import may_decline
from archetypes.coaching.objections import Case, Test, changes_standing, reads_made
from archetypes.kit import Action, Ask, Question, Run, Stop, Verdict, is_marked
from archetypes.parts.loops import times_seen
from archetypes.parts.writes import call_that_worked
from archetypes.reflection import ACTOR, CHECKER, VERIFIER, State

EXAMPLE = """\
Only a call changes anything: saying so does not. An example, with made-up tools:
Cancel the booking of the Osk hall if its guest has left.
{"thought": "I do not know the guest yet.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Osk hall"}}]}}
Observation: Booking 12: the Osk hall, for Ida Brun. Booking 15: the Vik hall, for Tom Rask.
{"thought": "The guest is Ida Brun. I do not know whether she has left.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Ida Brun"}}]}}
Observation: Ida Brun left on Monday.
{"thought": "She has left, so booking 12 must be cancelled. That is not done yet.", \
"next": {"calls": [{"tool": "cancel", "args": {"booking": 12}}]}}"""

# A small model takes its own intention for the deed, so code says what has been done.
STANDING = """\
The goal: {goal}
Changes made so far: {changes}.
Answer once the observations show that the whole goal is reached, or cannot be."""
NOTHING_CHANGED = "A check held the change back, so nothing has been changed."
UNDONE = "If that change was undone and is still wanted, make the call again."

# Given the full brief, it often approves in words and then says false.
MAY_RUN = """\
An assistant wants to make a call, which may be one step of several. It is ok unless the user did \
not want it, or it breaks one of the rules below."""
DID_IT = "A call has run. It is ok unless what came back shows that it did something else."
HELD_BACK = "You wanted {call}. {why} Make another call."
FAILED = "That call failed. If its error says to try again, repeat it exactly."

MOST_HELD_BACK = 5  # in a turn. After that it only guesses


async def actor(question: Question, ask: Ask, state: State, run: Run) -> AIMessage:
    # The JSON protocol has a field for this, and words before the JSON would only break it.
    if question.protocol == "json" and question.prompt == ACTOR:
        question = question.but(prompt="")
    if all(run.effect(tool) == "read" or not is_marked(run.tools[tool]) for tool in run.tools):
        return await react.actor(question, ask, state, run)
    repeats = times_seen(run, (result["call"] for result in run.results))
    if repeats >= react.LAST_CHANCE_AT:
        if answer := await react.last_chance(question, ask, run):
            return answer
        raise Stop(f"the model made the same call {repeats} times, with the same result")
    changes = ", ".join(str(call_that_worked(s)) for s in changes_standing(state, run)) or "none"
    was_undone = any(step["node"] == "undo" for step in run.results)
    held_back = [step for step in run.steps if step["problem"] == "held back"]
    if len(held_back) >= MOST_HELD_BACK:
        raise Stop(f"the checks held back {len(held_back)} calls")
    nudges = [
        STANDING.format(goal=run.question, changes=changes),
        *since_the_last_call_that_ran(run),
        question.instruction if run.results else react.START,
        UNDONE if was_undone else react.REPEATED if repeats > 1 else "",
    ]
    how = f"{react.HOW} {EXAMPLE}" if question.protocol == "json" else react.HOW
    prompt, instruction = f"{question.prompt}\n{how}".strip(), "\n".join(filter(None, nudges))
    # Shown a call of its own that was held back, it copies it.
    ran = [step["call"]["id"] for step in run.steps if step["call"] and step not in held_back]
    reply: AIMessage = await ask(question.but(prompt=prompt, instruction=instruction, results=ran))
    # It may report a write that was held back as done, and a small critic would agree.
    if held_back and not reply.tool_calls and not changes_standing(state, run):
        reply.content = f"{reply.text}\n\n{NOTHING_CHANGED}"
        reply.response_metadata["unanswered"] = "every write was held back"
    return reply


def since_the_last_call_that_ran(run: Run) -> list[str]:
    """Why each call since then was held back, or else what to do if that one did not work."""
    made = [step for step in run.steps if step["call"]]
    held_back = list(takewhile(lambda step: step["problem"] == "held back", reversed(made)))
    why = {str(Action.model_validate(step["call"])): step["result"] for step in held_back}
    told = [HELD_BACK.format(call=call, why=reason) for call, reason in why.items()]
    advice = {"failed": FAILED, "repeated": react.CHANGED}
    return told or [advice.get(str(step["problem"]), "") for step in made[-1:]]


def judge(tests: Sequence[Test]) -> Callable[[Question, Ask, State, Run], Awaitable[Any]]:
    async def coach(question: Question, ask: Ask, state: State, run: Run) -> Any:
        reply: Any = question.reply
        for test in tests:
            if objection := await test(Case(ask, state, run)):
                return reply.model_construct(ok=False, why=objection)
        plain = question.but(reply=Verdict, tools=False, check=None)
        return reply.model_construct(**dict(await ask(plain)))

    return coach


async def checker(question: Question, ask: Ask, state: State, run: Run) -> Any:
    """Shown the request, it judges whether the call was wise, and has right ones undone."""
    call = state.unchecked[0].call
    at = max(n for n, step in enumerate(run.steps) if call_that_worked(step) == call)
    reads = [step for step in run.steps[at + 1 :] if step in reads_made(run)]
    results = "\n".join(step["result"] or "" for step in [run.steps[at], *reads])
    prompt = DID_IT if question.prompt == CHECKER else question.prompt
    instruction = f"{question.instruction}\nWhat came back:\n{results}"
    alone = question.but(prompt=prompt, instruction=instruction, thread="none")
    return await judge(objections.AFTER_A_WRITE)(alone, ask, state, run)


async def verifier(question: Question, ask: Ask, state: State, run: Run) -> Any:
    # A failed try would be taken for a reason to refuse the next one.
    worked = [step["call"]["id"] for step in run.steps if step["call"] and step["ok"]]
    # An unmarked tool may only read, and then there is no change to compare.
    is_known = state.judging and is_marked(run.tools.get(state.judging.tool))
    coach = judge(objections.BEFORE_A_WRITE if is_known else ())
    prompt = MAY_RUN if question.prompt == VERIFIER else question.prompt
    return await coach(question.but(prompt=prompt, results=worked), ask, state, run)


COACHES = {
    "actor": may_decline(react.doubting(actor)),
    "verifier": verifier,
    "checker": checker,
    "critic": judge(objections.BEFORE_A_REPLY),
}
