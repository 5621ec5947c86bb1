"""How a contestant was built, as JSON with no secret in it, so that it can be written as code.

In a recipe's values every mapping is tagged: `items` holds a user's own mapping, `model` names a
model, and `missing` describes what cannot be written.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from archetypes.compare.common.redaction import public_url
from archetypes.compare.common.settings import DATA, Settings
from archetypes.compare.common.tasks import Task
from archetypes.compare.contestants.loading import BUNDLED
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.parts.routing.router import Router
from archetypes.secrets import scrub

Recipe = dict[str, Any]
_ADDED_UP = ("model_calls", "tool_calls", "tokens", "seconds")
_SECRET_NAME = re.compile(r"(?:api_?key|token|secret|password|authorization)$", re.IGNORECASE)


def value_of(given: Any, name: str = "") -> Any:
    if isinstance(given, ModelChoice):
        if not isinstance(given.given, str):
            return {"missing": f"the model {given.name}, which was given as an object"}
        url = public_url(given.base_url)
        return {"model": given.given, "base_url": url, "was_cut": url != given.base_url}
    if isinstance(given, Mapping):
        return {"items": {str(key): value_of(each, str(key)) for key, each in given.items()}}
    if isinstance(given, list | tuple):
        return [value_of(each, name) for each in given]
    if isinstance(given, str) and _SECRET_NAME.search(name):
        return {"missing": f"the secret `{name}`"}
    if isinstance(given, str | Path):
        return scrub(str(given))
    if isinstance(given, int | float | None):
        return given
    called = getattr(given, "__name__", None) or getattr(given, "name", None)
    what = f"{type(given).__name__} {called}" if isinstance(called, str) else type(given).__name__
    return {"missing": f"the {what} that was given as an object" + (name and f", for `{name}`")}


def of_rules(file: Path | None, task: Task) -> dict[str, Any] | None:
    """The tasks that bring their own tools get only the rules for those."""
    if file is None:
        return None
    if file.is_relative_to(BUNDLED):
        return {"file": file.relative_to(BUNDLED).as_posix(), "is_filtered": True}
    is_filtered = task.material is not None
    return {"file": str(file.resolve() if is_filtered else file), "is_filtered": is_filtered}


def room_for(kind: str, limits: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A hybrid's limits, within which each member keeps all of its own."""
    return {
        name: (sum if kind == "cascade" and name in _ADDED_UP else max)(x[name] for x in limits)
        for name in limits[0]
    }


def of_hybrid(
    kind: str,
    members: Mapping[str, Recipe],
    router: Router | None,
    limits: Mapping[str, Any] | None = None,
) -> Recipe:
    return {
        "hybrid": kind,
        "members": dict(members),
        "router": router and router.as_json(),
        "limits": limits or room_for(kind, [member["limits"] for member in members.values()]),
    }


def typical(tasks: Sequence[Task]) -> Task:
    """The first task with the commonest system prompt and rules."""
    [(commonest, _)] = Counter((t.system_prompt, t.rules_file) for t in tasks).most_common(1)
    return next(task for task in tasks if (task.system_prompt, task.rules_file) == commonest)


def of_prompts(prompts: Sequence[str]) -> Recipe:
    [(prompt, uses)] = Counter(prompts).most_common(1)
    return {"system_prompt": scrub(prompt), "other_prompts": len(prompts) - uses}


def of_tools(settings: Settings, tasks: Sequence[Task], names: Sequence[str]) -> Recipe:
    """`names` are those of all the tools of a run."""
    objects = [each for each in settings.tools if not isinstance(each, str)]
    sources = [
        ("the tasks' own", any(task.material is not None for task in tasks)),
        ("those of the test world", settings.world is not None),
        ("those that were given as objects", bool(objects)),
    ]
    missing = " and ".join(source for source, is_missing in sources if is_missing)
    return {
        "names": [each for each in settings.tools if isinstance(each, str)],
        "data": {name: scrub(place) for name in DATA if (place := getattr(settings, name))},
        "read_only": settings.read_only,
        "missing": missing and f"your tools in place of {missing}; a run had {', '.join(names)}",
    }
