"""Ship the router of a stored suite run, and run it on tasks from another seed.

    python -m benchmarks.live_router --out DIR [--tasks 21] [--model local] [--base-url URL]

The same command goes on where it stopped, while the package's code is unchanged.
"""

import argparse
import json
import re
import shutil
import warnings
from pathlib import Path

from archetypes.compare import compare, rebuild, ship
from archetypes.compare.common.wording import show
from archetypes.compare.suite import suite_tasks

STORED = Path(__file__).parent / "results" / "suite"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--stored", type=Path, default=STORED, help="it is only read")
    parser.add_argument("--tasks", type=int, default=21)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--concurrency", type=int, default=1)
    args = parser.parse_args(argv)

    copy = shutil.copytree(args.stored, args.out / "stored", dirs_exist_ok=True)
    stored = rebuild(copy)
    if stored.summary["settings"]["seed"] == args.seed:
        parser.error("the router learned from this seed; give another")
    file = args.out / "shipped_router.py"
    code = ship(copy, file, agent="router", force=True).code
    # The comparison passes its own model to `build`, so the stored server need not be there.
    here = f"MODEL = resolve({args.model!r}, {args.base_url!r})"
    file.write_text(re.sub(r"(?ms)^MODEL = .*?\)$", lambda _: here, code, count=1), "utf-8")

    families = {row["family"] for row in stored.rows()}
    # The estimate leaves out conversations, so the live run does too.
    questions = (task for task in suite_tasks(args.seed) if not task.is_conversation)
    tasks = [task for task in questions if task.family in families]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Fill in TOOLS")  # each task brings its own
        live = compare(
            tasks,
            limit=args.tasks,
            agents={"router": f"{file}:build"},
            limits=stored.summary["settings"]["limits"],
            model=args.model,
            base_url=args.base_url,
            concurrency=args.concurrency,
            out=args.out / "live",
        )
    own, hybrids = live.summary["agents"]["router"], stored.summary["hybrids"]
    rows = {
        f"live, seed {args.seed}": own | {"score": own["score_with_errors"], "tasks": own["runs"]},
        "estimate": hybrids["router"] | {"tasks": hybrids["tasks"]},
        f"stored {hybrids['best_single']['name']}": hybrids["best_single"]
        | {"tasks": hybrids["tasks"]},
    }
    print(f"\n{'':24}{'tasks':>6}{'score':>7}{'95% interval':>14}{'tokens':>8}")
    for name, each in rows.items():
        interval = "–".join(map(show, each["interval"] or [None]))
        figures = f"{show(each['score']):>7}{interval:>14}{show(each['tokens'], 0):>8}"
        print(f"{name:24}{each['tasks']:>6}{figures}")
    print(f"Live runs that ended in an error, and count as 0: {own['errors']}")
    keys = ("tasks", "score", "interval", "tokens")
    kept = {name: {key: each[key] for key in keys} for name, each in rows.items()}
    (args.out / "live_router.json").write_text(json.dumps(kept, indent=2) + "\n")


if __name__ == "__main__":
    main()
