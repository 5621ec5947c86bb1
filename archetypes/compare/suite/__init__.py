"""The bundled suite: eight families of tasks about a world that is invented from a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from langchain_core.tools import BaseTool

from archetypes.compare.common.tasks import Task, joined
from archetypes.compare.scoring import scorer_for
from archetypes.compare.suite import (
    batches,
    high_stakes,
    lookup,
    many_steps,
    multi_hop,
    policy,
    research,
    troubleshooting,
)
from archetypes.compare.suite.world import Inventor, OwnWorld, Problem, Setting

if TYPE_CHECKING:
    from archetypes.reflex import Rule

__all__ = ["demo_world"]

_RULES = Path(__file__).with_name("rules.yaml")
_FAMILIES = {
    "multi_hop": multi_hop.invent,
    "lookup": lookup.invent,
    "troubleshooting": troubleshooting.invent,
    "many_steps": many_steps.invent,
    "high_stakes": high_stakes.invent,
    "research": research.invent,
    "policy": policy.invent,
    "batches": batches.invent,
}


class _Demo(NamedTuple):
    tools: list[BaseTool]
    rules: list["Rule"]


@contextmanager
def demo_world() -> Iterator[_Demo]:
    """A fresh copy of the default world: its `.tools`, and the reflex's `.rules`."""
    from archetypes.reflex import load_rules

    setting, _ = _invent(seed=0)
    with setting.open() as world:
        yield _Demo(list(world.tools), list(load_rules(_RULES)))


def suite_tasks(seed: int) -> list[Task]:
    """One task of each family, then another of each, and so on."""
    setting, problems = _invent(seed)
    material = asdict(setting)

    def task(family: str, number: int, problem: Problem) -> Task:
        world = problem.own_world or OwnWorld(
            partial(setting.open, problem.mishap), [material, problem.mishap], _RULES
        )
        return Task(
            id=f"{family}-{number}",
            question=problem.question or joined(problem.turns),
            family=family,
            expected=(problem.expected,),
            open_world=world.open,
            scorer=scorer_for(problem.scoring),
            scoring=problem.scoring,
            rules_file=world.rules_file,
            system_prompt=problem.system_prompt,
            material=world.material,
            turns=problem.turns,
        )

    tasks = [
        task(family, number, problem)
        for number, one_of_each in enumerate(zip(*problems.values(), strict=True), 1)
        for family, problem in zip(problems, one_of_each, strict=True)
    ]
    # A first run is of one task. Several patterns can solve multi_hop-2, each in its own way.
    tasks[0], tasks[len(problems)] = tasks[len(problems)], tasks[0]
    return tasks


def _invent(seed: int) -> tuple[Setting, dict[str, list[Problem]]]:
    inventor = Inventor(seed)
    problems = {family: invent(inventor) for family, invent in _FAMILIES.items()}
    return inventor.setting, problems
