"""Each archetype on a real job, beside ReAct: python -m benchmarks.jobs [JOB …]

It replays the model-written replies in `recordings/`, so it needs no model. To record other data or
another model, give --base-url, a --seed and a new --recordings folder. That server is asked for
the models `large` and `small`.
"""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from archetypes.errors import InputError
from benchmarks.command_line import run_plainly
from benchmarks.jobs.job import RECORDINGS, Job, recording_of, run

NAMES = ("batch", "triage", "audit", "report", "support")


def job_named(name: str) -> Job:
    if name not in NAMES:
        raise InputError(f"there is no job {name!r}; choose from {', '.join(NAMES)}")
    return import_module(f"benchmarks.jobs.{name}").JOB


def table(rows: dict[str, dict[str, Any]]) -> str:
    columns = [*dict.fromkeys(column for row in rows.values() for column in row)]
    lines = [["Agent", *columns], ["---"] * (len(columns) + 1)]
    lines += [
        [f"`{agent}`", *(_cell(row.get(column, "")) for column in columns)]
        for agent, row in rows.items()
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"some of {', '.join(NAMES)}")
    parser.add_argument("--only", choices=["archetype", "react"], help="run just one of the two")
    parser.add_argument("--seed", type=int, help="of the job's data")
    parser.add_argument("--recordings", type=Path, default=RECORDINGS, metavar="FOLDER")
    parser.add_argument("--base-url", metavar="URL", help="where to get the replies that they lack")
    parser.add_argument("--small-url", metavar="URL", help="another server, for the small roles")
    args = parser.parse_args()
    for name, job in {name: job_named(name) for name in args.jobs or NAMES}.items():
        agents = {"archetype": job.archetype, "react": "react"}
        seed = job.seed if args.seed is None else args.seed
        urls = args.base_url, args.small_url
        rows = {
            agent: run(job, agent, recording_of(name, agent, args.recordings), seed, *urls)
            for agent in ([agents[args.only]] if args.only else agents.values())
        }
        print(f"{name}, seed {seed}\n\n{table(rows)}\n")


if __name__ == "__main__":
    run_plainly("jobs", main)
