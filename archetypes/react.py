"""ReAct: think, act, look at the result, and think again (Yao et al., arXiv:2210.03629).

There is no plan. Each step is chosen with every earlier result in view, so the agent adapts as it
goes, and pays for that with one model call a step over a prompt that keeps growing.

    think ──calls──▶ act ──results──▶ think ──no calls──▶ the answer

The three protocols are three ways for the model to say "call this" or "here is the answer".
"""

import re
from contextlib import suppress
from typing import Literal, Unpack

from langchain_core.messages import AIMessage
from pydantic import Field

from archetypes._engine.model.history import thought_of, to_json
from archetypes._engine.model.replies import json_objects
from archetypes._engine.setup import Model, Options, Tools, at_least, chat_model
from archetypes._engine.thread.state import Scratch
from archetypes.errors import InputError
from archetypes.kit.decisions import Action, Answer, Brief, Decision
from archetypes.kit.graph import Agent, AgentGraph
from archetypes.kit.run import Run
from archetypes.kit.signals import Stop, Unusable
from archetypes.kit.steps import Call
from archetypes.kit.tools import is_marked
from archetypes.parts.evidence import is_empty, rests_on

__all__ = ["build"]

Protocol = Literal["native", "json", "text"]


class Calls(Decision):
    calls: list[Action] = Field(min_length=1)


class Move(Decision):
    """One turn of the loop."""

    thought: Brief = Field("", description="under 25 words: what you know, and what is missing")
    next: Answer | Calls

    def __str__(self) -> str:
        return self.thought


JSON_PROTOCOL = """\
Work step by step. Get facts from the tools, never from memory. Answer as soon as the observations \
hold the answer. An example, with a made-up tool:
How old is the architect of the Osk library?
{"thought": "First I need the architect's name.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Osk library"}}]}}
Observation: The Osk library is by Ida Brun. Tom Rask, an architect, is 44.
{"thought": "The architect is Ida Brun. Her age is not given, so I look her up.", \
"next": {"calls": [{"tool": "find", "args": {"query": "Ida Brun"}}]}}
Observation: Ida Brun is 61.
{"thought": "Ida Brun, the architect, is 61.", "next": {"answer": "61"}}"""

TEXT_PROTOCOL = """\
Work step by step. Get facts from the tools, never from memory. Write two lines:
Thought: <what you know, and what you need next>
Action: <tool name> <arguments as a JSON object>
Then stop, and you get an Observation. When the observations are enough, write:
Thought: <why they are enough>
Answer: <the final answer>"""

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
LAST_CHANCE_CHARS = 8000


async def think(
    state: Scratch, run: Run, *, protocol: Protocol, max_repeats: int
) -> Literal["act", "finish"]:
    """Reads every result so far, and either calls tools or answers."""
    repeats = times_seen(run)
    if repeats >= max_repeats:
        if protocol != "native" and (answer := await last_chance(run)):
            return run.end(answer)
        raise Stop(f"the model made the same call {repeats} times, with the same result")
    warning = REPEATED if repeats > 1 else ""
    if protocol == "native":
        return "act" if run.send(await run.chat(warning)) else "finish"

    nudge = f"{reminder(run)}\n{warning}".strip()
    if protocol == "json":
        move = await run.decide(
            Move, nudge, standing=JSON_PROTOCOL, shape_stands=True, call_style=as_move
        )
    else:
        move = await run.complete(
            parse_text, nudge, standing=TEXT_PROTOCOL, one_message=True, stop=["\nObservation:"]
        )
    if isinstance(move.next, Answer):
        return run.end(move.next.answer)
    run.call(move.next.calls, move.thought)
    return "act"


async def last_chance(run: Run) -> str | None:
    """A small model copies its own last move. Shown only the results, it may find the answer."""
    if any(step["call"] and run.effect(step["call"]["name"]) != "read" for step in run.steps):
        return None  # a job that makes changes may be half done
    results = dict.fromkeys(step["result"] or "" for step in run.steps if step["ok"])
    observed = "\n\n".join(r for r in results if not is_empty(r))[-LAST_CHANCE_CHARS:]
    if not observed:
        return None
    prompt = LAST_CHANCE.format(observed=observed, question=run.question)
    with suppress(Stop):
        said = (await run.decide(Move, prompt, with_results=False)).next
        if isinstance(said, Answer) and not is_empty(said.answer):
            return said.answer if rests_on(f"{observed} {run.question}", said.answer) else None
    return None


def reminder(run: Run) -> str:
    if not run.results:
        return START
    last = run.results[-1]
    tool = last["call"]["name"] if last["ok"] and last["call"] else ""
    if is_marked(run.tools.get(tool)) and run.effect(tool) != "read":
        return CHANGED
    return REMINDER.format(question=run.question)


def times_seen(run: Run) -> int:
    """How often the agent has now been through its latest step. New results are progress."""
    earlier = run.steps[: -len(run.results)]

    def times_before(call: Call, result: str | None) -> int:
        made = [step["call"] for step in earlier if step["result"] == result]
        return sum((c["name"], c["args"]) == (call["name"], call["args"]) for c in made if c)

    counts = [times_before(r["call"], r["result"]) for r in run.results if r["call"]]
    return 1 + min(counts, default=0)


def as_move(message: AIMessage) -> str:
    """Shows the model its earlier moves in the form that it must write the next one in."""
    calls = [{"tool": call["name"], "args": call["args"]} for call in message.tool_calls]
    return to_json({"thought": thought_of(message), "next": {"calls": calls}})


def parse_text(text: str) -> Move:
    # A server that ignores `stop` lets the model go on to invent its own observation.
    text = re.split(r"^\W*Observation\W*:", text, flags=re.MULTILINE)[0]
    thought, *parts = re.split(r"(?m)^\W*(Action|(?:Final )?Answer)\W*?:\**", text)
    thought = thought.strip().removeprefix("Thought:").strip()
    calls: list[Action] = []
    for label, body in zip(parts[::2], parts[1::2], strict=True):
        if label != "Action":
            if calls or not body.strip():
                break
            return Move(thought=thought, next=Answer(answer=body))
        name, arguments = re.findall(r"\W*([\w.-]*)(.*)", body, re.DOTALL)[0]
        objects = json_objects(arguments)
        if not objects and arguments.strip("()` \n"):
            raise Unusable(f"write the arguments of {name} as one JSON object")
        calls.append(Action(tool=name, args=objects[0] if objects else {}))
    if not calls:
        raise Unusable('it has no line that starts with "Action:" or "Answer:"')
    return Move(thought=thought, next=Calls(calls=calls))


def build(
    model: Model,
    tools: Tools = None,
    *,
    protocol: Protocol | None = None,
    max_repeats: int = 3,
    **options: Unpack[Options],
) -> Agent:
    """Builds a ReAct agent. It takes the arguments of `create_agent`, `limits`, and these.

    Args:
        protocol: "native" uses the model's tool calls, "json" a reply held to a schema, and "text"
            the paper's Thought / Action / Observation lines. The default is "native", or "json"
            for a model whose profile says that it cannot call tools, such as the embedded one.
        max_repeats: The turn is stopped when one call has given one result this many times.
    """
    if protocol not in (None, "native", "json", "text"):
        raise InputError(f'protocol must be "native", "json" or "text", not {protocol!r}')
    at_least(2, max_repeats=max_repeats)
    model = chat_model(model)
    calls_tools = (model.profile or {}).get("tool_calling", True)
    protocol = protocol or ("native" if calls_tools else "json")

    graph = AgentGraph(Scratch, model, tools, **options)
    graph.add_node(think, protocol=protocol, max_repeats=max_repeats)
    graph.add_tools("act", then="think")
    return graph.compile()
