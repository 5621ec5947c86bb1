"""The archetypes' own cost, each figure beside a peer that is measured in the same run.

    python -m benchmarks.speed [overhead parallel reflex start_up prefix_cache]

Only `prefix_cache` uses --model. The other parts script theirs, and so measure the code around a
model. Times are medians; take them on an idle machine.
"""

import argparse
import operator
import os
import platform
import secrets
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from archetypes import Limits, deep_research, planner_executor, react, reflex
from archetypes.cli import options
from archetypes.compare.suite import suite_tasks
from archetypes.errors import InputError
from archetypes.models import ScriptedModel
from benchmarks.command_line import run_plainly
from tests.support.agents import FACT, QUESTION, action, brain, make_tool
from tests.support.server import Server

SHORT, LONG, ROOMY = 20, 200, 1000  # steps in a run, and a limit that neither reaches
LATENCY = 0.2  # seconds, of a slow tool and of the model server
TOKENS = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
CACHE_TASKS, CACHE_CALLS = 3, 6  # tasks, and model calls in each: about two minutes on a CPU
BARE, LIMITED = "bare `create_agent`", "`create_agent` with its two limit middleware"

MS, TIMES, COUNT = "{:,.2f} ms", "{:.2f} times", "{:,} tokens"
RELATIONS = {"under": operator.lt, "at most": operator.le, "at least": operator.ge}
HEADER = "| What | Measured | Beside | Measured | Ratio | Target | Met |\n" + "|---" * 7 + "|"


class Target(NamedTuple):
    """A bound on the ratio, or with `in_ms` on our own time."""

    relation: str
    bound: float
    in_ms: bool = False


class Row(NamedTuple):
    what: str
    ours: float
    peer: str
    theirs: float
    target: Target | None = None
    unit: str = MS

    def __str__(self) -> str:
        ratio, wanted, met = self.ours / self.theirs, "none", ""
        if self.target:
            relation, bound, in_ms = self.target
            wanted = f"{relation} {bound} ms" if in_ms else f"{relation} {bound}"
            met = "yes" if RELATIONS[relation](self.ours if in_ms else ratio, bound) else "**no**"
        ours, theirs = self.unit.format(self.ours), self.unit.format(self.theirs)
        return f"| {self.what} | {ours} | {self.peer} | {theirs} | {ratio:.3f} | {wanted} | {met} |"


def median_ms(clock: Callable[[], float], rounds: int, *works: Callable[[], Any]) -> list[float]:
    """The works take turns, so that a change in the machine's load falls on all alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for own, work in zip(times, works, strict=True):
            started = clock()
            work()
            own.append(1000 * (clock() - started))
    return [statistics.median(own[1:]) for own in times]  # the first round warms up


def looping(make: Callable[..., Any], steps: int, **settings: Any) -> Callable[[], None]:
    """A run of so many steps, each a model call and a tool call that both answer at once."""
    calls = [{"id": f"c{n}", "name": "lookup", "args": {"topic": str(n)}} for n in range(steps)]
    replies = [AIMessage("", tool_calls=[call], usage_metadata=TOKENS) for call in calls]
    model = ScriptedModel(replies=[*replies, AIMessage("Done.", usage_metadata=TOKENS)])
    lookup, runs = make_tool()
    agent = make(model, [lookup], **settings)

    def run() -> None:
        model.requests.clear()
        runs.clear()
        assert agent.invoke(QUESTION)["messages"][-1].text == "Done."
        assert len(runs) == steps

    return run


def overhead() -> Iterator[Row]:
    limits = [ModelCallLimitMiddleware(run_limit=ROOMY), ToolCallLimitMiddleware(run_limit=ROOMY)]
    agents: dict[str, tuple[Callable[..., Any], dict[str, Any]]] = {
        "react": (react.build, {"limits": Limits(model_calls=ROOMY, tool_calls=ROOMY)}),
        LIMITED: (create_agent, {"middleware": limits}),
        BARE: (create_agent, {}),
    }
    runs = {
        (name, steps): looping(make, steps, **settings)
        for steps in (SHORT, LONG)
        for name, (make, settings) in agents.items()
    }
    totals = median_ms(time.process_time, 15, *runs.values())
    step = {(name, steps): ms / steps for (name, steps), ms in zip(runs, totals, strict=True)}
    for steps in (SHORT, LONG):
        for peer in (LIMITED, BARE):
            target = Target("under", 1) if (peer, steps) == (LIMITED, SHORT) else None
            what = f"react, CPU a step in a run of {steps}"
            yield Row(what, step["react", steps], peer, step[peer, steps], target)
    growth = {name: step[name, LONG] / step[name, SHORT] for name in agents}
    for peer in (LIMITED, BARE):
        what = f"react, growth: a step of {LONG} over a step of {SHORT}"
        yield Row(what, growth["react"], peer, growth[peer], Target("at most", 1), TIMES)


def parallel_tools() -> Row:
    slow, _ = make_tool(does=lambda topic: time.sleep(LATENCY) or FACT)
    plan = {"steps": [action("lookup", topic=str(number)) for number in range(8)]}
    model = ScriptedModel(replies=[plan, {"answer": "Done."}])
    agent = planner_executor.build(model, [slow])

    def run() -> None:
        model.requests.clear()
        out = agent.invoke(QUESTION)
        assert out["status"] == "answered"
        assert (out["usage"]["model_calls"], out["usage"]["tool_calls"]) == (2, 8)

    [ms] = median_ms(time.perf_counter, 15, run)
    what = f"planner_executor, 8 reads of {1000 * LATENCY:.0f} ms in 2 model calls"
    return Row(what, ms, "the critical path", 1000 * LATENCY, Target("at most", 1.25))


def parallel_research() -> Row:
    subtopics = [{"title": name, "queries": [action("lookup", topic=name)]} for name in "ABCD"]
    roles: list[str] = []

    def think(request: dict[str, Any]) -> Any:
        time.sleep(LATENCY)
        kind = request["response_format"]["json_schema"]["name"]
        roles.append("Gaps" if kind == "Plan" and roles else kind)
        plans = {"Plan": {"subtopics": subtopics}, "Gaps": {"subtopics": []}}
        return plans.get(roles[-1]) or brain()(request)

    with closing(Server()) as server:
        server.brain = think
        lookup, _ = make_tool(does=lambda topic: f"{FACT} See page {topic}.")
        agent = deep_research.build(server.model(), [lookup])

        def run() -> None:
            roles.clear()
            assert agent.invoke(QUESTION)["status"] == "answered"
            assert max(map(roles.count, roles)) == len(subtopics)

        [ms] = median_ms(time.perf_counter, 5, run)
    in_turn = len(set(roles))  # each role waits for the one before, and its own calls overlap
    what = f"deep_research, 4 subtopics: {len(roles)} model calls of {1000 * LATENCY:.0f} ms"
    peer = f"the critical path of {in_turn} calls"
    return Row(what, ms, peer, 1000 * LATENCY * in_turn, Target("at most", 1.25))


def reflex_rules() -> Row:
    rules = [reflex.Rule(rf"order {n} of (?P<topic>\w+)", "lookup") for n in range(100)]
    agent = reflex.build(None, [make_tool()[0]], rules=rules)

    def run() -> None:
        out = agent.invoke({"messages": ["Find order 99 of Zorn"]})
        assert (out["messages"][-1].text, out["usage"]["model_calls"]) == (FACT, 0)

    ours, peer = median_ms(time.perf_counter, 200, run, looping(create_agent, 1))
    what = "reflex, the last of 100 rules and its tool, no model call"
    return Row(what, ours, f"{BARE}, one step", peer, Target("under", 5, in_ms=True))


def start_up() -> Iterator[Row]:
    def python(*arguments: str) -> Callable[[], Any]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    commands = ("--help", "list")
    *ours, peer = median_ms(
        time.perf_counter,
        3,
        *(python("-m", "archetypes", command) for command in commands),
        python("-c", "from langchain.agents import create_agent"),
    )
    for command, ms in zip(commands, ours, strict=True):
        what = f"`archetypes {command}`"
        yield Row(what, ms, "importing `create_agent`", peer, Target("under", 0.25))


class Usages(BaseCallbackHandler):
    def __init__(self) -> None:
        self.of_calls: list[dict[str, Any]] = []

    def on_llm_end(self, response: Any, **kwargs: Any) -> None:
        self.of_calls.append(response.generations[0][0].message.usage_metadata or {})


def prefix_cache(model: BaseChatModel) -> Row:
    # A server that has run these tasks before would have their whole prompts in its cache.
    unseen = f"[run {secrets.token_hex(3)}]"
    later: list[dict[str, Any]] = []
    for task in suite_tasks(seed=0)[:CACHE_TASKS]:
        with task.open_world() as world:
            system, limits = f"{unseen}\n{task.system_prompt}", Limits(model_calls=CACHE_CALLS)
            agent = react.build(model, world.tools, system_prompt=system, limits=limits)
            usages = Usages()
            agent.invoke({"messages": [("user", task.question)]}, {"callbacks": [usages]})
        later += usages.of_calls[1:]
    if not later:
        raise InputError("this model called no tool, so no run had a second prompt to measure")
    cached = [usage.get("input_token_details", {}).get("cache_read") for usage in later]
    if None in cached:
        raise InputError("this model's server does not report how many tokens came from its cache")
    what = f"react on {CACHE_TASKS} suite tasks, prompt tokens from the cache"
    peer = f"all prompt tokens of the {len(later)} calls after a task's first"
    total = sum(usage["input_tokens"] for usage in later)
    return Row(what, sum(cached), peer, total, Target("at least", 0.8), COUNT)


def main(argv: list[str] | None = None) -> None:
    parts = {
        "overhead": overhead,
        "parallel": lambda: [parallel_tools(), parallel_research()],
        "reflex": lambda: [reflex_rules()],
        "start_up": start_up,
        "prefix_cache": lambda: [prefix_cache(options.model_from(args))],
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(parts)}")
    options.add_model_flags(parser)
    args = parser.parse_args(argv)
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)!r}; the parts are {', '.join(parts)}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print(HEADER)
    for part in args.parts or parts:
        for row in parts[part]():
            print(row, flush=True)


if __name__ == "__main__":
    run_plainly("speed", main)
