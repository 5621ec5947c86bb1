"""Lists of models, for a contestant or for its roles, as one contestant for each combination."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from archetypes.compare.common.redaction import without_folders
from archetypes.compare.common.settings import Entry, Settings
from archetypes.compare.contestants.contestant import Contestant, options_of
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.contestants.role_choices import fields_of
from archetypes.errors import InputError

MAX_COMBINATIONS = 1000
# Past this many contestants, combinations need a race.
MAX_WITHOUT_RACE = 32
_MAIN = ""  # in a role's place: the contestant's own model


def combinations(
    entry: Entry, settings: Settings, build: Callable[[Entry, Settings], Contestant]
) -> list[Entry]:
    """None if it has no list, and no use for the comparison's."""
    own = options_of(entry).get("roles") or {}
    if entry.cascade or entry.route or not isinstance(own, Mapping):
        return []
    given = _models_of(own) | ({} if entry.model is None else {_MAIN: entry.model})
    every = {_MAIN: settings.models} | _models_of(settings.roles) | given
    lists = {role: each for role, each in every.items() if isinstance(each, list | tuple)}
    if not lists:
        return []
    if not all(lists.values()):
        raise InputError("a list of models is empty")
    first = {role: each[0] for role, each in lists.items() if role in given}
    sample = build(_with(entry, first), settings.model_copy(update={"roles": {}}))
    used = {*given, *sample.role_names, *([_MAIN] if sample.model else [])}
    axes = {role: _by_name(each) for role, each in lists.items() if role in used}
    if (size := prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise InputError(f"that is {size:,} combinations, over the limit of {MAX_COMBINATIONS:,}")
    found = []
    for names in product(*axes.values()) if axes else ():
        chosen = dict(zip(axes, names, strict=True))
        label = " + ".join(f"{role}={name}" if role else name for role, name in chosen.items())
        one = _with(entry, {role: axes[role][name] for role, name in chosen.items()})
        found.append(one.model_copy(update={"name": f"{sample.label} ({label})"}))
    return found


def _models_of(roles: Mapping[str, Any]) -> dict[str, Any]:
    every = {role: fields_of(each) for role, each in roles.items()}
    return {role: fields["model"] for role, fields in every.items() if "model" in fields}


def _with(entry: Entry, models: Mapping[str, Any]) -> Entry:
    options = options_of(entry)
    for role in filter(None, models):
        roles = options.get("roles") or {}
        options["roles"] = {**roles, role: fields_of(roles.get(role)) | {"model": models[role]}}
    return entry.model_copy(update={"options": options, "model": models.get(_MAIN, entry.model)})


def _by_name(models: Sequence[Any]) -> dict[str, Any]:
    """Without its provider, unless that is what tells two apart. Failing that, with its place."""
    models = [m for n, m in enumerate(models) if not isinstance(m, str) or m not in models[:n]]
    whole = [
        without_folders(m) if isinstance(m, str) else ModelChoice(m, None).name for m in models
    ]
    short = [name.partition(":")[2] or name for name in whole]
    times, names = Counter(whole), []
    for place, (brief, name) in enumerate(zip(short, whole, strict=True), 1):
        unique = name if times[name] == 1 else f"{name} #{place}"
        names.append(brief if short.count(brief) == 1 else unique)
    return dict(zip(names, models, strict=True))
