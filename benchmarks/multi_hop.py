"""The reasoning archetypes beside searching once, by F1 on three sets of multi-hop questions.

    python -m benchmarks.multi_hop FOLDER --out DIR --summary FILE [--limit N] [--concurrency N]

FOLDER holds the files named in SETS. This is one `compare` in which each set is a family. DIR gets
its runs, which quote the sets' text. FILE gets only figures, with each set's own F1 as the score,
for the contestants and for the hybrids that can be estimated from their runs.

`--figures FILE` keeps each run's figures, without text. Contestants that `--agents` leaves out are
summarized from it, so that a change to one archetype costs only that archetype's runs. With
`--missing`, runs that it already holds are not made again, so a long job can be done in parts.
A run that ends in an error is not kept, and no summary is written until it has been made again.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from archetypes.cli import options
from archetypes.compare import compare
from archetypes.compare.analysis.hybrids.estimates import KINDS, described
from archetypes.compare.analysis.summary import summarize
from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.results import FORMAT
from archetypes.compare.contestants.model_choice import ModelChoice
from archetypes.compare.task_files.cells import Row, text
from archetypes.errors import InputError, ModelError
from benchmarks.command_line import count, file_to_write, run_plainly

SETS = {
    "HotpotQA": "hotpotqa/hotpot_dev_distractor_v1.json",
    "2WikiMultihopQA": "2wikimultihopqa/dev.json",
    "MuSiQue": "musique/musique_ans_v1.0_dev.jsonl",
}
AGENTS = "react,planner_executor,self_ask,retrieve_once"
LIMITS = {"seconds": 3600}  # with --concurrency, runs wait for one another at the server
LABELS = ("agent", "task_id", "family", "model", "status")
WITHOUT_TEXT = (*LABELS, "exact_match", "f1", "usage", "cost", "seconds")

Run = dict[str, Any]


def rows_of(file: Path, family: str) -> list[Row]:
    data = file.read_bytes()
    try:
        lines = filter(bytes.strip, data.splitlines())
        parsed = map(json.loads, lines) if file.suffix == ".jsonl" else json.loads(data)
        rows = [row | {"family": family} for row in parsed]
    except (ValueError, TypeError):
        raise InputError(f"{file} is not {family}'s rows as JSON objects; is it whole?") from None
    if not rows:
        raise InputError(f"{file} has no rows")
    return rows


def first_rows(folder: Path, limit: int, skip: int = 0) -> list[Row]:
    """The sets take turns, so that a run that is cut short has as much of each."""
    sets = [rows_of(folder / name, family)[skip : skip + limit] for family, name in SETS.items()]
    return [row for row in chain.from_iterable(zip_longest(*sets)) if row]


def batches(
    rows: list[Row], agents: list[str], held: list[Run]
) -> Iterator[tuple[list[Row], list[str]]]:
    """The runs that `held` lacks. Contestants that lack the same rows go together."""
    done = {(run["agent"], run["task_id"]) for run in held}
    lacking: dict[tuple[int, ...], list[str]] = {}
    for name in agents:
        numbers = tuple(n for n, row in enumerate(rows) if (name, text(row, "id")) not in done)
        lacking.setdefault(numbers, []).append(name)
    return (([rows[n] for n in numbers], names) for numbers, names in lacking.items() if numbers)


def read_figures(file: Path) -> list[Run]:
    try:
        lines = file.read_bytes().splitlines() if file.exists() else []
        return [{key: run[key] for key in WITHOUT_TEXT} for run in map(json.loads, lines)]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file} is not a file that --figures wrote") from None


def write_figures(file: Path, runs: list[Run]) -> None:
    with replacing(file) as lines:
        lines.writelines(f"{json.dumps(run)}\n".encode() for run in runs)


def check_one_model(runs: list[Run], args: argparse.Namespace) -> None:
    name = ModelChoice(args.model, args.base_url).name
    if others := sorted({run["model"] for run in runs} - {name, None}):
        raise InputError(
            f"{args.figures} holds runs of the model {others[0]}, not {name}; give another file"
        )


def measure(rows: list[Row], args: argparse.Namespace) -> list[Run]:
    """The kept runs, brought up to date."""
    runs = read_figures(args.figures) if args.figures else []
    check_one_model(runs, args)
    if args.missing and not runs:
        print(f"{args.figures} holds no runs yet, so all will be made.")
    settings = {name: getattr(args, name) for name in ("model", "base_url", "concurrency", "out")}
    for tasks, agents in batches(rows, args.agents, runs if args.missing else []):
        results = list(compare(tasks, agents=agents, limits=LIMITS, **settings).results())
        sound = [dict(result) for result in results if result["status"] != "error"]
        runs = latest(runs + [{key: run[key] for key in WITHOUT_TEXT} for run in sound])
        if args.figures:
            write_figures(args.figures, runs)
        if causes := [result["reason"] for result in results if result["status"] == "error"]:
            raise ModelError(
                f"{len(causes)} of {len(results)} runs ended in an error, and the same command "
                f"makes them again. The first was {causes[0]}"
            )
    return runs


def latest(runs: list[Run]) -> list[Run]:
    """The last run of each contestant on each task, in a fixed order."""
    by_key = {(run["agent"], run["task_id"]): run for run in runs}
    return [by_key[key] for key in sorted(by_key)]


def unfinished(runs: list[Run], tasks: int) -> dict[str, int]:
    """The contestants that lack a row, each with the number that it has."""
    counts = Counter(run["agent"] for run in runs)
    return {agent: done for agent, done in counts.items() if done < tasks}


def by_f1(runs: list[Run], questions: dict[str, str]) -> dict[str, Any]:
    """`compare` ranks these sets by exact match, which gives "in 1993" for "1993" nothing."""
    present = dict.fromkeys(run["agent"] for run in runs)
    agents = [name for name in dict.fromkeys(AGENTS.split(",")) | present if name in present]
    by_set = sorted(runs, key=lambda run: list(SETS).index(run["family"]))
    # A hybrid's estimate reads the steps only for writes, and the one tool here is a search.
    same = {"format": FORMAT, "expected": True, "steps": []}
    results: Any = (
        run | same | {"score": run["f1"], "question": questions[run["task_id"]]} for run in by_set
    )
    return summarize(results, agents, {}, planned=len(questions) * len(agents))


def table(summary: dict[str, Any]) -> Iterator[str]:
    yield "| Contestant | Runs | F1 | Stopped |\n|---|---|---|---|"
    for agent, own in summary["agents"].items():
        f1 = own["score_with_errors"] or 0
        yield f"| {agent} | {own['runs']} | {f1:.2f} | {own['stopped']} |"
    for kind in KINDS:
        if (own := summary["hybrids"][kind])["score"] is not None:
            yield f"| {described(kind, own['members'])} | estimated | {own['score']:.2f} | |"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="goes on from what it holds")
    parser.add_argument("--summary", type=file_to_write, required=True, help="a JSON file to write")
    parser.add_argument("--figures", type=file_to_write, help="JSON Lines to bring up to date")
    parser.add_argument("--missing", action="store_true", help="skip runs that --figures holds")
    parser.add_argument("--agents", type=options.comma_list, default=AGENTS, metavar="A,B")
    parser.add_argument("--limit", type=count, default=20, metavar="N", help="rows of each set")
    parser.add_argument("--skip", type=count, default=0, metavar="N", help="first rows of each set")
    parser.add_argument("--concurrency", type=count, default=1, metavar="N", help="runs at a time")
    options.add_model_flags(parser)
    args = parser.parse_args(argv)
    if args.missing and not args.figures:
        parser.error("--missing needs --figures")
    if not args.agents:
        parser.error("--agents names no contestant")

    rows = first_rows(args.folder, args.limit, args.skip)
    asked = {text(row, "id"): text(row, "question") for row in rows}
    runs = [run for run in measure(rows, args) if run["task_id"] in asked]
    left_out = unfinished(runs, len(rows))  # a score on other rows cannot be set beside the rest
    summary = by_f1([run for run in runs if run["agent"] not in left_out], asked)
    args.summary.write_text(json.dumps(summary, indent=1) + "\n", "utf-8")

    for agent, done in left_out.items():
        print(f"{agent} is left out: it has {done} of the {len(rows)} rows.")
    print(*table(summary), sep="\n")


if __name__ == "__main__":
    run_plainly("multi_hop", main)
