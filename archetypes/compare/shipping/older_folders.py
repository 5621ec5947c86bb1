"""Recipes for a folder of format 1, which kept only a description of each contestant."""

import re
from collections.abc import Mapping
from typing import Any

from archetypes.compare.contestants import recipes
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.scoring import prompt_for
from archetypes.compare.suite import suite_tasks

# An object was described by the name of its type.
_TYPE_NAME = re.compile(r"(?:_?[A-Z][a-z\d]+)+[A-Z]*|function|method|partial|type")
_OPEN_PROMPT = "Do what the user asks, and reply in the user's language."


def recipes_of(settings: Mapping[str, Any], rows: Mapping[str, Any]) -> dict[str, Any]:
    unrecorded, rules = "your tools, as this folder does not record them", None
    if settings["tasks"] == "suite":
        tasks = [task for task in suite_tasks(settings["seed"]) if task.id in rows]
        prompts, usual = [task.system_prompt for task in tasks], recipes.typical(tasks)
        rules = recipes.of_rules(usual.rules_file, usual)
        unrecorded = "your tools in place of the bundled suite's own"
    else:
        prompts = [prompt_for(row["scoring"]) or _OPEN_PROMPT for row in rows.values()]
    return {
        **recipes.of_prompts(prompts),
        "tools": {"names": [], "data": {}, "read_only": [], "missing": unrecorded},
        "unrecorded": "This folder does not record a system prompt or rules of your own. "
        "If the comparison had any, put them in.",
        "contestants": {
            label: _recipe(each, settings["limits"], rules)
            for label, each in settings["contestants"].items()
        },
    }


def _recipe(described: Mapping[str, Any], limits: Mapping[str, Any], rules: Any) -> recipes.Recipe:
    model = described["model"] and ModelChoice(described["model"], described["base_url"])

    def value(given: Any, name: str) -> Any:
        if isinstance(given, list):
            return [value(each, name) for each in given]
        if isinstance(given, str) and _TYPE_NAME.fullmatch(given):
            return {"missing": f"the {given} that was given as an object, for `{name}`"}
        if model and name.endswith("_model") and isinstance(given, str):
            given = model.other(given, None)
        return recipes.value_of(given, name)

    graph = described["graph"]
    if graph and ":" not in graph:
        graph = {"missing": f"the graph {graph}, which was given as an object"}
    options = {name: value(each, name) for name, each in described["options"].items()}
    select = described["select"] and {k: value(v, k) for k, v in described["select"].items()}
    return {
        "archetype": described["archetype"],
        "baseline": described["baseline"],
        "graph": graph,
        "model": recipes.value_of(model),
        "options": options,
        "select": select,
        "rules": rules if described["archetype"] == "reflex" and "rules" not in options else None,
        "limits": {**limits, **described["limits"]},
    }
