"""How often ReAct's first move has the right tool and arguments, on BFCL's single-turn files.

    python -m benchmarks.bfcl FOLDER --out bfcl.jsonl [--limit N] [--concurrency N]

FOLDER holds BFCL_v4_{simple_python,multiple,irrelevance}.json and possible_answer/. This scores the
agent, which repairs and retries, with the project's own checker: the figures are not the
leaderboard's. Unlike `archetypes compare` on those files, it stops at the first call.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from langchain_core.language_models import BaseChatModel

from archetypes import Limits
from archetypes.cli import options
from archetypes.compare.common.tasks import Outcome, Task
from archetypes.compare.running.runner import run_all
from archetypes.compare.task_files import read_tasks
from archetypes.react import build
from archetypes.selection.cache import key_for
from archetypes.selection.saved import Saved
from benchmarks.command_line import count, run_plainly

CATEGORIES = ("simple_python", "multiple", "irrelevance")


def attempt(task: Task, model: BaseChatModel) -> dict[str, Any]:
    with task.open_world() as world:
        tools = [tool.model_copy(update={"return_direct": True}) for tool in world.tools]
        agent = build(model, tools, limits=Limits(model_calls=4))
        out = agent.invoke({"messages": [("user", task.question)]})
    calls = [step["call"] for step in out["steps"] if step["call"]]
    right = task.scorer(Outcome(out["messages"][-1].text, out["status"], steps=out["steps"])).value
    wanted = [call["name"] for call in task.scoring["calls"]]
    right_tool = [call["name"] for call in calls] == wanted if wanted else right
    return {"id": task.id, "calls": calls, "right_tool": right_tool, "right": right}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="goes on from what it holds")
    parser.add_argument("--limit", type=count, metavar="N", help="the first N rows of each file")
    parser.add_argument("--concurrency", type=count, default=1, metavar="N", help="rows at a time")
    parser.add_argument("--files", nargs="+", choices=CATEGORIES, default=CATEGORIES)
    options.add_model_flags(parser)
    args = parser.parse_args(argv)

    files = {name: read_tasks(args.folder / f"BFCL_v4_{name}.json") for name in args.files}
    saved, model = Saved(args.out), options.model_from(args)

    def key(task: Task) -> str:
        return key_for(args.model, task.id, task.question, task.material, task.scoring)

    print("| File | Rows | Right tool, or rightly none | And right arguments |\n|---|---|---|---|")
    for category, rows in files.items():
        tasks = rows[: args.limit]
        left = [task for task in tasks if not saved.get(key(task))]
        for task, result in run_all(left, lambda t: (t, attempt(t, model)), args.concurrency):
            saved.add(key(task), result)
            print(task.id, "right" if result["right"] else "wrong", file=sys.stderr)
        results = [saved.get(key(task)) for task in tasks]
        tool, whole = (fmean(r[name] for r in results) for name in ("right_tool", "right"))
        print(f"| {category} | {len(results)} | {tool:.2f} | {whole:.2f} |", flush=True)


if __name__ == "__main__":
    run_plainly("bfcl", main)
