"""What is different when the tasks are a log: the contestants, the tools, and what is refused."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from archetypes.compare.common.redaction import public_url
from archetypes.compare.common.settings import Entry, Settings
from archetypes.compare.common.tasks import Task
from archetypes.compare.common.wording import count, listed
from archetypes.compare.contestants.contestant import Contestant
from archetypes.compare.contestants.logged import LOGGED
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.logs.messages import tool_schemas
from archetypes.compare.logs.tasks import log_tasks
from archetypes.compare.running.arena import Arena
from archetypes.errors import InputError
from archetypes.files.data_files import read_json
from archetypes.kit import effect_of

# The others cannot write, or are made for research.
_USUAL = ("create_agent", "react", "reflection")


def with_logged(settings: Settings) -> Settings:
    """The logged agent always takes part. The tasks carry the tools' schemas."""
    if settings.scorer is not None:
        raise InputError("--scorer has no use on a log, which is scored by agreement and --judge")
    if settings.judge == LOGGED:
        raise InputError("`logged` only repeats the log, and cannot judge")
    agents = settings.agents or [Entry(archetype=name) for name in _USUAL]
    if not any(each.archetype == LOGGED for each in agents):
        agents = [Entry(archetype=LOGGED), *agents]
    tools = [each for each in settings.tools if not _holds_schemas(each)]
    return settings.model_copy(update={"agents": agents, "tools": tools})


def _holds_schemas(tool: Any) -> bool:
    return isinstance(tool, dict) or (isinstance(tool, str) and tool.lower().endswith(".json"))


def tasks_of_log(settings: Settings, arena: Arena) -> tuple[list[Task], dict[str, Any]]:
    """`settings` are as they were given, with any schemas among their tools."""
    schemas: dict[str, Any] = {}
    for given in filter(_holds_schemas, settings.tools):
        listed = [given] if isinstance(given, dict) else read_json(given)
        if not (found := tool_schemas(listed)):
            raise InputError(f"--tools: {str(given)[:200]} is no list of schemas in OpenAI's form")
        schemas |= found
    with arena.equipment.own_world() as world:
        schemas |= tool_schemas([convert_to_openai_tool(tool) for tool in world.tools])
        real_reads = {tool.name for tool in world.tools if effect_of(tool) == "read"}
    if settings.live_reads and not real_reads:
        raise InputError("--live-reads needs real tools that only read: --tools and --read-only")
    tasks, facts = log_tasks(settings, schemas, real_reads | set(settings.read_only))
    if settings.live_reads:
        tasks = [replace(t, material=[t.material, arena.equipment.fingerprint]) for t in tasks]
    return tasks, facts


def announcement(
    facts: dict[str, Any] | None, parts: Sequence[Contestant], judge: ModelChoice | None
) -> list[str]:
    if not facts:
        return []
    models = [*(model for part in parts for model in part.models), *filter(None, [judge])]
    readers = {
        " at ".join(filter(None, [model.name, public_url(model.base_url)]))
        + (" (on this machine)" if model.is_embedded else "")
        for model in models
        if not model.is_logged
    } | {f"the models of {part.label}" for part in parts if part.own and not part.model}
    return [
        f"The log has {count(facts['turns'], 'turn')} in "
        f"{count(facts['conversations'], 'conversation')}, {facts['turns_with_a_write']:,} with "
        f"a write. {facts['why_skipped']}",
        f"Tools that only read: {', '.join(facts['read_only']) or 'none; see --read-only'}.",
        "The conversations, with any personal data in them, will be sent to "
        f"{listed(sorted(readers))}."
        if readers
        else "The conversations are sent to no model.",
    ]


def check_logged(settings: Settings, parts: Iterable[Contestant], is_log: bool) -> None:
    for name in () if is_log else ("live_reads", "logged_model"):
        if getattr(settings, name):
            raise InputError(f"--{name.replace('_', '-')} is for a log, whose rows have `messages`")
    for part in parts:
        has_it = any(model.is_logged for model in part.models)
        named = (part.role_names or ["actor"]) if has_it else []
        roles = [role for role in named if (model := part.model_for(role)) and model.is_logged]
        if not is_log and (roles or part.baseline == LOGGED):
            raise InputError("`logged` gives the replies of a log, whose rows have `messages`")
        if others := [role for role in roles if role != "actor"]:
            raise InputError(
                f"{part.label}: the log has no replies of a {others[0]}; give that role a model, "
                "and use --role actor=logged"
            )
        for tool in part.own.built_in if is_log and part.own else ():
            if not (settings.live_reads and effect_of(tool) == "read"):
                raise InputError(
                    f"{part.label} has its own tool {tool.name}, and no real tool runs on a log; "
                    "give a function build(model, tools) that uses the tools it is given"
                )
