"""Recorded runs on a page: one to step through, and several side by side."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from statistics import pvariance
from typing import NamedTuple

from archetypes._types.steps import Step
from archetypes.compare.common.results import Result

from .context import Context
from .diagrams import MEDIUM, picture
from .replays import Turn, replay


class Visit(NamedTuple):
    node: str
    steps: list[Step]


def stepper(context: Context) -> str:
    job, turn = replay(context.name)
    said = [each for each in turn["messages"] if each.type in ("human", "ai") and each.text]
    asked = max(place for place, each in enumerate(said) if each.type == "human")
    return context.render(
        "stepper",
        job=job,
        run=turn | {"answer": said[-1].text},
        dialogue=said[: asked + 1],
        visits=list(visits(turn)),
        picture=picture(context.name, MEDIUM),
    )


def side_by_side(context: Context) -> str:
    runs = dividing_task(context.published.runs, context.archetypes)
    return context.render("side_by_side", runs=runs)


def example_report(context: Context) -> str:
    return context.render("example_report")


def visits(turn: Turn) -> Iterator[Visit]:
    """The nodes in the order that they ran. One that only routes has no step in the trace."""
    ahead = [node for node, _ in groupby(turn["path"])]
    for node, steps in groupby(turn["steps"], key=lambda step: step["node"]):
        if node in ahead:
            place = ahead.index(node)
            yield from (Visit(silent, []) for silent in ahead[:place])
            ahead = ahead[place + 1 :]
        yield Visit(node, list(steps))
    yield from (Visit(silent, []) for silent in ahead)


def dividing_task(runs: Sequence[Result], names: Collection[str]) -> dict[str, Result]:
    """Each contestant's run of the first task on which the scores of `names` differ most."""
    tasks: dict[str, dict[str, Result]] = {}
    for run in runs:
        tasks.setdefault(run["task_id"], {}).setdefault(run["agent"], run)

    def merit(task: dict[str, Result]) -> tuple[int, float]:
        ended = [task[name] for name in names if name in task and task[name]["status"] != "error"]
        return len(ended), pvariance([run["score"] or 0.0 for run in ended] or [0])

    return max(tasks.values(), key=merit)
