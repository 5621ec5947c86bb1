"""The report that `compare` gives on a whole grid of stored runs, which the README pictures.

    python -m benchmarks.grid_report GRID.csv --out DIR

The dearest combination stands for the one in production. `race.py` has a grid's columns.
"""

import argparse
from pathlib import Path
from typing import Any

from archetypes.compare.analysis.summary import summarize
from archetypes.compare.report import page
from benchmarks.race import Grid, means, read, result


def summary_of(grid: Grid) -> dict[str, Any]:
    grid = {name.removeprefix("agent="): runs for name, runs in grid.items()}
    runs = [
        result(name, task, *run) | {"family": "all", "expected": []}
        for name, own in grid.items()
        for task, run in own.items()
    ]
    prices = means(grid, 1)
    settings = {"current": max(prices, key=prices.__getitem__)}
    return summarize(runs, list(grid), settings, len(runs)) | {"timed_alone": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("grid", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    page.write(args.out, summary := summary_of(read(args.grid)), [], {})
    print("{headline} {text}".format_map(summary["recommendation"]))


if __name__ == "__main__":
    main()
