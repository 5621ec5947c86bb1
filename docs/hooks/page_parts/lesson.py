"""The exhibits of "How an agent works", all from a replay of examples/log_to_wiki.py."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from archetypes._types.steps import Step
from archetypes.models import recorded
from examples.log_to_wiki import QUESTION, RECORDING, investigator, write_sample_log
from shared_tools.logs import log_search

from .context import Context


def part(context: Context, exhibit: str) -> str:
    return context.render("lesson", exhibit=exhibit, question=QUESTION, **_replayed())


@cache
def _replayed() -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        write_sample_log(log := Path(folder, "sample.log"))
        agent = investigator("react", recorded(RECORDING, "openai:large", offline=True), log)
        out = agent.invoke({"messages": [QUESTION]})
        schema = convert_to_openai_tool(log_search(log))["function"]
    return {"turns": _turns(out["steps"]), "answer": out["messages"][-1].text, "schema": schema}


def _turns(steps: list[Step]) -> list[tuple[Step, list[Step]]]:
    """Each model call, with the tool calls that it asked for."""
    turns: list[tuple[Step, list[Step]]] = []
    for step in steps:
        if step["kind"] == "model":
            turns.append((step, []))
        elif step["kind"] == "tool":
            turns[-1][1].append(step)
    return turns
