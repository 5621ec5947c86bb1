"""How often ReAct and reflection leave the ledger wrong, on the suite's high-stakes tasks.

    python -m benchmarks.high_stakes --out DIR [--seeds 2 3] [--model local] [--base-url URL]

The same command goes on where it stopped, while the package's code is unchanged.
"""

import argparse
from collections import Counter
from pathlib import Path

from archetypes.compare import compare
from archetypes.compare.suite import suite_tasks

STATES = ("in the right state", "unchanged", "in a wrong state")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3])
    parser.add_argument("--agents", default="react,reflection")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    args = parser.parse_args()

    names = args.agents.split(",")
    rows = []
    for seed in args.seeds:
        tasks = [task for task in suite_tasks(seed) if task.family == "high_stakes"]
        done = compare(
            tasks,
            limit=len(tasks),
            agents=names,
            model=args.model,
            base_url=args.base_url,
            limits={"seconds": 3600},  # so that a slow machine gets the same scores
            out=args.out / f"seed-{seed}",
        )
        seen = Counter((run["agent"], run["explanation"]) for run in done.results())
        for name in names:
            counts = (str(seen[name, f"the ledger is {state}"]) for state in STATES)
            rows.append(f"| {name}, seed {seed} | {' | '.join(counts)} |")
    print("| Archetype | Right | Unchanged | Wrong |\n|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
