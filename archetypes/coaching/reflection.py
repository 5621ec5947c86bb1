"""Coaching for reflection: an example, a reminder of what has been done, and shorter briefs."""

from typing import Any

from langchain_core.messages import AIMessage

from archetypes.coaching import react
from archetypes.coaching.declining import may_decline
from archetypes.kit import Ask, Coach, Question, Run, Scratch, Verdict, is_marked
from archetypes.parts.writes import as_action
from archetypes.reflection import ACTOR, CHECKER, CRITIC, VERIFIER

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

# Given the full brief, it often approves in words and then says false.
BRIEFS = {
    VERIFIER: "An assistant wants to make a call, which may be one step of several. It is ok "
    "unless the user did not want it, or it breaks one of the rules below.",
    CHECKER: "A call has run. It is ok unless what came back shows that it did something else.",
    CRITIC: "An assistant has drafted a reply. It is ok unless the observations contradict it, or "
    "it claims a change that no call made.",
}


async def actor(question: Question, ask: Ask, state: Scratch, run: Run) -> AIMessage:
    # The JSON protocol has a field for this, and words before the JSON would only break it.
    if question.protocol == "json" and question.prompt == ACTOR:
        question = question.but(prompt="")
    if all(run.effect(name) == "read" or not is_marked(tool) for name, tool in run.tools.items()):
        return await react.actor(question, ask, state, run)
    standing = STANDING.format(goal=run.question, changes=", ".join(changes(run)) or "none")
    told = standing if run.results else f"{standing}\n{react.START}"
    return await react.guided(question, ask, run, EXAMPLE, told)


def changes(run: Run) -> list[str]:
    """The writes that ran, but for undos and what they undid."""
    gone = [m["call"]["id"] for m in run.mismatches if m["outcome"] in ("undone", "no effect")]
    made = (
        s["call"] for s in run.steps if s["ok"] and s["effect"] != "read" and s["node"] != "undo"
    )
    return [str(as_action(call)) for call in made if call and call["id"] not in gone]


async def judge(question: Question, ask: Ask, state: Scratch, run: Run) -> Any:
    """A bare verdict. Offered tools, it would ask for a read every time."""
    prompt = BRIEFS.get(question.prompt, question.prompt)
    verdict = await ask(question.but(prompt=prompt, reply=Verdict, tools=False, check=None))
    return question.reply(**dict(verdict))


COACHES: dict[str, Coach] = {
    "actor": may_decline(react.doubting(actor)),
    "verifier": judge,
    "checker": judge,
    "critic": judge,
}
