"""The exhibits of "How an agent works", all from one recorded run."""

from functools import cache
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool
from mkdocs.exceptions import PluginError

from archetypes._types.steps import Step
from archetypes.compare.common.results import Result
from archetypes.compare.suite import demo_world

from .context import Context
from .picking import lesson_run


def part(context: Context, exhibit: str) -> str:
    run = lesson_run(context.published.runs)
    if run is None:
        raise PluginError("the published comparison has no run in which react used a tool")
    return context.render("lesson", exhibit=exhibit, run=run, turns=_turns(run), schemas=_schemas())


def _turns(run: Result) -> list[tuple[Step, list[Step]]]:
    """Each model call, with the tool calls that it asked for."""
    turns: list[tuple[Step, list[Step]]] = []
    for step in run["steps"]:
        if step["kind"] == "model":
            turns.append((step, []))
        elif step["kind"] == "tool":
            turns[-1][1].append(step)
    return turns


@cache
def _schemas() -> dict[str, Any]:
    with demo_world() as world:
        return {tool.name: convert_to_openai_tool(tool)["function"] for tool in world.tools}
