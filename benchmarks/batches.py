"""CodeAct on the suite's `batches` tasks: python -m benchmarks.batches --out DIR [--tasks 3]"""

import argparse
from pathlib import Path

from archetypes.compare import compare
from archetypes.compare.suite import suite_tasks
from benchmarks.command_line import count, run_plainly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tasks", type=count, default=3, help="the first so many, of five")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    args = parser.parse_args()
    done = compare(
        [task for task in suite_tasks(0) if task.family == "batches"],
        limit=args.tasks,
        agents=["code_act"],
        model=args.model,
        base_url=args.base_url,
        limits={"seconds": 3600, "model_calls": 6},  # so that a slow machine gets the same scores
        out=args.out,
    )
    print("| Task | Score | Model calls | Why |\n|---|---|---|---|")
    for run in done.results():
        calls = run["usage"]["model_calls"]
        print(f"| {run['task_id']} | {run['score']} | {calls} | {run['explanation']} |")


if __name__ == "__main__":
    run_plainly("batches", main)
