"""How CodeAct's cost grows with the batch job: python -m benchmarks.code_growth

First it replays the model-written run on 1,200 invoices; with --base-url it records one. Then the
code that a model wrote for 120 invoices is run on more, on SQLite. The turn pauses for approval of
its reminders, so the figures include one replay of all the paging.
"""

import argparse
import resource
import tempfile
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from archetypes import Limits, code_act
from archetypes.models import ScriptedModel
from benchmarks.command_line import count, run_plainly
from benchmarks.jobs.__main__ import table
from benchmarks.jobs.batch import JOB, REQUEST, TEN_TIMES, Books
from benchmarks.jobs.job import Job, Outcome, recording_of, run


def written_replies() -> list[AIMessage]:
    replies: list[AIMessage] = []

    def play(build: Any, seed: int) -> Outcome:
        outcome = JOB.play(build, seed)
        replies.extend(m for m in outcome.turns[0]["messages"] if m.type == "ai")
        return outcome

    run(Job("code_act", play, JOB.seed), "code_act", recording_of("batch", "code_act"), JOB.seed)
    return replies


def cpu_seconds() -> float:
    """With those of the sandbox's workers, once they have ended."""
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def cost(replies: list[AIMessage], invoices: int) -> dict[str, Any]:
    books, config = Books(JOB.seed, invoices), {"configurable": {"thread_id": "batch"}}
    model, limits = ScriptedModel(replies=replies), Limits(tool_calls=invoices, seconds=3600)
    with tempfile.TemporaryDirectory() as folder:
        with SqliteSaver.from_conn_string(str(path := Path(folder, "threads.db"))) as saver:
            options: Any = {"limits": limits, "checkpointer": saver, "approve_writes": True}
            agent: Any = code_act.build(model, books.tools(), **options)
            started = cpu_seconds()
            out = agent.invoke({"messages": [REQUEST]}, config)
            while pauses := out.get("__interrupt__"):
                yes = [{"type": "approve"}] * len(pauses[0].value["action_requests"])
                out = agent.invoke(Command(resume={pauses[0].id: {"decisions": yes}}), config)
            seconds = cpu_seconds() - started
        return {
            "Right reminders": books.score("")["Right reminders"],
            "Tool calls": out["usage"]["tool_calls"],
            "CPU, seconds": round(seconds, 1),
            "Stored, MB": round(path.stat().st_size / 1e6, 1),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=count, default=[120, 1200, 12_000])
    parser.add_argument("--base-url", metavar="URL", help="where to get replies that it lacks")
    args = parser.parse_args()
    recording = recording_of("batch_1200", "code_act")
    row = run(TEN_TIMES, "code_act", recording, TEN_TIMES.seed, args.base_url)
    print(f"1,200 invoices, seed {TEN_TIMES.seed}\n\n{table({'code_act': row})}\n", flush=True)
    replies = written_replies()
    rows = {f"{size:,}": cost(replies, size) for size in args.sizes}
    print(table(rows).replace("Agent", "Invoices").replace("`", ""))


if __name__ == "__main__":
    run_plainly("code_growth", main)
