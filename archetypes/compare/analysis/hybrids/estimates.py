"""Scores each hybrid on tasks that played no part in choosing it, and says if it is worth using."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from archetypes.compare.analysis import keeping, statistics
from archetypes.compare.analysis.hybrids import cascades
from archetypes.compare.analysis.hybrids.outcomes import Collected, Outcomes
from archetypes.compare.common.wording import count, listed, show, spent
from archetypes.parts.routing.router import Router

KINDS = ("router", "cascade")
MIN_TASKS = 20
# Two hybrids, each with two ways to win, share the 5%.
_CLAIMS = 4


class _Played(NamedTuple):
    """For each row: which contestants ran, and which of them replied."""

    runs: np.ndarray
    last: np.ndarray


def estimate(
    collected: Collected, scored: Collection[str], advice: Mapping[str, Any]
) -> tuple[dict[str, Any], Router | None]:
    """The summary's `hybrids`, and the router learned from all the tasks.

    `advice` is the recommendation among the single contestants.
    """
    names = [name for name, each in advice["standings"].items() if each["score"] is not None]
    unknown: dict[str, Any] = {"score": None, "interval": None, "tokens": None, "members": []}
    found: dict[str, Any] = {kind: dict(unknown) for kind in KINDS}
    found |= {"tasks": 0, "recommended": None, "notes": []}
    if len(names) < 2 or not advice["best"] or not collected.tasks:
        return found, None
    outcomes = Outcomes(collected, names, scored, advice["cost_measure"], advice["pass_k"])
    if conversations := len(collected.conversations.intersection(scored)):
        found["notes"].append(
            f"The estimates of hybrids leave out {count(conversations, 'conversation')}, and none "
            "is recommended: a hybrid chooses again at each turn, which stored runs cannot show."
        )
    if (different := len(set(outcomes.questions))) < MIN_TASKS:
        found["notes"].append(
            f"Too few tasks to estimate a router or a cascade: that takes {MIN_TASKS} different "
            f"questions, and there {'is' if different == 1 else 'are'} {different}."
        )
        return found, None

    from archetypes.compare.analysis.hybrids.routers import Learner  # slow to import

    learner, everything = Learner(outcomes), np.ones(len(outcomes.questions), dtype=bool)

    def routed(training: np.ndarray) -> _Played:
        learned, picks = learner.learn(training), np.zeros(len(training), dtype=int)
        for task in np.flatnonzero(~training):
            picks[task] = names.index(learned.pick(outcomes.questions[task]))
        last = picks[outcomes.task_of]
        return _Played(np.eye(len(names), dtype=bool)[last], last)

    def cascaded(training: np.ndarray) -> _Played:
        return _Played(*cascades.played(outcomes, cascades.best_order(outcomes, training) or ()))

    router = learner.learn(everything)
    plays = {"router": (list(router.choices), _held_out(outcomes, routed))}
    if order := cascades.best_order(outcomes, everything):
        plays["cascade"] = [names[member] for member in order], _held_out(outcomes, cascaded)
    if untold := [names[n] for n in np.flatnonzero(outcomes.is_untold.any(axis=0))]:
        found["notes"].append(
            f"{listed(untold)} can only come last in a cascade: stored runs cannot show what "
            "would follow a write that ended with no answer, or a stop from outside."
        )
    for kind, (members, play) in plays.items():
        found[kind] = {"members": members, **_figures(outcomes, play)}
        found[kind]["wins"] = None
        is_hybrid = len(members) > 1 and (kind == "router" or play.runs.sum(axis=1).max() > 1)
        if is_hybrid and not conversations:
            found[kind]["wins"] = _how_it_wins(
                outcomes, play, advice["contestant"], advice["margin"]
            )
    found |= {"tasks": len(everything), **_for_reference(outcomes)}
    found["recommended"] = None if advice["verdict"] == "unfinished" else _winner(found)
    return found, router


def _held_out(outcomes: Outcomes, play: Callable[[np.ndarray], _Played]) -> _Played:
    whole = _Played(np.zeros(outcomes.scores.shape, dtype=bool), np.zeros_like(outcomes.task_of))
    for fold in np.unique(outcomes.folds):
        part, rows = play(outcomes.folds != fold), outcomes.folds[outcomes.task_of] == fold
        whole.runs[rows], whole.last[rows] = part.runs[rows], part.last[rows]
    return whole


def _scores(outcomes: Outcomes, play: _Played) -> np.ndarray:
    return outcomes.task_scores(outcomes.scores[np.arange(len(play.last)), play.last])


def _spent(outcomes: Outcomes, play: _Played, table: np.ndarray) -> np.ndarray:
    return outcomes.task_means(np.where(play.runs, table, 0).sum(axis=1))


def _figures(outcomes: Outcomes, play: _Played) -> dict[str, Any]:
    scores = _scores(outcomes, play)
    means = {m: float(_spent(outcomes, play, table).mean()) for m, table in outcomes.spent.items()}
    return {
        "score": float(scores.mean()),
        "interval": list(statistics.interval(scores.tolist())),
        **{measure: None if np.isnan(mean) else mean for measure, mean in means.items()},
    }


def _for_reference(outcomes: Outcomes) -> dict[str, Any]:
    """On the same tasks: the best single contestant, and a choice made knowing every result."""
    scores = np.column_stack([outcomes.task_scores(column) for column in outcomes.scores.T])
    best = int(scores.mean(axis=0).round(12).argmax())
    alone = _Played(*cascades.played(outcomes, (best,)))
    return {
        "best_single": {"name": outcomes.names[best], **_figures(outcomes, alone)},
        "perfect_choice": float(scores.max(axis=1).mean()),
    }


def _how_it_wins(
    outcomes: Outcomes, play: _Played, choice: str | None, margin: float
) -> str | None:
    """Its rivals' failed runs count as right, so that it cannot win by an outage."""
    excused = np.where(outcomes.failed, 1.0, outcomes.scores)
    best = max((outcomes.task_scores(column) for column in excused.T), key=np.mean)
    pair = {"hybrid": _scores(outcomes, play).tolist(), "best": best.tolist()}
    gap = statistics.differences(pair, _CLAIMS // 2)["hybrid", "best"]  # it tests both sides
    if gap.clear:
        return "better" if gap.mean > 0 else None
    if choice is None or gap.low < -margin:
        return None
    usual = outcomes.task_means(outcomes.costs[:, outcomes.names.index(choice)])
    costs = _spent(outcomes, play, outcomes.costs)
    return "cheaper" if statistics.is_cheaper(costs.tolist(), usual.tolist(), _CLAIMS) else None


def _winner(found: Mapping[str, Any]) -> str | None:
    winners = [kind for kind in KINDS if found[kind].get("wins")]
    return max(
        winners,
        key=lambda k: (found[k]["wins"] == "better", found[k]["score"], -(found[k]["tokens"] or 0)),
        default=None,
    )


def ranking_score(score: float, advice: Mapping[str, Any]) -> str:
    return show(score) + (f" (pass^{k})" if (k := advice.get("pass_k")) else "")


def described(kind: str, members: list[str]) -> str:
    if kind == "cascade":
        return f"a cascade of {', then '.join(members)}"
    return f"a router over {listed(members)}"


def advice_for(hybrids: Mapping[str, Any], advice: Mapping[str, Any]) -> dict[str, Any]:
    """What changes in the recommendation. Its other keys stay those of the single contestants."""
    if not (kind := hybrids["recommended"]):
        return {"hybrid": None}
    own, best, measure = hybrids[kind], hybrids["best_single"], advice["cost_measure"]

    def record(each: Mapping[str, Any]) -> str:
        return (
            f"{ranking_score(each['score'], advice)} for {spent(each[measure] or 0, measure)} a run"
        )

    grounds = "That is clearly better than"
    if own["wins"] == "cheaper":
        grounds = f"That is clearly cheaper than {advice['contestant']}, and about as good as"
    name = described(kind, own["members"])
    headline, costs = f"Use {name}.", {n: each["cost"] for n, each in advice["standings"].items()}
    saved = keeping.saving(costs | {name: own[measure] or 0}, advice["current"], name)
    if saved is not None:
        headline = keeping.headline(name, advice["current"], saved, measure, is_firm=True)
    return {
        "hybrid": kind,
        "saving": saved,
        "headline": headline,
        "text": f"On {count(hybrids['tasks'], 'task')} it is estimated to score {record(own)}. "
        f"{grounds} the best single contestant, {best['name']}: {record(best)}. It was worked out "
        f"from the stored runs, and has not run itself. For one agent alone: {advice['headline']}",
    }
