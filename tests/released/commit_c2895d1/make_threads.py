"""Wrote `files/threads.sql.gz`, with commit c2895d1. It must never be edited or made again.

In a checkout of that commit: PYTHONPATH=. python PATH/TO/make_threads.py
"""

import gzip
import sqlite3
from contextlib import suppress
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from tests.support.agents import ALL, QUESTION, action, brain, build, make_tool, thread
from tests.support.server import Server


class Crash(BaseException):
    pass


def crash(topic):
    raise Crash


def attempt(tool):
    return {"progress": "Going.", "next": {"call": action(tool, topic="Zorn"), "expect": "done"}}


server = Server()
server.brain = brain()
connection = sqlite3.connect(":memory:", check_same_thread=False)
saver = SqliteSaver(connection)


def run(name, label, tools, script=(), **options):
    server.script = list(script)
    agent = build(name, server.model(), tools, checkpointer=saver, **options)
    with suppress(Crash):
        agent.invoke(QUESTION, thread(f"{name}/{label}"))
    return agent


for name in ALL:
    run(name, "finished", [make_tool("write")[0]])
    run(name, "approval", [make_tool("write")[0]], approve_writes=True)
    run(name, "crashed", [make_tool("write", crash)[0]])
    run(name, "asked", [make_tool("write", crash)[0]]).invoke(None, thread(f"{name}/asked"))

two = [action("lookup", topic="Zorn"), action("lookup", topic="Орн")]
run("planner_executor", "plan", [make_tool("write")[0]], [{"steps": two}], review_plan=True)
run("planner_executor", "replanned", [make_tool("write", lambda topic: 1 / 0)[0]])
run("react", "batch", [make_tool("write")[0]], [{"next": {"calls": two}}], protocol="json")
run("reflection", "verified", [make_tool("irreversible")[0]])
undoable = [make_tool("write", undo="undo")[0], make_tool("write", name="undo")[0]]
run("reflection", "undone", undoable, [attempt("lookup"), {"found": "No.", "verdict": "roll back"}])

dump = "\n".join(connection.iterdump()).encode()
(Path(__file__).parent / "files/threads.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
