"""The order in which every contestant of a race takes the tasks."""

from collections.abc import Sequence
from random import Random

from archetypes.compare.common.tasks import Task
from archetypes.errors import InputError


def heats_of(tasks: Sequence[Task], seed: int, earlier: Sequence[Sequence[str]]) -> list[list[str]]:
    """The ids of the tasks that have a score, in sets that are each one observation.

    They are shuffled, as a file is often sorted. New ones go after those of the `earlier` heats.
    """
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        if task.scoring["scorer"] != "none":
            groups.setdefault(task.group or task.id, []).append(task)
    if not (heats := list(groups.values())):
        raise InputError("--race needs scores: give the tasks answers, or name a --scorer")
    Random(seed).shuffle(heats)
    if tasks[0].logged:
        heats = _with_both_kinds(heats)
    places = {id: place for place, heat in enumerate(earlier) for id in heat}
    ids = [[task.id for task in heat] for heat in heats]
    return sorted(ids, key=lambda heat: min(places.get(id, len(earlier)) for id in heat))


def _with_both_kinds(conversations: list[list[Task]]) -> list[list[Task]]:
    """Of logged turns: with a write and without. So neither never nor always writing can win."""

    def kinds(turns: list[Task]) -> set[bool]:
        return {bool(turn.scoring["writes"]) for turn in turns}

    quiet, heats = (each for each in conversations if kinds(each) == {False}), []
    for turns in conversations:
        whole = turns + next(quiet, []) if kinds(turns) == {True} else turns
        heats += [whole] if len(kinds(whole)) == 2 else []
    if not heats:
        raise InputError("--race on a log needs turns with a write, and turns without")
    return heats
