"""The content of `summary.json`: each contestant's figures, and the recommendation."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from archetypes.compare.analysis import switching
from archetypes.compare.analysis.agreement import Agreements
from archetypes.compare.analysis.figures import Measured, by_judge, figures
from archetypes.compare.analysis.hybrids.estimates import advice_for, estimate
from archetypes.compare.analysis.hybrids.outcomes import Collected
from archetypes.compare.analysis.keeping import current_of
from archetypes.compare.analysis.race.table import Heats, Table
from archetypes.compare.analysis.race.verdict import Finish
from archetypes.compare.analysis.recommendation import recommend
from archetypes.compare.analysis.replays import Replays
from archetypes.compare.analysis.roles import RoleTotals
from archetypes.compare.common.results import Result, ResultStore, is_replayed
from archetypes.compare.common.wording import MEASURES, count, listed
from archetypes.models.further import provider_of
from archetypes.parts.routing.router import Router

FORMAT = 1


class Analysis(NamedTuple):
    summary: dict[str, Any]
    router: Router | None


def summarize(
    results: Iterable[Result], agents: Sequence[str], settings: Mapping[str, Any], planned: int
) -> dict[str, Any]:
    return analyze(results, agents, settings, planned).summary


def analyze_folder(store: ResultStore, record: Mapping[str, Any]) -> Analysis:
    agents, settings = list(record["graphs"]), record["settings"]
    return analyze(store.rows(), agents, settings, record["planned"], record.get("heats"))


def analyze(
    results: Iterable[Result],
    agents: Sequence[str],
    settings: Mapping[str, Any],
    planned: int,
    heats: Heats | None = None,
) -> Analysis:
    """Read the results once, keeping only their numbers and each question. A race has `heats`."""
    race = Table(heats, settings) if heats else None
    collected = Collected(settings.get("contestants", {}))
    runs: dict[str, list[Measured]] = {agent: [] for agent in agents}
    families: dict[str, dict[str, list[Measured]]] = {}
    roles = {agent: RoleTotals() for agent in agents}
    tasks, scored, models = set(), set(), set()
    judged = cut_off = 0
    replays, agreements = Replays(), Agreements(agents)
    untimed = False
    for result in results:
        if result["agent"] not in runs:
            continue
        run = Measured.of(result)
        if result["family"] not in families:
            families[result["family"]] = {agent: [] for agent in agents}
        runs[result["agent"]].append(run)
        families[result["family"]][result["agent"]].append(run)
        roles[result["agent"]].add(result)
        if race:
            race.add(result)
        elif "question" in result:  # a benchmark may keep only the figures
            collected.add(result, run)
        replays.add(result)
        agreements.add(result, run)
        tasks.add(run.task_id)
        if run.score is not None or result["expected"]:
            scored.add(run.task_id)
        if run.model_calls:
            models.add(result.get("model"))
            # Format 1 has the number only in its settings.
            untimed |= result.get("concurrency", settings.get("concurrency", 1)) > 1
            untimed |= is_replayed(result)
        cut_off += result.get("ending") == "max_turns"
        judged += by_judge(result) and run.score is not None

    # As many as every task has had, or pass^k would be of the first few tasks alone.
    times = Counter((agent, run.task_id) for agent, own in runs.items() for run in own)
    repeats = min(times.values(), default=1)
    by_agent = {
        agent: figures(own, scored, repeats)
        | {
            "families": {
                name: figures(each[agent], scored, repeats) for name, each in families.items()
            }
        }
        for agent, own in runs.items()
    }
    for agent, totals in roles.items():
        if means := totals.means():
            by_agent[agent]["roles"] = means
        if agreements:
            by_agent[agent] |= (agreeing := agreements.figures(agent, repeats))
            for own in by_agent[agent]["families"].values():  # a log has one
                own |= agreeing
    k = repeats if settings.get("rank_by") == "pass^k" else None
    done = sum(map(len, runs.values()))
    terms: dict[str, Any] = {"current": current_of(settings), "margin": settings.get("margin")}
    advise: Callable[..., dict[str, Any]] = partial(
        recommend, scored_tasks=scored, pass_k=k, is_finished=done >= planned, **terms
    )
    finish = race and Finish.of(race)
    overall = advise({}) | finish.recommendation(done >= planned) if finish else advise(runs)
    ranked = {} if race else families
    by_family = {name: advise(each, groups=len(families)) for name, each in ranked.items()}
    for name, standing in overall["standings"].items() if finish else ():
        by_agent[name]["interval"] = standing["interval"]
    caveats = _error_caveats(by_agent) + _baseline_caveats(by_agent, settings)
    if done < planned:
        caveats.insert(0, f"Unfinished: {done:,} of {count(planned, 'run')} have ended.")
    if agreements:
        overall |= (
            {} if race else switching.advice(agreements.runs, by_agent, overall, done >= planned)
        )
        by_family = {name: dict(overall) for name in ranked}
        caveats += agreements.caveats(settings.get("log"), overall)
        scored, models = set(), set()  # what follows is of other tasks
    elif not race and 0 < overall["tasks"] < len(tasks):
        caveats.append(
            f"The ranking uses the {overall['tasks']:,} of {count(len(tasks), 'task')} "
            "on which every contestant has a score."
        )
    if missed := sum(
        run.score is None and run.status != "error" and run.task_id in scored
        for own in runs.values()
        for run in own
    ):
        caveats.append(f"The scorer gave no score to {count(missed, 'run')}.")
    if cut_off:
        caveats.append(f"{count(cut_off, 'conversation')} reached --max-turns, and ended there.")
    if judged:
        caveats.append(f"A model as judge scored {count(judged, 'run')}, and it can be wrong.")
    if len(models) > 1 and overall["cost_measure"] != "cost":
        caveats.append(
            f"A price is unknown, so cost is in {MEASURES[overall['cost_measure']]}, "
            "although the contestants use different models."
        )
    hybrids, router = estimate(collected, scored, overall)
    hybrids |= {"notes": []} if agreements else {}
    overall |= advice_for(hybrids, overall)
    summary = {
        "format": FORMAT,
        "complete": done >= planned,
        "settings": dict(settings),
        "tasks": len(tasks),
        "timed_alone": not untimed,
        "agents": by_agent,
        "recommendation": overall | {"caveats": caveats, "families": by_family},
        "hybrids": hybrids,
    }
    if finish:
        summary["race"] = finish.course()
    if replays.totals:
        summary["recording"] = replays.totals
    return Analysis(summary, router)


def _error_caveats(by_agent: Mapping[str, Mapping[str, Any]]) -> list[str]:
    failing = {agent: each for agent, each in by_agent.items() if each["errors"]}
    lost = [agent for agent, each in failing.items() if each["errors"] == each["runs"]]
    some = [
        f"{agent} ({each['errors']:,} of {each['runs']:,})"
        for agent, each in failing.items()
        if agent not in lost
    ]
    caveats = []
    if lost:
        caveats.append(f"{listed(lost, 'is', 'are')} not ranked: every run ended in an error.")
    if some:
        caveats.append(f"Runs that ended in an error count as 0 in the ranking: {listed(some)}.")
    return caveats


def _baseline_caveats(
    by_agent: Mapping[str, Mapping[str, Any]], settings: Mapping[str, Any]
) -> list[str]:
    return [
        f"{agent} called no tool, because the embedded model makes no native tool calls. "
        "Its score says nothing about how it would do on a hosted model."
        for agent, setup in settings.get("contestants", {}).items()
        if setup.get("baseline") == "create_agent"
        and provider_of(setup.get("model") or "") == "local"
        and by_agent.get(agent, {}).get("tool_calls") == 0
    ]
