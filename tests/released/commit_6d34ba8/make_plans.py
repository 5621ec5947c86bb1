"""Wrote `files/plans.sql.xz`, with commit 6d34ba8. That must never be edited or made again.

In a checkout of that commit, with this checkout as HERE:
PYTHONPATH=.:HERE python -m tests.released.commit_6d34ba8.make_plans

Each thread waits for an approval, in a plan that has filters, functions or `when`.
"""

import lzma
import sqlite3
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

import archetypes
from archetypes.models import ScriptedModel
from tests.released.commit_6d34ba8.agents import agent_for
from tests.support.agents import QUESTION, action, thread

assert Path(archetypes.__file__).parents[1] == Path.cwd() != Path(__file__).parents[3]


def send(topic, **more):
    return action("send", topic=topic) | more


LATE = send("#item.name", for_each="#E1[?late > `30` && open]")
AFTERWARDS = {
    "path": [send("Hi! It was {{#E1[1].name}}.")],
    "function": [send("In all #E1[*].late | sum(@)")],
    "call": [send("length(#E1) towns")],
    "filter": [send("Dear #item.name", for_each="#E1[?late < `30`]")],
    "when": [send("Osk is open", when="#E1[2].open")],
    "between": [send("first"), send("#E1[9].name || 'nobody'"), send("last")],
}

connection = sqlite3.connect(":memory:", check_same_thread=False)
for name, steps in AFTERWARDS.items():
    model = ScriptedModel(replies=[{"steps": [action("lookup", topic="towns"), LATE, *steps]}])
    agent = agent_for("planner_executor/batch_approval", model, SqliteSaver(connection), print)
    assert len(agent.invoke(QUESTION, thread(name))["__interrupt__"]) == 1

text = "\n".join(connection.iterdump()).encode()
(Path(__file__).parent / "files/plans.sql.xz").write_bytes(lzma.compress(text, preset=9))
