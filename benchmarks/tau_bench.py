"""Compare the archetypes on τ-bench (Yao et al., arXiv:2406.12045), from a checkout of it.

    git clone https://github.com/sierra-research/tau-bench
    python -m benchmarks.tau_bench tau-bench --domain airline --model openai:gpt-4o --out airline

It imports the checkout's tools and tasks. They run with this project's simulated user and limits,
so a score is not quite the leaderboard's measure.
"""

import argparse
import pickle
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from archetypes import registry
from archetypes.cli import options
from archetypes.cli.compare import show
from archetypes.compare import World, compare
from archetypes.errors import InputError
from archetypes.kit import effect_of
from benchmarks.command_line import count, run_plainly

# The benchmark does not say which of its tools write, but their names do.
_READS = ("get_", "list_", "search_", "find_", "calculate", "think")
_HANDS_OVER = "transfer_to_human_agents"


def tasks_of(checkout: Path, domain: str) -> list[dict[str, Any]]:
    module = _module(checkout, domain, "tasks_test")
    policy = (checkout / "tau_bench/envs" / domain / "wiki.md").read_text("utf-8")
    return [
        {
            "id": number,
            "user": task.instruction,
            "system_prompt": policy,
            "expected_calls": _writes(task.actions, fresh_world(checkout, domain)),
            "must_say": task.outputs,
        }
        for number, task in enumerate(getattr(module, "TASKS", None) or module.TASKS_TEST)
    ]


def _writes(actions: list[Any], world: World) -> list[dict[str, Any]]:
    """The benchmark scores its database alone, so an action that leaves it be is not asked for."""
    tools, writes = {tool.name: tool for tool in world.tools}, []
    for act in actions:
        if act.name in tools and effect_of(tools[act.name]) != "read":
            before = deepcopy(world.end_state())
            tools[act.name].invoke(act.kwargs)
            if world.end_state() != before:
                writes.append({"tool": act.name, "args": act.kwargs})
    return writes


def fresh_world(checkout: Path, domain: str) -> World:
    at_first, saved = _database(checkout, domain)
    data = pickle.loads(saved)  # several times quicker than deepcopy

    def changed_records() -> dict[str, Any]:
        """The whole database would add megabytes to each stored run."""
        return {
            table: {
                key: records.get(key)
                for key in sorted(records.keys() | at_first[table].keys())
                if records.get(key) != at_first[table].get(key)
            }
            for table, records in data.items()
        }

    tools = _module(checkout, domain, "tools").ALL_TOOLS
    return World([_tool(each, data) for each in tools], changed_records)


def world_of(checkout: Path, domain: str) -> Callable[[], World]:
    return partial(fresh_world, checkout.resolve(), domain)


def _tool(theirs: Any, data: dict[str, Any]) -> BaseTool:
    def run(**arguments: Any) -> str:
        try:  # some of them keep their arguments in the database, and change them there
            return str(theirs.invoke(data=data, **deepcopy(arguments)))
        except Exception as error:  # as the benchmark does
            return f"Error: {error}"

    card = theirs.get_info()["function"]
    ends = card["name"] == _HANDS_OVER
    effect = "read" if ends or card["name"].startswith(_READS) else "write"
    return StructuredTool(
        name=card["name"],
        description=card["description"],
        args_schema=card["parameters"],
        func=run,
        return_direct=ends,
        metadata={"effect": effect, "ends_conversation": ends},
    )


@cache
def _database(checkout: Path, domain: str) -> tuple[dict[str, Any], bytes]:
    data = _module(checkout, domain, "data").load_data()
    return data, pickle.dumps(data)


def _module(checkout: Path, domain: str, name: str) -> Any:
    """The packages above it are left empty, since theirs import a model client."""
    if not (checkout / "tau_bench/envs" / domain / "wiki.md").is_file():
        raise InputError(f"{checkout} has no tau_bench/envs/{domain}; name a checkout of τ-bench")
    for package in ("tau_bench", "tau_bench.envs", f"tau_bench.envs.{domain}"):
        empty = sys.modules.setdefault(package, ModuleType(package))
        empty.__path__ = [str(checkout.resolve().joinpath(*package.split(".")))]
    kept, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return import_module(f"tau_bench.envs.{domain}.{name}")
    finally:
        sys.dont_write_bytecode = kept


def add_checkout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkout", type=Path, help="the folder that holds tau_bench/")
    parser.add_argument("--domain", choices=["airline", "retail"], default="airline")
    parser.add_argument("--limit", type=count, metavar="N", help="the first N tasks")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_checkout(parser)
    parser.add_argument("--out", help="goes on from what it holds")
    parser.add_argument("--agents", type=options.comma_list, default=registry.names(installed=True))
    parser.add_argument("--user-model", metavar="SPEC", help="default: --model")
    parser.add_argument("--repeats", type=count, metavar="K")
    parser.add_argument("--concurrency", type=count, metavar="N")
    parser.add_argument("--budget", metavar="AMOUNT")
    options.add_model_flags(parser, with_roles=True)
    settings = vars(parser.parse_args(argv))
    source = settings.pop("checkout"), settings.pop("domain")
    show(compare(tasks_of(*source), world=world_of(*source), **settings))


if __name__ == "__main__":
    run_plainly("tau_bench", main)
