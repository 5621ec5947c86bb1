"""From the settings to the contestants."""

from functools import partial

from archetypes import registry
from archetypes.compare.common.settings import Entry, Settings
from archetypes.compare.contestants.baselines import NAMES as BASELINES
from archetypes.compare.contestants.combinations import combinations
from archetypes.compare.contestants.contestant import Contestant
from archetypes.compare.contestants.hybrid import Hybrid
from archetypes.compare.contestants.logged import LOGGED
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.errors import InputError


def choose(settings: Settings, model: ModelChoice) -> dict[str, Contestant]:
    """The contestants by label. With none named, they are all that are installed."""
    choices = [*registry.names(installed=True), *BASELINES]
    chosen: dict[str, Contestant] = {}
    build = partial(_contestant, model=model)
    given = settings.agents or [Entry(archetype=name) for name in choices]
    expanded = [(one, combinations(one, settings, build)) for one in given]
    for entry in (each for one, found in expanded for each in found or [one]):
        contestant = build(entry, settings)
        if chosen.setdefault(contestant.label, contestant) is not contestant:
            raise InputError(f"two contestants are called {contestant.label!r}; give each a `name`")
    if settings.models and not any(found and one.model is None for one, found in expanded):
        raise InputError("no contestant takes --models: each has its own model, or needs none")
    if settings.select and not any(each.select for each in chosen.values()):
        raise InputError("--select picks the tools that a model sees, and no contestant takes it")
    roles = [name for each in chosen.values() for name in each.role_names] if settings.roles else []
    if unknown := [name for name in settings.roles if name not in roles]:
        have = f"they have {', '.join(dict.fromkeys(roles))}" if roles else "they have none"
        raise InputError(f"no contestant has the role {unknown[0][:80]!r}; {have}")
    return chosen


def _contestant(entry: Entry, settings: Settings, model: ModelChoice) -> Contestant:
    if members := entry.cascade or entry.route:
        build = partial(_contestant, model=model)
        if any(combinations(member, settings, build) for member in members):
            raise InputError(f"{entry.name}: give each member one model, not a list")
        if any(member.archetype == LOGGED for member in members):
            raise InputError(f"{entry.name}: `logged` cannot be a member of a hybrid")
        return Hybrid(entry, [build(member, settings) for member in members])
    choices = [*registry.names(), *BASELINES]
    if entry.graph is None and entry.archetype not in (*choices, LOGGED):
        raise InputError(
            f"unknown agent {entry.archetype!r}; choose from {', '.join(choices)}, "
            "or give your own graph as module:attr"
        )
    return Contestant(entry, settings, model)
