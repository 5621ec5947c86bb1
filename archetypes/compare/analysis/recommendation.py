"""Which contestant to use, in plain words, or why the data cannot tell yet."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, Literal

from archetypes.compare.analysis import keeping, statistics
from archetypes.compare.analysis.figures import Measured
from archetypes.compare.analysis.standings import Standings
from archetypes.compare.common.wording import count, listed, show, spent

Verdict = Literal["recommended", "too_few_tasks", "errors_could_change_it", "unfinished", "none"]


def recommend(
    runs: Mapping[str, Sequence[Measured]],
    scored_tasks: Collection[str],
    groups: int = 1,
    pass_k: int | None = None,
    is_finished: bool = True,
    current: str | None = None,
    margin: float | None = None,
) -> dict[str, Any]:
    """`groups` is the number of families when this is one of them."""
    rank = partial(Standings, runs, scored_tasks, groups, pass_k, current=current, margin=margin)
    standings = rank()
    verdict: Verdict
    needed = None
    choice = standings.choice if len(standings.scores) > 1 else None
    saved = keeping.saving(standings.costs, standings.current, choice)
    if choice is None:
        verdict, (headline, reasons) = "none", _why_none(standings, runs)
        if not is_finished:
            headline, reasons = "Unfinished: no choice yet.", [headline, *reasons]
    elif not is_finished:
        verdict, headline = "unfinished", f"Unfinished: {choice} so far."
        reasons = _so_far(standings, choice)
    elif doubts := standings.doubts():
        needed = statistics.round_up(max(*doubts.values(), standings.tasks * 1.25))
        verdict, headline = "too_few_tasks", f"Too few tasks to tell: about {needed:,} would do."
        reasons = [*_so_far(standings, choice), _doubt(standings, choice, doubts)]
    elif failing := _deciding_errors(runs, rank, choice):
        verdict, headline = "errors_could_change_it", f"{choice} for now, but errors decide it."
        reasons = [
            *_grounds(standings, choice),
            f"That could change if the failed runs of {listed(failing)} had ended.",
        ]
    else:
        verdict, headline, reasons = "recommended", f"Use {choice}.", _grounds(standings, choice)
    if choice and current and saved is not None and is_finished:
        stance = keeping.headline(
            choice, current, saved, standings.measure, verdict == "recommended"
        )
        open_question = headline if needed else "Errors decide it."
        headline = stance if verdict == "recommended" else f"{stance} {open_question}"
    elif choice and current and not standings.current:
        reasons.append(f"Yours, {current}, has no score to compare with.")
    if choice and max(standings.scores.values()) < 0.5:
        reasons.append("Even the best gets under half of the marks.")
    if pass_k and standings.scores:
        reasons.append(f"The score is pass^{pass_k}: a task counts if all {pass_k} runs are right.")
    return {
        "verdict": verdict,
        "contestant": choice,
        "best": standings.best,
        "current": current,
        "saving": saved,
        "margin": standings.margin,
        "headline": headline,
        "text": " ".join(reasons),
        "tasks": standings.tasks,
        "tasks_needed": needed,
        "pass_k": pass_k,
        "cost_measure": standings.measure,
        "standings": {
            name: {
                "score": standings.scores.get(name),
                "interval": list(standings.intervals[name]) if standings.scores else None,
                "cost": standings.costs[name],
            }
            for name in standings.names
        },
        "clearly_worse": [name for name in standings.names if standings.worse(name)],
        "pareto_front": standings.front(),
        "differences": _differences(standings),
    }


def _differences(standings: Standings) -> list[dict[str, Any]]:
    scored = [name for name in standings.names if name in standings.scores]
    ranked = sorted(scored, key=lambda name: -standings.scores[name])
    gaps = {pair: standings.differences[pair] for pair in combinations(ranked, 2)}
    return [
        {
            "ahead": ahead,
            "behind": behind,
            "by": gap.mean,
            "interval": [gap.low, gap.high],
            "p": gap.p,
            "clear": gap.clear,
        }
        for (ahead, behind), gap in gaps.items()
    ]


def _deciding_errors(
    runs: Mapping[str, Sequence[Measured]], rank: Callable[..., Standings], choice: str
) -> list[str]:
    """The rivals with errors, if the choice would not hold had those runs all been right."""
    failing = [
        name
        for name, own in runs.items()
        if name != choice and 0 < sum(run.status == "error" for run in own) < len(own)
    ]
    if not failing:
        return []
    at_worst = rank(excused=failing)
    return failing if at_worst.choice != choice or at_worst.doubts() else []


def _why_none(
    standings: Standings, runs: Mapping[str, Sequence[Measured]]
) -> tuple[str, list[str]]:
    if not standings.names:
        cause = "Every run ended in an error." if any(runs.values()) else "No run has ended."
        return "Nothing to compare.", [cause]
    if not standings.scores:
        cheapest = standings.names[0]
        return "No scores to compare.", [
            "No task has a score for every contestant, so read the answers side by side.",
            f"{cheapest} costs least: {_cost(standings, cheapest)} a run.",
        ]
    tasks = count(standings.tasks, "task")
    if len(standings.scores) == 1:
        [only] = standings.scores
        return f"Only {only} has a score.", [
            f"It scores {_record(standings, only)}, on {tasks}.",
            "A recommendation takes two contestants.",
        ]
    return "No contestant scored.", [
        f"All of them score 0 on {tasks}. Check the answers, the scorer and the tools."
    ]


def _grounds(standings: Standings, choice: str) -> list[str]:
    best, tasks = standings.best or choice, count(standings.tasks, "task")
    it = choice if choice == standings.current else "it"
    if standings.scores[choice] == standings.scores[best]:
        reasons = [f"On {tasks} {it} has the top score: {_record(standings, choice)}."]
    else:
        is_behind = standings.differences[best, choice].clear
        near = "within the margin of" if is_behind else "not clearly worse than"
        reasons = [
            f"On {tasks} {it} scores {_record(standings, choice)}, which is {near} "
            f"the best, {best}: {_record(standings, best)}."
        ]
    if standings.current not in (None, choice, best):
        reasons.append(_yours(standings))
    place = standings.names.index(choice)
    if cheaper := list(filter(standings.would_save, standings.names)):
        reasons.append(
            f"{listed(cheaper, 'costs less but is', 'cost less but are')} clearly worse."
        )
    else:
        reasons.append("No switch would save a fifth of the cost." if place else "None costs less.")
    if standings.names[place + 1 :]:
        reasons.append(f"Paying more is unlikely to add over {standings.margin:g} to the score.")
    return reasons


def _so_far(standings: Standings, choice: str) -> list[str]:
    best, tasks = standings.best or choice, count(standings.tasks, "task")
    tied = list(standings.scores.values()).count(standings.scores[best]) > 1
    lead = "is the cheapest with the top score:" if tied else "leads with"
    reasons = [f"On {tasks}, {best} {lead} {_record(standings, best)}."]
    if standings.current:
        others = [name for name in (standings.current, choice) if name != best]
        for name in dict.fromkeys(others):
            is_yours = name == standings.current
            reasons.append(
                _yours(standings) if is_yours else f"{name} scores {_record(standings, name)}."
            )
    elif choice != best:
        cheaper = standings.names[: standings.names.index(choice)]
        among = "" if all(map(standings.worse, cheaper)) else "Of those with over half that score, "
        reasons.append(
            f"{among}{choice} is the cheapest that is not clearly worse: "
            f"{_record(standings, choice)}."
        )
    return reasons


def _doubt(standings: Standings, choice: str, doubts: Collection[str]) -> str:
    costlier = [name for name in doubts if not standings.would_save(name)]
    hopeful = [name for name in doubts if name not in costlier and not standings.far_behind(name)]
    if hopeful and (current := standings.current):
        saved = keeping.saving(standings.costs, current, name := hopeful[0]) or 0
        saves = f"{name} {keeping.saves(saved, standings.measure)}"
        if name == current or name not in standings.cheaper:
            return f"{saves}, but that could still be chance."
        loss = show(standings.differences[current, name].high)
        return f"{saves}, but could really be behind yours by as much as {loss}."
    if not costlier:
        return f"{listed(list(doubts), 'is', 'are')} far behind, but that could still be chance."
    rival = max(
        costlier, key=lambda n: (standings.differences[n, choice].high, standings.scores[n])
    )
    most = standings.differences[rival, choice].high
    if most > 0.5:
        return f"But {rival} could really be far ahead of {choice}."
    return f"But {rival} could really be ahead of {choice} by as much as {show(most)}."


def _yours(standings: Standings) -> str:
    return f"Yours, {standings.current}, scores {_record(standings, standings.current or '')}."


def _record(standings: Standings, name: str) -> str:
    return f"{show(standings.scores[name])} for {_cost(standings, name)} a run"


def _cost(standings: Standings, name: str) -> str:
    return spent(standings.costs[name], standings.measure)
