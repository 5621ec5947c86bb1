"""Give a finished run its score and its price. Both can be done again without the run."""

from collections.abc import Callable, Mapping
from typing import Any

from archetypes.compare.contestants.metering import Tally, total
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.fingerprints import digests
from archetypes.compare.redaction import redact, redact_run
from archetypes.compare.results import Result, Tokens
from archetypes.compare.running import prices
from archetypes.compare.scoring import needs_judge, scorer_for
from archetypes.compare.tasks import Outcome, Score, ScoringError, Spec, Task
from archetypes.loading import one_line


def graded(
    result: Result, task: Task, key: list[str], judge: ModelChoice | None, tally: Tally
) -> Result:
    """`tally` is given the judge's calls."""
    scorer = task.scorer
    if judge and needs_judge(task.scoring):
        scorer = scorer_for(
            task.scoring, judge=judge.load().model_copy(update={"callbacks": [tally]})
        )
    result = scored(result, task.scoring, scorer, key)
    result["expected"], result["family"] = list(task.expected), task.family
    result["judge_tokens"] = {}
    if judge and tally.model_calls:
        result["judge_tokens"] = {judge.name: total(list(tally.by_model.values()))}
    return result


def scored(
    result: Result, spec: Spec, scorer: Callable[[Outcome], Score], key: list[str] | None
) -> Result:
    """A scorer that fails leaves the run with no score, to be scored next time."""
    score = Score(None)
    if result["status"] != "error":
        outcome = Outcome(
            answer=result["answer"],
            status=result["status"],
            report=result["report"],
            steps=result["steps"],
            end_state=result["end_state"],
        )
        try:
            score = scorer(outcome)
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, ScoringError) else one_line(error)
            score, key = Score(None, f"not scored: {cause}"), None
    return {
        **result,
        "scorer": spec["scorer"],
        "score": score.value,
        "exact_match": score.exact_match,
        "f1": score.f1,
        "tools_match": score.tools_match,
        "explanation": score.explanation,
        "scored_with": key,
    }


def priced(result: Result, user_prices: prices.UserPrices) -> Result:
    """The judge is not the contestant's cost, so it is left out."""
    usage = result["usage"]
    is_known = usage is not None and usage["input_tokens"] is not None
    spent = result.get("tokens_by_model", {})
    return {**result, "cost": cost_of(spent, user_prices) if is_known else None}


def cost_of(spent: Mapping[str, Tokens], user_prices: prices.UserPrices) -> float | None:
    costs = [
        prices.cost(model, tokens["input_tokens"], tokens["output_tokens"], user_prices)
        for model, tokens in spent.items()
    ]
    return None if None in costs else sum(filter(None, costs), 0.0)


def hidden(result: Result, secrets: list[str]) -> Result:
    """The names that tie a result to its task and contestant stay whole."""
    return redact_run(result, secrets) | {"task_id": result["task_id"], "agent": result["agent"]}


def scoring_row(task: Task, secrets: list[str]) -> dict[str, Any]:
    """All that `rebuild` needs to score the task's runs."""
    row = {name: getattr(task, name) for name in ("question", "family", "expected", "scoring")}
    return {"id": task.id, "key": digests.of_data(task.scoring), **redact(row, secrets)}
