"""Coaching for ReAct."""

from langchain_core.messages import AIMessage

from archetypes.coaching.declining import may_decline
from archetypes.kit import Ask, Coach, Question, Run, Scratch, Step
from archetypes.parts.evidence.sources import is_empty
from archetypes.parts.loops import stop_if_stuck, times_seen

HOW = "Work step by step. Get facts from the tools, never from memory."
EXAMPLE = """\
Answer as soon as the observations hold the answer. An example, with a made-up tool:
How old is the architect of the Osk library?
{"thought": "First I need the architect's name.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Osk library"}}]}}
Observation: The Osk library is by Ida Brun. Tom Rask, an architect, is 44.
{"thought": "The architect is Ida Brun. Her age is not given, so I look her up.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Ida Brun"}}]}}
Observation: Ida Brun is 61.
{"thought": "Ida Brun, the architect, is 61.", "next": {"answer": "61"}}"""

# A small model answers from memory at first, and later loses the question behind a long result.
START = "You have observed nothing yet. If this needs any fact or action, start with a call."
REMINDER = "What do the observations so far say about this? {question}"
# After a change, it would take the restated request as an order to make that change again.
CHANGED = "That change is now made. If nothing else was asked for, answer: say what was done."

REPEATED = """\
You have made this same call before, with the same result. Do not make it again: \
follow a name or number in the observations that you have not looked up, or answer."""

LAST_CHANCE = """\
Observations:
{observed}

The tools have told all they can. Answer from these observations alone: {question}"""
LAST_CHANCE_AT = 3


async def actor(question: Question, ask: Ask, state: Scratch, run: Run) -> AIMessage:
    return await guided(question, ask, run, EXAMPLE, reminder(run))


async def guided(question: Question, ask: Ask, run: Run, example: str, told: str) -> AIMessage:
    """Asks with an example and a reminder. A model that goes in a circle gets one more try."""
    latest = [result["call"] for result in run.results]
    if (repeats := times_seen(run, latest)) >= LAST_CHANCE_AT:
        if answer := await last_chance(question, ask, run):
            return answer
        stop_if_stuck(run, latest, LAST_CHANCE_AT)
    # The example is written in the JSON protocol.
    how = f"{HOW} {example}" if question.protocol == "json" else HOW
    nudges = [question.instruction, told, REPEATED if repeats > 1 else ""]
    prompt, instruction = f"{question.prompt}\n{how}".strip(), "\n".join(filter(None, nudges))
    return await ask(question.but(prompt=prompt, instruction=instruction))


async def last_chance(question: Question, ask: Ask, run: Run) -> AIMessage | None:
    """A small model copies its own last move. Shown only the results, it may find the answer."""
    if any(step["call"] and step["effect"] != "read" for step in run.steps):
        return None  # a job that makes changes may be half done
    results = dict.fromkeys(step["result"] or "" for step in run.steps if step["ok"])
    if not (observed := "\n\n".join(result for result in results if not is_empty(result))):
        return None
    instruction = LAST_CHANCE.format(observed=observed, question=run.question)
    said = await ask(question.but(instruction=instruction, thread="dialogue", streams=False))
    return None if said.tool_calls else said


def reminder(run: Run) -> str:
    if not run.results:
        return START
    last = run.results[-1]
    if last["ok"] and last["effect"] in ("write", "irreversible"):
        return CHANGED
    return REMINDER.format(question=run.question)


def doubting(coach: Coach) -> Coach:
    """When every look-up came back empty, a small model answers from memory."""

    def found_nothing(step: Step) -> bool:
        # An unmarked tool that says nothing at all may have made a change.
        looked = step["effect"] == "read" or (step["result"] and not step["effect"])
        return bool(looked) and is_empty(step["result"] or "")

    async def coached(question: Question, ask: Ask, state: Scratch, run: Run) -> AIMessage:
        reply: AIMessage = await coach(question, ask, state, run)
        made = [step for step in run.steps if step["call"] and step["ok"]]
        if made and not reply.tool_calls and all(map(found_nothing, made)):
            reply.response_metadata["unanswered"] = "every look-up came back empty"
        return reply

    return coached


COACHES = {"actor": may_decline(doubting(actor))}
