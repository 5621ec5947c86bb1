"""Counts the schedules of approvals, duplicates and kills that an agent survives.

    python -m benchmarks.schedules [--count 200] [--postgres URL]

The agent makes two irreversible writes, each of which needs approval. It survives if no write runs
more often than it was approved, none that was approved is lost unannounced, and the turn ends.
`create_agent` has `HumanInTheLoopMiddleware`, and gets the same seeds. The model is scripted.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from archetypes.cli.options import comma_list
from benchmarks.command_line import count
from tests.support.schedules import play


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=count, default=200)
    parser.add_argument("--postgres", metavar="URL", help="half of them then run on this server")
    parser.add_argument("--agents", type=comma_list, default=["react", "code_act", "create_agent"])
    args = parser.parse_args()

    print("| Agent | Survived | Otherwise |\n|---|---|---|")
    for name in args.agents:
        faults: Counter[str | None] = Counter()
        for seed in range(1000, 1000 + args.count):
            with tempfile.TemporaryDirectory() as scratch:
                on_server = args.postgres and seed // 4 % 2
                database = args.postgres if on_server else f"{scratch}/threads.db"
                folder = Path(scratch, Path(scratch).name)  # it names the thread
                faults[play(seed, database, folder, name)[0]] += 1
        survived = faults.pop(None, 0)
        rest = "; ".join(f"{fault}: {times}" for fault, times in faults.most_common())
        print(f"| `{name}` | {survived} of {args.count} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
