"""What each of a contestant's roles costs."""

from typing import Any

from archetypes.compare.common.results import Result, token_count


class RoleTotals:
    """Sums as the results are read, so that none is kept."""

    def __init__(self) -> None:
        self._runs = 0
        self._sums: dict[str, dict[str, float | None]] = {}
        self._models: dict[str, dict[str, None]] = {}

    def add(self, result: Result) -> None:
        """Errors are left out, as they are from the contestant's own means."""
        if result["status"] == "error":
            return
        self._runs += 1
        for role, spent in result.get("by_role", {}).items():
            tokens = token_count(spent)
            more = {"model_calls": spent["model_calls"], "tokens": tokens, "cost": spent["cost"]}
            sums = self._sums.setdefault(role, dict.fromkeys(more, 0.0))
            for measure, size in more.items():
                before = sums[measure]
                sums[measure] = None if before is None or size is None else before + size
            self._models.setdefault(role, {}).update(dict.fromkeys(spent["models"]))

    def means(self) -> dict[str, dict[str, Any]]:
        """Over all the runs, so that the roles add up to the contestant."""
        return {
            role: {"models": list(self._models[role])}
            | {measure: size and size / self._runs for measure, size in sums.items()}
            for role, sums in self._sums.items()
        }
