"""Replay races on a grid of stored runs, through the table and the verdict that `compare` uses.

    python -m benchmarks.race GRID.csv --share 0.05
    python -m benchmarks.race --honesty

A grid has the columns `combination` (`role=model`, joined by ` + `), `task`, `score` and `dollars`.
A run that it lacks has no score, and costs its combination's mean.
"""

import argparse
import csv
import json
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import fmean, median
from typing import Any

import numpy as np

from archetypes.compare.analysis.race.choosing import next_runs, unproven
from archetypes.compare.analysis.race.table import Table
from archetypes.compare.analysis.race.verdict import Finish

# By combination and by task: the score and the dollars.
Grid = dict[str, dict[str, tuple[float, float]]]


def read(file: Path) -> Grid:
    grid: Grid = {}
    with file.open(encoding="utf-8-sig", newline="") as lines:
        for row in csv.DictReader(lines):
            run = float(row["score"]), float(row["dollars"])
            grid.setdefault(row["combination"], {})[row["task"]] = run
    return grid


def means(grid: Grid, of: int) -> dict[str, float]:
    return {name: fmean(run[of] for run in runs.values()) for name, runs in grid.items()}


def table_for(grid: Grid, budget: float | None, margin: float, seed: int) -> Table:
    heats = [[task] for task in dict.fromkeys(task for runs in grid.values() for task in runs)]
    Random(seed).shuffle(heats)
    contestants = {}
    for name in grid:
        roles = (part.partition("=") for part in name.split(" + "))
        options = {"roles": {role: {"model": model} for role, _, model in roles}}
        contestants[name] = {"graph": "replay", "archetype": "replay", "options": options}
    settings = {"contestants": contestants, "repeats": 1, "margin": margin}
    return Table(heats, settings | {"budget": budget and {"size": budget, "unit": "USD"}})


def result(name: str, task: str, score: float | None, dollars: float) -> Any:
    named = {"agent": name, "task_id": task, "repeat": 0, "status": "answered", "seconds": 0}
    unknown = dict.fromkeys(("exact_match", "f1", "usage"))
    return named | unknown | {"score": score, "cost": dollars, "bill": dollars}


def rounds(grid: Grid, table: Table) -> Iterator[None]:
    """As in `compare`, no run starts once the budget is spent."""
    prices = means(grid, 1)
    for places in table.rounds():
        left = table.left
        for task, name, _ in places:
            if left > 0:
                table.add(run := result(name, task, *grid[name].get(task, (None, prices[name]))))
                left -= run["cost"]
        yield


def advice(table: Table) -> dict[str, Any]:
    finish = Finish.of(table)
    return finish.recommendation(True) if finish else {"contestant": None, "verdict": "none"}


def replay(grid: Grid, share: float, margin: float, orders: int) -> dict[str, float]:
    scores, prices = means(grid, 0), means(grid, 1)
    whole = sum(dollars for runs in grid.values() for _, dollars in runs.values())
    losses = {name: max(scores.values()) - score for name, score in scores.items()}
    within = {name for name in grid if losses[name] <= margin + 1e-9}
    choices, shares, firm = [], [], []
    for seed in range(orders):
        list(rounds(grid, table := table_for(grid, share * whole, margin, seed)))
        found = advice(table)
        choices.append(found["contestant"] or min(scores, key=scores.__getitem__))
        shares.append(table.spent / whole)
        firm.append(found["verdict"] == "recommended")
    return {
        "orders": orders,
        "share": fmean(shares),
        "within_margin": fmean(name in within for name in choices),
        "price_ratio": median(map(prices.__getitem__, choices))
        / min(map(prices.__getitem__, within)),
        "mean_loss": fmean(map(losses.__getitem__, choices)),
        "firm": fmean(firm),
    }


def invented(
    chances: list[float], prices: list[float], tasks: int, alike: float, seed: int
) -> Grid:
    """Each is right with its chance. On the share `alike` of the tasks, all have the same luck."""
    random = np.random.default_rng(seed)
    own, common = random.random((len(chances), tasks)), random.random(tasks)
    luck = np.where(random.random(tasks) < alike, common, own)
    return {
        f"agent={n}": {str(task): (float(draw < chance), price) for task, draw in enumerate(draws)}
        for n, (chance, price, draws) in enumerate(zip(chances, prices, luck, strict=True))
    }


# The chances, the prices, the tasks and how alike. In all but the last, each cheap contestant is
# just outside the margin of 0.1, which is the likeliest way to be wrong.
CASES = {
    "1 just outside": ([0.8, 0.699], [10, 1], 400, 0.7),
    "8 just outside": ([0.8, *[0.699] * 8], [30, *[1] * 8], 200, 0.7),
    "8 just outside a perfect one": ([1, *[0.899] * 8], [30, *[1] * 8], 200, 0),
    "30 just outside": ([0.95, *[0.849] * 30], [100, *[1] * 30], 100, 0.9),
    "a cheap one as good": ([0.9, 0.9, 0.6, 0.5], [10, 1, 0.5, 0.2], 400, 0.7),
}


def honesty(chances: list[float], *rest: Any, races: int) -> dict[str, float]:
    """A race is wrong if its verdict was firm and wrong after any round, not just the last."""
    outside = {f"agent={n}" for n, chance in enumerate(chances) if chance < max(chances) - 0.1}
    firm = wrong = runs = 0
    for seed in range(races):
        table = table_for(grid := invented(chances, *rest, seed), None, 0.1, seed)
        looks = [advice(table) for _ in rounds(grid, table)]
        runs += table.runs.total() / len(grid) / len(table.heats)
        firm += looks[-1]["verdict"] == "recommended"
        wrong += any(x["verdict"] == "recommended" and x["contestant"] in outside for x in looks)
    return {
        "races": races,
        "share_of_runs": runs / races,
        "firm": firm / races,
        "firm_and_wrong": wrong / races,
    }


def speed() -> dict[str, float]:
    """One choice among 1,000 combinations, which have run up to 200 tasks."""
    random = np.random.default_rng(0)
    names = [
        " + ".join(f"{r}={m}" for r, m in zip("abc", f"{n:03}", strict=True)) for n in range(1000)
    ]
    table = table_for(
        {name: dict.fromkeys(map(str, range(400)), (0, 0)) for name in names}, None, 0.1, 0
    )
    for name in names:
        for [task] in table.heats[: random.choice([0, 2, 20, 200], p=[0.4, 0.4, 0.15, 0.05])]:
            table.add(result(name, task, float(random.random() < 0.7), random.lognormal()))
    started = time.process_time()
    next_runs(race := table.race())
    unproven(race, int(race.done.argmax()))  # which a round needs once it turns to the proof
    return {"combinations": len(names), "cpu_seconds": time.process_time() - started}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("grid", nargs="?", type=Path)
    what.add_argument("--honesty", action="store_true", help="how often a firm verdict is wrong")
    what.add_argument("--speed", action="store_true", help="time one choice of the next runs")
    parser.add_argument("--share", type=float, default=0.05, help="of the grid's dollars")
    parser.add_argument("--margin", type=float, default=0.1)
    parser.add_argument("--orders", type=int, default=100)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if args.honesty:
        found: Any = {name: honesty(*case, races=args.orders) for name, case in CASES.items()}
    else:
        found = (
            speed() if args.speed else replay(read(args.grid), args.share, args.margin, args.orders)
        )
    print(json.dumps(found) if args.json else "\n".join(f"{k}: {v}" for k, v in found.items()))


if __name__ == "__main__":
    main()
