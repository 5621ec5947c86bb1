"""Check the scorer: replay τ-bench's recorded conversations, and compare with their rewards.

    python -m benchmarks.tau_bench_replay tau-bench

Both sides say what the recording has, through `compare` and `react`, and the tools really run. No
model is called, and the figures are GPT-4o's, not this project's.
"""

import argparse
import json
from collections import defaultdict, deque
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from archetypes.compare import compare
from archetypes.compare.analysis.statistics import pass_k
from archetypes.compare.running.simulated_user import DONE
from archetypes.errors import InputError
from archetypes.files.data_files import read_json
from archetypes.models import ScriptedModel
from benchmarks.command_line import run_plainly
from benchmarks.tau_bench import add_checkout, tasks_of, world_of


class Player:
    """Plays the recordings in the order that `compare` makes its runs, one at a time."""

    def __init__(self, recordings: list[dict[str, Any]]) -> None:
        self._waiting = deque(sorted(recordings, key=lambda r: (r["trial"], r["task_id"])))
        self._lines: dict[str, deque[dict[str, Any]]] = {}

    def user(self, messages: list[BaseMessage]) -> str:
        if not any(message.type == "ai" for message in messages):
            self._lines = defaultdict(deque)
            for line in self._waiting.popleft()["traj"]:
                self._lines[line["role"]].append(line)
        return self._lines["user"].popleft()["content"] if self._lines["user"] else DONE

    def agent(self, messages: list[BaseMessage]) -> AIMessage:
        if not self._lines["assistant"]:
            return AIMessage("(The benchmark cut this conversation off, at its limit on steps.)")
        line = self._lines["assistant"].popleft()
        calls = [
            {"id": call["id"], "name": made["name"], "args": json.loads(made["arguments"])}
            for call in line.get("tool_calls") or ()
            if (made := call["function"])
        ]
        return AIMessage(line["content"] or "", tool_calls=calls)


def replay(checkout: Path, domain: str, limit: int | None = None) -> list[dict[str, Any]]:
    """Each run's `task`, `trial`, `score`, `reward`, and whether the benchmark `cut_off`."""
    tasks = tasks_of(checkout, domain)[:limit]
    every = read_json(checkout / f"historical_trajectories/gpt-4o-{domain}.json")
    recorded = {(r["task_id"], r["trial"]): r for r in every if r["task_id"] < len(tasks)}
    trials = 1 + max(trial for _, trial in recorded)
    if len(recorded) != len(tasks) * trials:
        raise InputError("the recordings do not have the same trials of every task")
    player, most = Player(list(recorded.values())), sum(len(r["traj"]) for r in every)
    with TemporaryDirectory() as folder:
        comparison = compare(
            tasks,
            world=world_of(checkout, domain),
            agents="react",
            model=ScriptedModel(replies=[player.agent] * most),
            user_model=ScriptedModel(replies=[player.user] * most),
            repeats=trials,
            out=folder,
            progress=False,
        )
        runs = []
        for result in comparison.results():
            recording = recorded[int(result["task_id"]), result["repeat"]]
            runs.append(
                {
                    "task": recording["task_id"],
                    "trial": recording["trial"],
                    "score": result["score"] or 0,
                    "reward": recording["reward"],
                    "explanation": result["explanation"] or result["reason"],
                    "cut_off": not recording["info"].get("reward_info"),
                }
            )
    return runs


def pass_row(name: str, runs: list[dict[str, Any]], measure: Any) -> str:
    by_task = defaultdict(list)
    for run in runs:
        by_task[run["task"]].append(measure(run))
    return f"| {name} | {' | '.join(f'{p:.3f}' for p in pass_k(by_task.values()).values())} |"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_checkout(parser)
    args = parser.parse_args(argv)
    runs = replay(args.checkout, args.domain, args.limit)
    differing = [run for run in runs if run["score"] != run["reward"]]
    print(f"The score equals the published reward in {len(runs) - len(differing)} of {len(runs)}.")
    for run in differing:
        cause = " The benchmark cut it off, and gave it 0 unscored." if run["cut_off"] else ""
        print("Task {task}, trial {trial}: {score:g} here, as {explanation}.".format(**run) + cause)
    trials = range(1, 2 + max(run["trial"] for run in runs))
    print(f"\n| | {' | '.join(f'pass^{k}' for k in trials)} |\n|---|{'---|' * len(trials)}")
    print(pass_row("The published rewards", runs, lambda run: run["reward"]))
    print(pass_row("This scorer", runs, lambda run: run["score"]))
    print(pass_row("With 0 if cut off", runs, lambda run: 0 if run["cut_off"] else run["score"]))


if __name__ == "__main__":
    run_plainly("tau_bench_replay", main)
