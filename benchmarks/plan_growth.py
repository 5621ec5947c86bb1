"""How a plan's cost grows with its size: python -m benchmarks.plan_growth [--batch 1000]

Each shape of plan runs at one size and at ten times that, on scripted replies, with no checkpointer
and on SQLite. The figures are ratios, so about 10 means that cost follows the work.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.messages import BaseMessage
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


def judged(size: int) -> Steps:
    each = {"tool": "save", "for_each": "#E1", "instruction": "Save its number."}
    return [{"tool": "numbers", "args": {"count": size}}, each]


def executor(request: list[BaseMessage]) -> Any:
    item = next(message for message in request if message.type == "tool")
    return {"call": {"tool": "save", "args": json.loads(item.text)}}


def cost(shape: Callable[[int], Steps], size: int, is_stored: bool = True) -> tuple[float, int]:
    """CPU seconds and stored bytes."""
    judgements = [executor] * size if shape is judged else []
    model = ScriptedModel(replies=[{"steps": shape(size)}, *judgements, {"answer": "Done."}])
    limits = Limits(model_calls=size + 2, tool_calls=size + 1, seconds=3600)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "threads.db")
        with SqliteSaver.from_conn_string(str(path)) as saver:
            tools, kept_by = [numbers, successor, save], saver if is_stored else None
            agent = planner_executor.build(model, tools, limits=limits, checkpointer=kept_by)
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
    parser.add_argument("--judged", type=int, default=40, help="the smaller judged batch's items")
    given = parser.parse_args()
    shapes = {
        "Independent reads": (reads, given.steps),
        "Reads that each need the last": (chain, given.steps),
        "Writes, a step each": (writes, given.steps),
        "Writes under `for_each`": (batch, given.batch),
        "Writes that are each judged": (judged, given.judged),
    }
    cost(judged, 3)  # imports and caches
    print("| Plan | Sizes | CPU | CPU on SQLite | Stored bytes |\n|---|---|---|---|---|")
    for name, (shape, size) in shapes.items():
        cells = [name, f"{size:,}, {10 * size:,}"]
        for is_stored in (False, True):
            small, large = cost(shape, size, is_stored), cost(shape, 10 * size, is_stored)
            cells.append(f"{large[0] / small[0]:.1f} ({small[0]:.2f} s, {large[0]:.2f} s)")
        print(f"| {' | '.join(cells)} | {large[1] / small[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
