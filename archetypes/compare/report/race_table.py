"""A race's contestants as rows of text: those still in it, and those that were dropped."""

from collections.abc import Callable, Mapping
from typing import Any

from archetypes.compare.common.wording import UNKNOWN, amount, count, show, span, spent

# More rows than this are not read in a terminal, a notebook or a pull request.
CROWD = 12


def in_order(summary: Mapping[str, Any]) -> list[str]:
    """The choice and yours, the likeliest of the rest, and then those that lasted longest."""
    advice, race = summary["recommendation"], summary["race"]

    def place(name: str) -> tuple[Any, ...]:
        own = race["contestants"][name]
        leads = [
            name != each for each in (advice["contestant"], race["best_guess"], advice["current"])
        ]
        return *leads, -own["chance"] * (own["state"] == "running"), -own["tasks"]

    return sorted(race["contestants"], key=place)


def rows(summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    standings = summary["recommendation"]["standings"]
    unranked = dict.fromkeys(("score", "interval", "cost"))
    return {
        name: summary["agents"][name] | own | standings.get(name, unranked)
        for name, own in summary["race"]["contestants"].items()
    }


def cells(summary: Mapping[str, Any]) -> dict[str, Callable[[Mapping[str, Any]], str]]:
    advice = summary["recommendation"]
    measure, k = advice["cost_measure"], advice["pass_k"]
    price = "money" if measure == "cost" else measure.replace("_", " ")
    return {
        f"pass^{k}" if k else "score": lambda each: show(each["score"]),
        price: lambda each: UNKNOWN if each["cost"] is None else amount(each["cost"], measure),
        "tasks": lambda each: show(each["tasks"], 0),
        "95% interval": lambda each: span(each["interval"]),
        "errors": lambda each: show(each["errors"] or None, 0),
        "unwanted writes": lambda each: show(each["unwanted_writes"], 0),
        "dropped after run": lambda each: (
            UNKNOWN if each["state"] == "running" else show(each["last_run"] or 0, 0)
        ),
    }


def account(summary: Mapping[str, Any]) -> str:
    race = summary["race"]
    made, grid, measure = race["spent"], race["full_grid"], race["measure"]
    states = [each["state"] for each in race["contestants"].values()]
    share = f", so this was {made['amount'] / grid['amount']:.0%} of it" if grid["amount"] else ""
    unrun = f", {never:,} of them with no run" if (never := states.count("never run")) else ""
    first = f"The table has the first {CROWD}. " * (len(states) > CROWD)
    return (
        f"The race spent {spent(made['amount'], measure)} on {count(made['runs'], 'run')}. "
        f"The full grid of {grid['runs']:,} runs would cost about {spent(grid['amount'], measure)}"
        f"{share}. It dropped {len(states) - states.count('running'):,} of "
        f"{count(len(states), 'contestant')}{unrun}. {first}Scores and costs are estimates, "
        "which allow for the tasks that each one met."
    )
