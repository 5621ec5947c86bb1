"""Give a finished run its score and its price. Both can be done again without the run."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from archetypes.compare.common.redaction import redact, redact_run
from archetypes.compare.common.results import (
    ModelCall,
    Result,
    RoleCost,
    all_calls,
    by_model,
    calls_of,
    chargeable,
    really_made,
    token_count,
    total,
)
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec, Task
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.fingerprints import digests
from archetypes.compare.running import prices
from archetypes.compare.scoring import needs_judge, scorer_for
from archetypes.compare.scoring.agreement import compared
from archetypes.compare.scoring.state import audit
from archetypes.loading import one_line
from archetypes.secrets import HIDDEN


def graded(
    result: Result, task: Task, key: list[str], judge: ModelChoice | None, tally: Tally
) -> Result:
    """`tally` is given the judge's calls."""
    scorer = task.scorer
    if judge and needs_judge(task.scoring):
        model = judge.load().model_copy(update={"callbacks": [tally]})
        # Its history is too long to keep in each spec.
        scorer = scorer_for({**task.scoring, "task": task}, judge=model)
    result = scored(result, task.scoring, scorer, key)
    result["expected"], result["family"] = list(task.expected), task.family
    result["judge_calls"] = [judge.named(call) for call in tally.calls] if judge else []
    result["judge_tokens"] = by_model(result["judge_calls"])
    return result


def scored(
    result: Result, spec: Spec, scorer: Callable[[Outcome], Score], key: list[str] | None
) -> Result:
    """A scorer that fails leaves the run with no score, to be scored next time."""
    score = Score(None)
    outcome = Outcome(
        answer=result["answer"],
        status=result["status"],
        report=result["report"],
        steps=result["steps"],
        end_state=result["end_state"],
        changes=result.get("changes"),
        dialogue=result.get("dialogue", ()),
        sets=result.get("sets", ()),
    )
    if result["status"] != "error":
        try:
            score = scorer(outcome)
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, ScoringError) else one_line(error)
            score, key = Score(None, f"not scored: {cause}"), None
    if "logged" in spec:
        found = compared(spec, outcome)
        result = {
            **result,
            "agreement": {**found, "judged": score.judged} if score.judged else found,
        }
    return {
        **_audited(result, spec, outcome),
        "scorer": spec["scorer"],
        "score": score.value,
        "exact_match": score.exact_match,
        "f1": score.f1,
        "tools_match": score.tools_match,
        "explanation": score.explanation,
        "scored_with": key,
    }


def _audited(result: Result, spec: Spec, outcome: Outcome) -> Result:
    """Also a run that ended in an error, since what it had written stays written."""
    result = result.copy()
    for key in ("differences", "unwanted_steps", "unwanted_writes"):
        result.pop(key, None)  # type: ignore[misc]
    if found := audit(spec, outcome):
        result["differences"], result["unwanted_steps"] = found
        result["unwanted_writes"] = len(found.unwanted_steps)
    return result


def priced(result: Result, user_prices: prices.UserPrices) -> Result:
    """The judge and a simulated user are not the contestant's cost."""
    usage = result["usage"]
    is_known = usage is not None and usage["input_tokens"] is not None
    calls = calls_of(result)
    result = {**result, "cost": prices.cost(calls, user_prices) if is_known else None}
    if result["format"] >= 3:  # an earlier line stays as it was stored
        result["bill"] = prices.cost(chargeable(all_calls(result)), user_prices)
    if "user_calls" in result:
        result["user_cost"] = prices.cost(result["user_calls"], user_prices)
    if any("role" in call for call in calls):
        result["by_role"] = _by_role(calls, user_prices)
    if any("replayed" in call for call in all_calls(result)):
        sides = {"charged": all_calls(result), "spent": really_made(all_calls(result))}
        result["recording"] = {
            side: {
                "model_calls": len(own),
                "tokens": token_count(total(own)),
                "cost": prices.cost(own, user_prices),
            }
            for side, own in sides.items()
        }
    return result


def _by_role(calls: list[ModelCall], user_prices: prices.UserPrices) -> dict[str, RoleCost]:
    """A call that no role made, such as middleware's, is under `other`."""
    groups: dict[str, list[ModelCall]] = {}
    for call in calls:
        groups.setdefault(call.get("role", "other"), []).append(call)
    return {
        role: RoleCost(
            model_calls=len(own),
            models=list(by_model(own)),
            cost=prices.cost(own, user_prices),
            **total(own),
        )
        for role, own in groups.items()
    }


def has_lost_text(result: Result) -> bool:
    """Whether a secret was hidden in what a scorer reads, so that a new score could be wrong."""
    replies = [turn["answer"] for turn in result.get("dialogue", ())]
    return HIDDEN in json.dumps([result["answer"], replies, result["report"], result["end_state"]])


def hidden(result: Result, secrets: list[str]) -> Result:
    """The names that tie a result to its task and contestant stay whole."""
    return redact_run(result, secrets) | {"task_id": result["task_id"], "agent": result["agent"]}


def scoring_rows(tasks: Iterable[Task], secrets: list[str]) -> Iterator[dict[str, Any]]:
    """A logged conversation is kept with the first of its turns."""
    kept = set()
    for task in tasks:
        row = scoring_row(task, secrets)
        if (turn := task.logged) and turn.conversation not in kept:
            kept.add(turn.conversation)
            row["log"] = redact({"messages": turn.messages, "tools": turn.tools}, secrets)
        yield row


def scoring_row(task: Task, secrets: list[str]) -> dict[str, Any]:
    """All that `rebuild` needs to score the task's runs."""
    row = {name: getattr(task, name) for name in ("question", "family", "expected", "scoring")}
    return {"id": task.id, "key": digests.of_data(task.scoring), **redact(row, secrets)}
