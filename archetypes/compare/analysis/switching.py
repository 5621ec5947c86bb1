"""The verdict on a log: keep yours, unless another holds up on both kinds of turn.

Each contestant is set beside the current one alone, so that one's undecided runs cost no other
its evidence.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from archetypes.compare.analysis import keeping, statistics
from archetypes.compare.analysis.agreement import KINDS
from archetypes.compare.analysis.figures import Measured, groups_of
from archetypes.compare.analysis.standings import Standings
from archetypes.compare.common.wording import MEASURES, count, listed, show

_ByKind = Mapping[str, Sequence[Measured]]
_Figures = Mapping[str, Any]


class _Case(NamedTuple):
    """What can be said for a switch to one contestant."""

    objection: str | None = None
    is_clearly_worse: bool = False
    is_better: bool = False  # clearly, on either kind of turn
    needed: float = 0  # turns, to rule out a loss beyond the margin on both kinds
    is_safe: bool = True  # that loss is ruled out, even if each undecided run is one


def advice(
    runs: Mapping[str, _ByKind], agents: Mapping[str, _Figures], usual: _Figures, is_finished: bool
) -> dict[str, Any]:
    """What changes in the `usual` recommendation."""
    current, found = usual["current"], {name: agents[name]["agreement"] for name in agents}
    # With equal scores, only their costs tell them apart.
    even = {n: [r._replace(score=1) for own in runs[n].values() for r in own] for n in runs}
    costs = Standings(even, groups_of(even[current]), current=current, margin=1)
    rivals = [n for n in costs.names if n != current and not found[n]["is_logged"]]
    cases = {
        name: _case(found[name], runs[name], runs[current], len(rivals), usual)
        for name in (rivals if costs.current else ())
    }
    hopeful = [name for name, case in cases.items() if not case.objection]
    gaining = [name for name in hopeful if name in costs.cheaper or cases[name].is_better]
    choice = next((name for name in gaining if cases[name].is_safe), current)
    promising = [name for name in hopeful if name in gaining or costs.would_save(name)]
    unpriced = hopeful if costs.measure != "cost" else []

    verdict, headline, needed, reasons = "recommended", "Keep yours.", None, []
    if not is_finished:
        verdict, headline = "unfinished", "Unfinished: keep yours for now."
    elif choice != current:
        headline = _record(choice, found[choice], costs)
    elif name := next(iter(promising or unpriced), None):
        verdict = "too_few_tasks"
        headline = f"Keep yours for now. {_record(name, found[name], costs)}"
        if cases[name].needed or (name in promising and cases[name].is_safe):
            needed = statistics.round_up(max(cases[name].needed, costs.tasks * 1.25))
            reasons.append(f"That is too few turns to be sure: about {needed:,} would do.")
        elif not cases[name].is_safe:
            reasons.append("Its undecided runs could change that; --live-reads gives fewer.")
    elif not cases:
        verdict, reasons = "none", ["No other agent has a run to set beside yours."]
        for name in (name for name in agents if "verifier" in agents[name].get("roles", ())):
            held = count(found[name]["held_back"], "logged write")
            headline = f"{name} would have held back {held}."
    ruled_out: dict[str, list[str]] = {}
    for name, case in cases.items():
        if name in (*promising, *unpriced):
            reasons.append(_counts(name, found[name]))
        else:
            ruled_out.setdefault(case.objection or "too small a saving", []).append(name)
    reasons += [f"Against {listed(names)}: {why}." for why, names in ruled_out.items()]
    scores = {name: agents[name]["score_with_errors"] for name in costs.names}
    return {
        "verdict": verdict,
        "contestant": choice,
        "best": max(scores, key=lambda name: scores[name] or 0, default=None),
        "saving": keeping.saving(costs.costs, current, choice),
        "headline": headline,
        "text": " ".join([*reasons, "This is agreement with the log, which may itself be wrong."]),
        "tasks": costs.tasks,
        "tasks_needed": needed,
        "cost_measure": costs.measure,
        "standings": {
            name: {"score": score, "interval": agents[name]["interval"], "cost": costs.costs[name]}
            for name, score in scores.items()
        },
        "clearly_worse": [name for name, case in cases.items() if case.is_clearly_worse],
        "pareto_front": [],
        "differences": [],
    }


def _case(found: _Figures, own: _ByKind, yours: _ByKind, rivals: int, terms: _Figures) -> _Case:
    case, margin, total = _Case(), terms["margin"], sum(map(len, own.values()))
    if not own["writes"] and not found["judged"]:
        return _Case("no turn has a write, so only --judge could tell")
    for kind, turns in ((kind, turns) for kind, turns in KINDS.items() if own[kind]):
        at_worst = [run._replace(score=run.score or 0) for run in own[kind]]
        decided, worst = (
            Standings(
                {"it": runs, "yours": yours[kind]},
                groups_of(runs),
                rivals,
                terms["pass_k"],
                margin=margin,
            )
            for runs in (own[kind], at_worst)
        )
        is_worse = decided.is_better("yours", "it")
        # Whatever a judge says, an agent that does nothing, or always writes, is no choice.
        wrote = found["turns"][kind]["wrote"] / len(own[kind])
        if wrote <= 0.5 if kind == "writes" else wrote >= 0.5:
            does = "no write" if kind == "writes" else "a write"
            return _Case(f"{does} on half or more of the {turns}", is_worse)
        if (gap := decided.differences.get(("it", "yours"))) is None:
            return _Case(f"no decided run on the {turns}")
        if is_worse or (gap.mean < 0 and decided.far_behind("it")):
            return _Case(f"{'clearly' if is_worse else 'far'} behind on the {turns}", is_worse)
        needed = decided.tasks_to_tell(gap.reversed())
        case = case._replace(
            is_better=case.is_better or decided.is_better("it", "yours"),
            needed=max(case.needed, needed * total / decided.observations * (gap.low < -margin)),
            is_safe=case.is_safe and min(gap.low, worst.differences["it", "yours"].low) >= -margin,
        )
    return case


def _share(turns: Mapping[str, int]) -> str:
    return f"{turns['same']:,} of {turns['runs'] - turns['undecided']:,}"


def _record(name: str, found: _Figures, costs: Standings) -> str:
    did = f"made the same writes on {_share(found['turns']['writes'])} turns with a write"
    if not found["turns"]["writes"]["runs"]:
        did = f"was judged worse on {found['judged']['worse']:,} of {costs.tasks:,} turns"
    cost, usual = costs.costs[name], costs.costs[costs.current or name]
    size = f"{abs(1 - cost / usual):.0%} " if usual else ""
    less, unit = (
        ("less", "") if costs.measure == "cost" else ("fewer", f" {MEASURES[costs.measure]}")
    )
    return f"{name} {did}, for {size}{less if cost <= usual else 'more'}{unit}."


def _counts(name: str, found: _Figures) -> str:
    turns = found["turns"]
    shares = [f"{_share(turns[kind])} {KINDS[kind]}" for kind in KINDS if turns[kind]["runs"]]
    said = f"{name} agrees on {', and on '.join(shares)}."
    for kind in (kind for kind in KINDS if turns[kind]["undecided"]):
        low, high = map(show, found[f"{kind}_bounds"])
        undecided = count(turns[kind]["undecided"], "undecided run")
        said += f" With its {undecided}, agreement on {KINDS[kind]} is from {low} to {high}."
    if judged := found["judged"]:
        verdicts = "better on {better:,}, the same on {same:,} and worse on {worse:,}"
        said += f" Where a write or the reply differs, it was judged {verdicts.format_map(judged)}."
    return said
