"""Check a comparison of logs, with τ-bench's recordings of GPT-4o as the log.

    python -m benchmarks.logs agreement ../shared/data/tau-airline
    python -m benchmarks.logs memory ../shared/data/tau-airline
    python -m benchmarks.logs embedded ../shared/data/tau-airline --limit 4

`agreement` sets what `compare` measures beside what the recordings imply, for ReAct on a model that
repeats them and on one with known changes. `memory` samples logs of 1,000 and 100,000 turns.
Only `embedded` calls a model: ReAct on the embedded one, for a few turns.
"""

import argparse
import json
import resource
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages

from archetypes.compare import compare
from archetypes.compare.report.terminal import print_table
from archetypes.files.data_files import read_json
from archetypes.models import ScriptedModel
from benchmarks.command_line import count, run_plainly

READS = [
    *("get_user_details", "get_reservation_details", "list_all_airports"),
    *("search_direct_flight", "search_onestop_flight", "calculate", "think"),
]
Recording = list[dict[str, Any]]


def row_of(number: int, recording: Recording) -> dict[str, Any]:
    """Two trials may begin alike, so the prompt ends with a number for the scripted models."""
    prompt, *rest = recording
    return {
        "id": number,
        "messages": [prompt | {"content": f"{prompt['content']}\n{number}"}, *rest],
    }


def turns_of(recording: Recording) -> Iterator[tuple[str, list[str]]]:
    """What the user said, and the tools that were then called."""
    starts = [place for place, line in enumerate(recording) if line["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], len(recording)], strict=True):
        calls = [call for line in recording[start:end] for call in line.get("tool_calls") or ()]
        if end > start + 1:
            yield recording[start]["content"], [call["function"]["name"] for call in calls]


def repeating(recordings: list[Recording], messages: list[BaseMessage]) -> Any:
    number = next(int(line) for line in messages[0].text.splitlines() if line.isdigit())
    replies = [line for line in recordings[number] if line["role"] == "assistant"]
    place = sum(message.type == "ai" for message in messages)
    return convert_to_messages(replies[place : place + 1] or [("ai", "Goodbye.")])[0]


def changed(recordings: list[Recording], messages: list[BaseMessage]) -> Any:
    """It never cancels, gets lost where it should change the bags, and pays for thanks."""
    said = next(message.text for message in reversed(messages) if message.type == "human")
    reply, last = repeating(recordings, messages), messages[-1]
    tools = [call["name"] for call in reply.tool_calls]

    def calling(name: str, **arguments: Any) -> AIMessage:
        return AIMessage("", tool_calls=[{"id": "changed", "name": name, "args": arguments}])

    if getattr(last, "tool_call_id", "") == "changed" or "cancel_reservation" in tools:
        return "That is all."
    if said.startswith("Thank"):
        return calling("send_certificate", user_id="nobody", amount=1)
    if "update_reservation_baggages" in tools:
        return calling("get_user_details", user_id="nobody")
    return reply


def implied(recordings: list[Recording]) -> dict[str, Any]:
    """For `changed`, from the recordings alone."""
    outcomes: dict[str, list[str]] = {"writes": [], "no_writes": []}
    for said, tools in (turn for recording in recordings for turn in turns_of(recording)):
        slips = [t for t in tools if t in ("cancel_reservation", "update_reservation_baggages")]
        outcome = "same" if not slips else "lost" if "baggages" in slips[0] else "other"
        if said.startswith("Thank"):
            outcome = "other"
        outcomes["writes" if set(tools) - set(READS) else "no_writes"].append(outcome)
    shares = {k: own.count("same") / (len(own) - own.count("lost")) for k, own in outcomes.items()}
    return shares | {"off_log": outcomes["writes"].count("lost")}


def agreement(data: Path, limit: int | None = None) -> dict[str, Any]:
    """By contestant, the measured figures and the implied ones. `limit` is of conversations."""
    recordings = [each["traj"] for each in read_json(data / "gpt-4o-airline.json")][:limit]
    agents = {
        play.__name__: {
            "archetype": "react",
            "model": _Player(replies=[partial(play, recordings)]),
        }
        for play in (repeating, changed)
    }
    with TemporaryDirectory() as out:
        summary = compare(
            [row_of(*each) for each in enumerate(recordings)],
            tools=str(data / "tools.json"),
            read_only=READS,
            agents=agents,
            out=out,
            progress=False,
        ).summary
    whole = {"writes": 1, "no_writes": 1, "off_log": 0}
    due = {"logged": whole, "repeating": whole, "changed": implied(recordings)}
    return {"log": summary["settings"]["log"]} | {
        name: {"measured": {key: own["agreement"][key] for key in whole}, "implied": due[name]}
        for name, own in summary["agents"].items()
    }


class _Player(ScriptedModel):
    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> Any:
        self.requests.clear()  # so its one function answers every request
        return super()._generate(messages)


def memory(data: Path, turns: int) -> dict[str, Any]:
    """The process's peak so far, after a log that repeats the recordings under new numbers."""
    recordings = [each["traj"] for each in read_json(data / "gpt-4o-airline.json")]
    with TemporaryDirectory() as folder:
        with (log := Path(folder, "log.jsonl")).open("w") as file:
            left = turns
            for number, recording in enumerate(cycle(recordings)):
                file.write(json.dumps({"id": number, "messages": recording}) + "\n")
                if (left := left - len(list(turns_of(recording)))) <= 0:
                    break
        started, given = time.process_time(), {"tools": str(data / "tools.json"), "limit": 20}
        found = compare(
            log, agents="logged", read_only=READS, out=f"{folder}/out", progress=False, **given
        )
        return {
            "turns": found.summary["settings"]["log"]["turns"],
            "file_mb": round(log.stat().st_size / 1e6),
            "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3),
            "cpu_seconds": round(time.process_time() - started, 1),
        }


def embedded(data: Path, limit: int | None, base_url: str | None) -> None:
    """Of the 20 shortest conversations, since it reads slowly. `limit` is of turns."""
    recordings = [each["traj"] for each in read_json(data / "gpt-4o-airline.json")]
    rows = [{"id": number, "messages": each} for number, each in enumerate(recordings)]
    rows = sorted(rows, key=lambda row: len(json.dumps(row)))[:20]
    given = {"tools": str(data / "tools.json"), "read_only": READS, "limits": {"seconds": 3600}}
    print_table(compare(rows, agents="react", limit=limit, base_url=base_url, **given).summary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=["agreement", "memory", "embedded"])
    parser.add_argument("data", type=Path, help="holds gpt-4o-airline.json and tools.json")
    parser.add_argument("--limit", type=count, help="conversations for `agreement`, or turns")
    parser.add_argument("--base-url", help="your own server of the embedded model")
    args = parser.parse_args()
    if args.check == "agreement":
        print(json.dumps(agreement(args.data, args.limit), indent=1))
    if args.check == "embedded":
        embedded(args.data, args.limit, args.base_url)
    for turns in (1000, 100_000) if args.check == "memory" else ():
        print(json.dumps(memory(args.data, turns)))


if __name__ == "__main__":
    run_plainly("logs", main)
