"""Tells a model that goes round in a circle from one that polls, or checks its own change."""

from collections.abc import Iterable, Mapping
from typing import Any

from archetypes.kit import Run, Stop


def times_seen(run: Run, calls: Iterable[Mapping[str, Any] | None]) -> int:
    """How often each of these calls has given its latest result, with no change in between."""
    steps = run.steps

    def count(name: str, args: Any) -> int:
        if not any((made := step["call"]) and made["args"] == args for step in steps):
            return 0
        results: list[str | None] = []
        for step in reversed(steps):
            if not (made := step["call"]):
                continue
            if (made["name"], made["args"]) == (name, args):
                results.append(step["result"])
            elif step["ok"] and run.effect(made["name"]) != "read":
                break
        return results.count(results[0]) if results else 0

    return min((count(call["name"], call["args"]) for call in calls if call), default=0)


def stop_if_stuck(run: Run, calls: Iterable[Mapping[str, Any] | None], most: int = 10) -> None:
    """Ends the turn if each of these calls has given the same result so many times."""
    if (repeats := times_seen(run, calls)) >= most:
        raise Stop(f"the model made the same call {repeats} times, with the same result")
