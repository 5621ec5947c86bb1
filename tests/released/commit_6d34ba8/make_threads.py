"""Wrote `files/threads.sql.xz`, with commit 6d34ba8. That must never be edited or made again.

In a checkout of that commit, with this checkout as HERE:
PYTHONPATH=.:HERE python -m tests.released.commit_6d34ba8.make_threads

The file has each statement that the checkpointer ran, in order, so any start of a thread's part
is what a kill would have left. Comments say where a tool wrote, and where `invoke` ended.
"""

import lzma
import sqlite3
from contextlib import suppress
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

import archetypes
from tests.released.commit_6d34ba8.agents import AGENTS, PAGES, agent_for, player_for
from tests.support.agents import ALL, QUESTION, REASONING, action, thread
from tests.support.scripts import decide
from tests.support.server import Reply, Server, call

assert Path(archetypes.__file__).parents[1] == Path.cwd() != Path(__file__).parents[3]
server, lines = Server(), []
OK = {"why": "It is as asked.", "ok": True}


class Crash(BaseException):
    pass


def keep(statement):
    if statement.startswith("INSERT"):
        lines.append(f"{statement};")


def run(label, script=(), then=(), crashes=False):
    """Asks the question, and then gives each of `then`. Returns the last result."""

    def on_write(what):
        lines.append(f"-- wrote {what}")
        if crashes:
            raise Crash

    lines.append(f"-- thread {label}")
    server.script, server.brain = list(script), player_for(label)
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.set_trace_callback(keep)
    agent = agent_for(label, server.model(), SqliteSaver(connection), on_write)
    for given in (QUESTION, *then):
        with suppress(Crash):
            out = agent.invoke(given, thread(label))
        lines.append("-- left")
    assert not server.script, label
    assert "__interrupt__" in out or out["status"] == "answered", (label, out["reason"])
    return out


def send(topic):
    return action("send", topic=topic)


def look_up(topic):
    return action("lookup", topic=topic)


def calling(tool, topic):
    return Reply("Going on.", [call(tool, {"topic": topic})])


def notes(request):
    """Researchers run at once, so each reply is made from its own request."""
    last = next(m["content"] for m in reversed(request["messages"]) if m["role"] == "tool")
    quote = next(page for page in PAGES.values() if page in last)
    further = {"hypothesis": "It is Velm.", "queries": [look_up("Velm")]}
    done = {"answer": quote}
    return {"relevant": [{"quote": quote}], "next": further if quote == PAGES["Zorn"] else done}


def subtopics(*topics):
    return {"subtopics": [{"title": f"{t}?", "queries": [look_up(t)]} for t in topics]}


def draft(more=""):
    def written(request):
        digest = request["messages"][-1]["content"].splitlines()
        ids = {t: line.split()[0] for t, page in PAGES.items() for line in digest[::-1]
               if line.startswith("[") and page in line}  # fmt: skip
        claims = [f"{PAGES[topic]} {source}" for topic, source in ids.items()]
        total = f"Together they have 450 houses. {ids['Velm']} {ids['Орн']} [derived]"
        return {"report": "\n\n".join(["# Zorn", *claims, total, more]), "answer": "Velm"}

    return written


for name in AGENTS:
    run(f"{name}/finished")
    run(f"{name}/approval", then=[decide("approve")])
    run(f"{name}/asked", then=[None], crashes=True)
    run(f"{name}/approved_then_asked", then=[decide("approve"), None], crashes=True)
for name in REASONING:
    run(f"{name}/coached")
    run(f"{name}/coached_reading")
for name in REASONING:
    assert run(f"{name}/typed")["structured_response"].city == "Velm"

two_writes = [calling("send", "Zorn"), calling("send", "Орн")]
asking = [{"follow_ups": [{"question": "Sent?", "lookup": send(t)}]} for t in ("Zorn", "Орн")]
SECOND_APPROVALS = {
    **dict.fromkeys(["react", "cascade", "route"], two_writes),
    "as_tool": [Reply(calls=[call("clerk", {"request": "Send both."})]), *two_writes],
    "planner_executor": [{"steps": [send("Zorn")], "more": True}, {"steps": [send("Орн")]}],
    "self_ask": asking,
    "reflection": [two_writes[0], OK, OK, two_writes[1], OK],
    "deep_research": [
        {"subtopics": [{"title": "Sent?", "queries": [send("Zorn")]}]},
        {"relevant": [], "next": {"hypothesis": "Half.", "queries": [send("Орн")]}},
    ],
}
assert set(ALL[1:]) <= set(SECOND_APPROVALS)
for name, script in SECOND_APPROVALS.items():
    assert "Орн" in str(
        run(f"{name}/second_approval", script, [decide("approve")])["__interrupt__"]
    )

each = {"for_each": "#E1[?late > `30`]", "when": "#item.open"}
batch = [{"steps": [look_up("towns"), send("#item.name") | each]}]
run("planner_executor/review", [{"steps": [send("Zorn"), send("Орн")]}])
assert run("planner_executor/batch", batch)["usage"]["tool_calls"] == 3
run("planner_executor/batch_review", batch)
run("planner_executor/batch_approval", batch)

no = {"why": "Nobody asked for that.", "ok": False}
run("reflection/held_back", [calling("send", "Vik"), no, "Velm, and I have sent nothing.", OK])
wrong = {"why": "It went to Osk, not Zorn.", "ok": False}
out = run("reflection/undone", [calling("send", "Zorn"), OK, wrong, "Velm, but it went wrong.", OK])
assert "It was undone" in out["messages"][-1].text
untrue = {"why": "The capital is not Nib.", "ok": False}
run("reflection/revised", [calling("send", "Zorn"), OK, OK, "Nib", untrue, "Velm"])

houses = [{"question": f"Houses in {t}?", "lookup": look_up(t)} for t in ("Velm", "Орн")]
hops = [
    {"follow_ups": [{"question": "Which city?", "lookup": look_up("Zorn")}]},
    {"facts": [{"id": 1, "answer": "Velm", "quote": PAGES["Zorn"]}], "follow_ups": houses},
    {
        "facts": [
            {"id": 2, "answer": "400", "quote": PAGES["Velm"]},
            {"id": 3, "answer": "50", "quote": PAGES["Орн"]},
            {"id": 4, "question": "In all?", "answer": "450", "derived_from": [2, 3]},
        ],
        "follow_ups": [{"question": "Which river?", "lookup": look_up("rivers")}],
    },
    {"facts": [{"id": 5, "answer": "Osk", "quote": PAGES["rivers"]}], "answer": "Velm, 450, Osk"},
]
supports = [link["support"] for link in run("self_ask/hops", hops)["chain"]]
assert supports == ["quoted", "quoted", "quoted", "derived", "quoted"], supports

research = [subtopics("Zorn", "Орн"), notes, notes, notes, subtopics("rivers"), notes, draft()]
sent_back = {"why": "Say what is not known.", "ok": False}
out = run("deep_research/report", [*research, sent_back, draft("No age was found."), OK])
assert "400 + 50" in out["report"] and "No age" in out["report"], out["report"]

text = "\n".join(lines).encode()
(Path(__file__).parent / "files/threads.sql.xz").write_bytes(lzma.compress(text, preset=9))
