"""What recorded runs were charged, and how much of that was really spent."""

from collections.abc import Mapping
from typing import Any

from archetypes.compare.common.results import Result


class Replays:
    """The summary's `recording`, with the judge's and the simulated user's calls."""

    def __init__(self) -> None:
        self.totals: dict[str, dict[str, Any]] = {}

    def add(self, result: Result) -> None:
        for side, amounts in result.get("recording", {}).items():
            self.totals[side] = _added(self.totals.get(side, {}), amounts)


def _added(so_far: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """Unknown, if any part is."""
    pairs = {name: (so_far.get(name, 0), amount) for name, amount in more.items()}
    return {name: None if None in pair else sum(pair) for name, pair in pairs.items()}
