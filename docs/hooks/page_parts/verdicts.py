"""What a summary does and does not show about one contestant on one family of tasks."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from archetypes.compare.common.wording import count, listed, show, spent


class Verdict(NamedTuple):
    """It `leads` or is `behind` only where the gap is statistically clear."""

    standing: Literal["leads", "too close to call", "behind", "no score", "not measured"]
    text: str


def verdict(summary: Mapping[str, Any], name: str, family: str | None) -> Verdict:
    advice = summary["recommendation"]["families"].get(family, {"standings": {}})
    scores = {n: s["score"] for n, s in advice["standings"].items() if s["score"] is not None}
    if family is None:
        text = "The suite's tasks are made for tools, so it shows this call's cost, not its worth."
        return Verdict("not measured", text)
    if name not in scores:
        return Verdict("not measured", f"The published run has no score for {name} on {family}.")
    tasks = count(advice["tasks"], f"{family} task")
    best = max(scores.values())
    if not best:
        return Verdict("no score", f"No contestant scored on the {tasks}.")
    top = tuple(other for other, score in scores.items() if score == best)
    clear = {(gap["ahead"], gap["behind"]) for gap in advice["differences"] if gap["clear"]}
    if name not in top:
        text = (
            f"On the {tasks}, {listed(top)} scored higher: "
            f"{show(best)}, against {show(scores[name])} for {name}. "
        )
        if clearly := [other for other in top if (other, name) in clear]:
            return Verdict("behind", f"{text}The gap is clear, so try {clearly[0]} first.")
        return Verdict("too close to call", f"{text}On this sample the gap could be chance.")
    if equals := [other for other in top if other != name]:
        text = f"On the {tasks}, {name} shares the top score, {show(best)}, with {listed(equals)}."
        cheapest, own = (advice["standings"][each]["cost"] for each in (top[0], name))
        if cheapest < own:
            a, b = (spent(cost, advice["cost_measure"]) for cost in (cheapest, own))
            text += f" The cheapest is {top[0]}: {a} a run, against {b}."
        return Verdict("too close to call", f"{text} This sample cannot separate their scores.")
    text = f"On the {tasks}, {name} has the top score, {show(best)}."
    close = [other for other in scores if other != name and (name, other) not in clear]
    if close:
        second = max(scores[other] for other in close)
        rivals = [other for other in close if scores[other] == second]
        over = rivals[0] if len(rivals) == 1 else f"{len(rivals)} others"
        text += f" On this sample its lead over {over}, at {show(second)}, could be chance."
        return Verdict("too close to call", text)
    return Verdict("leads", f"{text} It is clearly ahead of every other contestant.")
