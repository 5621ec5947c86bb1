"""The verdict for someone who has an agent already: keep it, or what a switch would save."""

from collections.abc import Mapping
from typing import Any

from archetypes.compare.common.wording import spent

RUNS = 1000


def current_of(settings: Mapping[str, Any]) -> str | None:
    """The contestant in production: the one so named, a log's, or the user's one own graph."""
    contestants = settings.get("contestants", {}).items()
    own = [name for name, each in contestants if each.get("graph") and not each.get("archetype")]
    own = [name for name, each in contestants if each.get("baseline") == "logged"][:1] or own
    return settings.get("current") or (own[0] if len(own) == 1 else None)


def saving(costs: Mapping[str, float], current: str | None, choice: str | None) -> float | None:
    """For each 1,000 runs. It is below 0 if the choice costs more."""
    if current is None or choice is None or not costs.keys() >= {current, choice}:
        return None
    return RUNS * (costs[current] - costs[choice])


def saves(saved: float, measure: str) -> str:
    size = spent(abs(saved), measure)
    change = f"saves {size}" if saved > 0 else f"adds {size}" if saved else "costs the same"
    return f"{change} for each {RUNS:,} runs"


def headline(choice: str, current: str, saved: float, measure: str, is_firm: bool) -> str:
    if choice == current:
        return "Keep yours." if is_firm else "Keep yours for now."
    if is_firm:
        return f"Switch to {choice}: it {saves(saved, measure)}."
    return f"{choice} so far: it {saves(saved, measure)}."
