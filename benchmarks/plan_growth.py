"""How a plan's cost grows with its size: python -m benchmarks.plan_growth [--batch 1000]

Each shape of plan runs at one size and at ten times that, on scripted replies and SQLite. The
figures are ratios of CPU time and of stored bytes, so about 10 means that cost follows the work.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from archetypes import Limits, planner_executor
from archetypes.models import ScriptedModel

Steps = list[dict[str, Any]]


@tool
def numbers(count: int) -> list[dict[str, int]]:
    """List that many records."""
    return [{"n": n} for n in range(count)]


@tool
def successor(n: int) -> int:
    """Give the next number."""
    return n + 1


@tool
def save(n: int) -> str:
    """Save a number."""
    return "Saved."


numbers.metadata = successor.metadata = {"effect": "read"}
save.metadata = {"effect": "write"}


def reads(size: int) -> Steps:
    return [{"tool": "successor", "args": {"n": n}} for n in range(size)]


def chain(size: int) -> Steps:
    return [{"tool": "successor", "args": {"n": f"#E{n}" if n else 0}} for n in range(size)]


def writes(size: int) -> Steps:
    return [{"tool": "save", "args": {"n": n}} for n in range(size)]


def batch(size: int) -> Steps:
    each = {"tool": "save", "for_each": "#E1", "args": {"n": "#item.n"}}
    return [{"tool": "numbers", "args": {"count": size}}, each]


def cost(shape: Callable[[int], Steps], size: int) -> tuple[float, int]:
    """CPU seconds and stored bytes."""
    model = ScriptedModel(replies=[{"steps": shape(size)}, {"answer": "Done."}])
    limits = Limits(tool_calls=size + 1, seconds=3600)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "threads.db")
        with SqliteSaver.from_conn_string(str(path)) as saver:
            tools = [numbers, successor, save]
            agent = planner_executor.build(model, tools, limits=limits, checkpointer=saver)
            question: Any = {"messages": ["Go."]}
            started = time.process_time()
            out = agent.invoke(question, {"configurable": {"thread_id": "plan"}})
            seconds = time.process_time() - started
        assert out["status"] == "answered" and out["usage"]["tool_calls"] >= size, out["reason"]
        return seconds, path.stat().st_size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30, help="the smaller plan's steps")
    parser.add_argument("--batch", type=int, default=1000, help="the smaller batch's items")
    given = parser.parse_args()
    shapes = {
        "Independent reads": (reads, given.steps),
        "Reads that each need the last": (chain, given.steps),
        "Writes, a step each": (writes, given.steps),
        "Writes under `for_each`": (batch, given.batch),
    }
    cost(batch, 3)  # imports and caches
    print("| Plan | Sizes | CPU, seconds | CPU ratio | Storage ratio |\n|---|---|---|---|---|")
    for name, (shape, size) in shapes.items():
        (seconds, stored), (more_seconds, more_stored) = cost(shape, size), cost(shape, 10 * size)
        times = f"{seconds:.2f}, {more_seconds:.2f}"
        ratios = f"{more_seconds / seconds:.1f} | {more_stored / stored:.1f}"
        print(f"| {name} | {size:,}, {10 * size:,} | {times} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
