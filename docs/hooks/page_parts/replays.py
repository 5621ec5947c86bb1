"""The runs that the pages step through. Each is replayed on today's code as the site is built."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from archetypes import Limits, reflex
from archetypes.compare.contestants.metering import Tracer
from archetypes.kit import Agent
from benchmarks.jobs import job as jobs
from benchmarks.jobs.__main__ import NAMES, job_named
from shared_tools.calculator import calculator

Turn = dict[str, Any]
"""An agent's result, with the `path` of nodes that it took."""

REACTS_JOB = "audit"


class Replay(NamedTuple):
    job: str | None
    turn: Turn


class Followed:
    """An agent whose results have their `path`."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def invoke(self, given: Any, config: Any = None) -> Turn:
        tracer = Tracer(Limits(), enforces=False)
        turn = self._agent.invoke(given, (config or {}) | {"callbacks": [tracer]})
        return turn | {"path": tracer.path}


@cache
def replay(name: str) -> Replay:
    """The first turn of its job in which a write is held back, or else the first of all."""
    if name == "reflex":
        rule = reflex.Rule(r"is (?P<expression>[\d+*/. -]+)", "calculator", reply="It is {result}.")
        agent = Followed(reflex.build(None, [calculator], rules=[rule]))
        return Replay(None, agent.invoke({"messages": ["What is 6 * 7?"]}))
    job = {job_named(each).archetype: each for each in NAMES}.get(name, REACTS_JOB)
    turns = _turns(job, name)
    holding_back = (t for t in turns if any(step["problem"] == "held back" for step in t["steps"]))
    return Replay(job, next(holding_back, turns[0]))


def _turns(name: str, agent: str) -> list[Turn]:
    job, turns = job_named(name), []

    def play(build: jobs.Build, seed: int) -> jobs.Outcome:
        outcome = job.play(lambda *args, **named: Followed(build(*args, **named)), seed)
        turns.extend(outcome.turns)
        return outcome

    jobs.run(replace(job, play=play), agent, jobs.recording_of(name, agent), job.seed)
    return turns
