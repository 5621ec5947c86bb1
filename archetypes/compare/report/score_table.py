"""The table of contestants, as text, for the terminal, the report and a notebook."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from archetypes.compare.analysis.hybrids.estimates import KINDS, described, ranking_score
from archetypes.compare.common.wording import UNKNOWN, count, dollars, duration, show, span, spent
from archetypes.compare.report import race_table

Figures = Mapping[str, Any]


class Column(NamedTuple):
    heading: str
    cells: dict[str, str]


def ranked(summary: Mapping[str, Any]) -> list[str]:
    """The highest score first, the cheapest among equals, and then those that are not ranked."""
    if "race" in summary:
        return race_table.in_order(summary)
    standings = summary["recommendation"]["standings"]
    order = sorted(standings, key=lambda name: -(standings[name]["score"] or 0))
    if "log" in summary["settings"]:  # the others are read beside it
        order.sort(key=lambda name: name != summary["recommendation"]["current"])
    return order + [name for name in summary["agents"] if name not in standings]


def in_short(summary: Mapping[str, Any]) -> list[str]:
    """The rows for where there is little room: of a race, only the leaders."""
    names = [*ranked(summary), *estimates(summary)]
    return names[: race_table.CROWD] if "race" in summary else names


def estimates(summary: Mapping[str, Any]) -> dict[str, Figures]:
    """The hybrids' figures, by the names of their rows. An older summary may lack them."""
    rows: dict[str, Figures] = {}
    k = summary["recommendation"].get("pass_k")
    for kind in KINDS:
        own = summary.get("hybrids", {}).get(kind)
        if own and own["members"] and (name := f"{kind} (estimate)") not in summary["agents"]:
            shown = {"kind": kind, "pass_k": {str(k): own["score"]} if k else {}}
            shown |= {} if k else {"score_with_errors": own["score"], "interval": own["interval"]}
            shown |= {key: own[key] for key in ("model_calls", "tool_calls", "tokens", "cost")}
            rows[name] = defaultdict(lambda: None, shown)
    return rows


def table_notes(summary: Mapping[str, Any]) -> list[str]:
    """What a race did; or what the hybrids' estimates are, or why there are none."""
    if "race" in summary:
        return [race_table.account(summary)]
    hybrids = summary.get("hybrids", {"notes": [], "tasks": 0})
    if not hybrids["tasks"]:
        return list(hybrids["notes"])
    found = [
        described(kind, hybrids[kind]["members"]) for kind in KINDS if hybrids[kind]["members"]
    ]
    best = hybrids["best_single"]
    return [
        f"Estimated by cross-validation on the stored runs of {count(hybrids['tasks'], 'task')}: "
        f"{'; '.join(found)}. On those tasks the best single contestant, {best['name']}, "
        f"scores {ranking_score(best['score'], summary['recommendation'])}, "
        "and a perfect choice would score "
        f"{show(hybrids['perfect_choice'])}.",
        *hybrids["notes"],
    ]


def _agreement(kind: str, each: Figures) -> str:
    """With undecided runs, also the least and the most that it could be."""
    found = each.get("agreement", {})
    low, high = found.get(f"{kind}_bounds") or (0, 0)
    return show(found.get(kind)) + (f" ({span([low, high])})" if low < high else "")


def _judged(each: Figures) -> str:
    judged = each.get("agreement", {}).get("judged")
    return "{better} / {same} / {worse}".format_map(judged) if judged else UNKNOWN


_AGREEMENT: dict[str, Callable[[Figures], str]] = {
    "agrees on writes": partial(_agreement, "writes"),
    "agrees on no write": partial(_agreement, "no_writes"),
    "lower score, 95% interval": lambda each: span(each["interval"]),
    "off the log": lambda each: show(each.get("agreement", {}).get("off_log"), 0),
    "judged better / same / worse": _judged,
}


def score_columns(summary: Mapping[str, Any]) -> list[Column]:
    if "race" in summary:
        of_a_log = _AGREEMENT if "log" in summary["settings"] else {}
        return _columns(race_table.rows(summary), race_table.cells(summary) | of_a_log)
    agents = summary["agents"].values()
    repeats = str(max((len(each["pass_k"]) for each in agents), default=1))
    cells: dict[str, Callable[[Figures], str]] = {
        "score": lambda each: show(each["score_with_errors"]),
        "95% interval": lambda each: span(each["interval"]),
    }
    if "log" in summary["settings"]:
        cells = _AGREEMENT.copy()
    if int(repeats) > 1 or summary["recommendation"].get("pass_k"):
        cells[f"pass^{repeats}"] = lambda each: show(each["pass_k"].get(repeats))
    cells |= {
        "unwanted writes": lambda each: show(each.get("unwanted_writes"), 0),
        "EM": lambda each: show(each["exact_match"]),
        "F1": lambda each: show(each["f1"]),
        "runs": lambda each: show(each["runs"], 0),
        "errors": lambda each: show(each["errors"], 0),
    }
    if any(each["errors"] for each in agents):
        cells["score without errors"] = lambda each: show(each["score"])
    return _columns(summary["agents"] | estimates(summary), cells)


def cost_columns(summary: Mapping[str, Any]) -> list[Column]:
    if "race" in summary:
        return []
    cells: dict[str, Callable[[Figures], str]] = {
        "model calls": lambda each: show(each["model_calls"], 1),
        "tool calls": lambda each: show(each["tool_calls"], 1),
        "tokens": lambda each: show(each["tokens"], 0),
        "turns": lambda each: show(each.get("turns"), 1),
    }
    if is_timed(summary):
        cells["median s"] = lambda each: duration(each["seconds_median"])
        cells["p95 s"] = lambda each: duration(each["seconds_p95"])
    if any(each["cost"] for each in summary["agents"].values()):
        cells["money"] = lambda each: dollars(each["cost"])
    return _columns(summary["agents"] | estimates(summary), cells)


def is_timed(summary: Mapping[str, Any]) -> bool:
    """Runs that were made at once may have waited for one another, and a replay takes no time."""
    return bool(summary.get("timed_alone", summary["settings"].get("concurrency", 1) == 1))


def cost_notes(summary: Mapping[str, Any]) -> list[str]:
    """What the table of costs leaves out."""
    notes = []
    replayed = 0
    if recording := summary.get("recording"):
        charged, paid = recording["charged"], recording["spent"]
        replayed = charged["model_calls"] - paid["model_calls"]
        measure = next((m for m in ("cost", "tokens") if charged[m]), "model_calls")
        notes.append(
            f"Replayed: {replayed:,} of {count(charged['model_calls'], 'model call')}. "
            f"In all, the runs are charged {spent(charged[measure], measure)}; "
            f"really spent: {spent(paid[measure], measure)}."
        )
    if not is_timed(summary):
        notes.append(
            "No times: replies were replayed. To measure latency, run without the recording."
            if replayed
            else "No times: runs shared the server. To measure latency, use --concurrency 1."
        )
    played = [each for each in summary["agents"].values() if each.get("user_tokens")]
    if played:
        used = f"{show(fmean(each['user_tokens'] for each in played), 0)} tokens"
        if all(each["user_cost"] for each in played):
            used += f" ({dollars(fmean(each['user_cost'] for each in played))})"
        notes.append(f"Not counted above: the simulated user's {used} a conversation.")
    return notes


def role_table(summary: Mapping[str, Any]) -> tuple[list[str], list[Column]]:
    """The rows' names and the columns, for the contestants that have several roles."""
    rows = {
        f"{name}: {role}": spent
        for name in ranked(summary)[: 1 if "race" in summary else None]
        if len(roles := summary["agents"][name].get("roles", {})) > 1
        for role, spent in roles.items()
    }
    cells: dict[str, Callable[[Figures], str]] = {
        "model calls": lambda each: show(each["model_calls"], 1),
        "tokens": lambda each: show(each["tokens"], 0),
    }
    if any(each["cost"] for each in rows.values()):
        cells["money"] = lambda each: dollars(each["cost"])
    if len({model for each in rows.values() for model in each["models"]}) > 1:
        cells["model"] = lambda each: ", ".join(each["models"])
    return list(rows), _columns(rows, cells)


def _columns(
    rows: Mapping[str, Figures], cells: Mapping[str, Callable[[Figures], str]]
) -> list[Column]:
    """A column in which nothing is known is left out."""
    columns = [
        Column(heading, {name: cell(each) for name, each in rows.items()})
        for heading, cell in cells.items()
    ]
    return [column for column in columns if set(column.cells.values()) != {UNKNOWN}]
