"""How far each contestant agrees with a log.

Most turns change nothing, so an agent that does nothing agrees on most. Turns with a write and
those without are therefore never added up.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from archetypes.compare.analysis.figures import Measured, figures, groups_of
from archetypes.compare.common.results import Result
from archetypes.compare.common.wording import MEASURES, count, listed

KINDS = {"writes": "turns with a write", "no_writes": "turns without a write"}
_SCORES = ("score", "score_with_errors", "interval", "pass_k")
_TIMES = ("seconds", "seconds_median", "seconds_p95")
_VERDICTS = ("better", "same", "worse")


class Agreements:
    """Keeps only figures, as the results are read. `runs` is by contestant and kind of turn."""

    def __init__(self, agents: Sequence[str]) -> None:
        self.runs = {agent: {kind: list[Measured]() for kind in KINDS} for agent in agents}
        self._counts: dict[str, Counter[Any]] = {agent: Counter() for agent in agents}

    def __bool__(self) -> bool:
        return any(self._counts.values())

    def add(self, result: Result, run: Measured) -> None:
        if not (found := result.get("agreement")):
            return
        kind = "writes" if found["has_write"] else "no_writes"
        self.runs[result["agent"]][kind].append(run)
        counts = self._counts[result["agent"]]
        counts[kind, "runs"] += 1
        counts[kind, "same"] += found["same"]
        counts[kind, "undecided"] += found["is_excused"] and not found["same"]
        counts[kind, "wrote"] += found["wrote"]
        counts["off_log"] += found["off_log"]
        counts["held_back"] += len(found["held_back"])
        counts[found.get("judged")] += run.score is not None
        counts.update({call["logged"] for call in result.get("calls", ()) if "logged" in call})

    def figures(self, agent: str, repeats: int) -> dict[str, Any]:
        """Its score is the lower of its scores on the two kinds of turn."""
        counts, found = self._counts[agent], dict[str, Any](turns={})
        for kind in KINDS:
            turns = {name: counts[kind, name] for name in ("runs", "same", "undecided", "wrote")}
            runs, same, undecided, _ = turns.values()
            found["turns"][kind] = turns
            found[kind] = same / (runs - undecided) if runs > undecided else None
            found[f"{kind}_bounds"] = [same / runs, (same + undecided) / runs] if runs else None
        judged = {verdict: counts[verdict] for verdict in _VERDICTS}
        found |= {name: counts[name] for name in ("off_log", "held_back")}
        found["judged"] = judged if any(judged.values()) else None
        found["is_logged"] = bool(counts["counted"] or counts["estimated"])
        each = [figures(own, groups_of(own), repeats) for own in self.runs[agent].values() if own]
        lower = min(each, key=lambda own: own["score_with_errors"] or 0, default={})
        scores = {key: lower[key] for key in _SCORES if lower}
        return {"agreement": found, **scores, **dict.fromkeys(_TIMES if found["is_logged"] else ())}

    def caveats(self, log: Mapping[str, Any] | None, advice: Mapping[str, Any]) -> list[str]:
        said, totals = [], sum(self._counts.values(), Counter[Any]())
        if log and log["sampled"] < log["turns"]:
            said.append(
                f"These turns are a sample, which favours writes. Of the log's {log['turns']:,}, "
                f"{log['turns_with_a_write']:,} have one."
            )
        if log and not log["read_only"]:
            said.append("Every call counts as a write; name those that read with --read-only.")
        if holding := [name for name, own in self._counts.items() if own["held_back"]]:
            said.append(f"The report lists the logged writes that {listed(holding)} held back.")
        if totals["estimated"]:
            said.append("Where the log has no usage, its tokens are estimated as characters / 4.")
        if advice["cost_measure"] != "cost":
            said.append(
                f"A price is unknown, so cost is in {MEASURES[advice['cost_measure']]}. Name the "
                "log's model with --logged-model, or give --prices."
            )
        if judged := sum(totals[verdict] for verdict in _VERDICTS):
            said.append(f"A model as judge compared {count(judged, 'run')}, and it can be wrong.")
        return said + ([log["why_skipped"]] if log and log["skipped"] else [])
