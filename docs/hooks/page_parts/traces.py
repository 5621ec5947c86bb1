"""Recorded runs on a page: one to step through, and several side by side."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from archetypes._types.steps import Step
from archetypes.compare.common.results import Result

from . import picking
from .choices import own_family
from .context import Context
from .diagrams import MEDIUM, recorded_picture


class Visit(NamedTuple):
    node: str
    steps: list[Step]


def stepper(context: Context) -> str:
    if run := picking.best_run(context.published.runs, context.name):
        return _stepper(context, run, "best_run")
    return "<p>The published comparison has no run of this archetype.</p>"


def failure(context: Context) -> str:
    run = picking.worst_run(context.published.runs, context.name)
    return _stepper(context, run, "worst_run") if run else ""


def six_ways(context: Context) -> str:
    runs = picking.dividing_task(context.published.runs, context.archetypes)
    return context.render("six_ways", runs=runs)


def example_report(context: Context) -> str:
    return context.render("example_report")


def visits(run: Result) -> Iterator[Visit]:
    """The nodes in the order that they ran. One that only routes has no step in the trace."""
    ahead = [node for node, _ in groupby(run.get("path", ()))]
    for node, steps in groupby(run["steps"], key=lambda step: step["node"]):
        if node in ahead:
            place = ahead.index(node)
            yield from (Visit(silent, []) for silent in ahead[:place])
            ahead = ahead[place + 1 :]
        yield Visit(node, list(steps))
    yield from (Visit(silent, []) for silent in ahead)


def _stepper(context: Context, run: Result, template: str) -> str:
    name, published = context.name, context.published
    drawn = recorded_picture(name, MEDIUM, published.graphs[name], published.runs)
    family = own_family(context.name)
    return context.render(template, run=run, visits=list(visits(run)), picture=drawn, family=family)
