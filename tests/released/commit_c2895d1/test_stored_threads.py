"""Threads that the first release wrote go on, from wherever they were left."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.support.agents import RELEASED, ask, build, make_tool, thread, tool_steps

DUMP = gzip.decompress((Path(__file__).parent / "files/threads.sql.gz").read_bytes()).decode()


@pytest.fixture
def stored():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(DUMP)
        yield connection


def agent_on(connection, name, server, effect="write", **options):
    (lookup, runs), (undo, undone) = make_tool(effect, undo="undo"), make_tool("write", name="undo")
    saver = SqliteSaver(connection)
    return build(name, server.model(), [lookup, undo], checkpointer=saver, **options), runs, undone


def decide(kind):
    return {"decisions": [{"type": kind}]}


@pytest.mark.parametrize("name", RELEASED)
def test_a_finished_thread_is_whole_and_takes_a_new_message(name, stored, server):
    agent, _, _ = agent_on(stored, name, server)
    config = thread(f"{name}/finished")
    before = agent.get_state(config).values
    out = ask(agent, config=config)

    assert [message.type for message in before["messages"]] == ["human", "ai", "tool", "ai"]
    assert (before["status"], before["usage"]["tool_calls"]) == ("answered", 1)
    assert (out["status"], out["messages"][:4]) == ("answered", before["messages"])


@pytest.mark.parametrize("name", RELEASED)
@pytest.mark.parametrize("by_id", [False, True])
def test_a_waiting_approval_is_answered(name, by_id, stored, server):
    agent, runs, _ = agent_on(stored, name, server, approve_writes=True)
    config = thread(f"{name}/approval")
    [question] = agent.get_state(config).interrupts
    answer = {question.id: decide("approve")} if by_id else decide("approve")
    out = agent.invoke(Command(resume=answer), config)

    assert (out["status"], runs) == ("answered", ["Zorn"])
    assert all("role" in step for step in out["steps"])


@pytest.mark.parametrize("name", RELEASED)
@pytest.mark.parametrize("left", ["crashed", "asked"])
@pytest.mark.parametrize(("decision", "ran"), [("approve", ["Zorn"]), ("reject", [])])
def test_a_write_in_flight_runs_again_only_if_approved(name, left, decision, ran, stored, server):
    agent, runs, _ = agent_on(stored, name, server)
    config = thread(f"{name}/{left}")
    if left == "crashed":
        assert "may have taken effect" in str(agent.invoke(None, config)["__interrupt__"])
    out = agent.invoke(Command(resume=decide(decision)), config)

    assert runs == ran
    assert tool_steps(out)[0]["problem"] == (None if ran else "outcome unknown")


def test_a_plan_under_review_runs_once_approved(stored, server):
    agent, runs, _ = agent_on(stored, "planner_executor", server, review_plan=True)
    out = agent.invoke(Command(resume="approve"), thread("planner_executor/plan"))
    assert (out["status"], runs) == ("answered", ["Zorn", "Орн"])


@pytest.mark.parametrize(
    "label",
    [
        *(f"{name}/finished" for name in RELEASED),
        "planner_executor/replanned",
        "react/batch",
        "reflection/verified",
        "reflection/undone",
    ],
)
def test_a_turn_goes_on_from_every_step(label, stored, server):
    """Cutting a thread back to a checkpoint leaves it as a kill at that moment would have."""
    query = "SELECT checkpoint_id FROM checkpoints WHERE thread_id = ? ORDER BY 1"
    name, effect = label.split("/")[0], "irreversible" if "verified" in label else "write"
    for (moment,) in stored.execute(query, [label]).fetchall()[1:]:
        with closing(sqlite3.connect(":memory:", check_same_thread=False)) as copy:
            stored.backup(copy)
            copy.execute("DELETE FROM checkpoints WHERE checkpoint_id > ?", [moment])
            copy.execute("DELETE FROM writes WHERE checkpoint_id >= ?", [moment])
            agent, runs, undone = agent_on(copy, name, server, effect)
            before = agent.get_state(thread(label))
            out = agent.invoke(None, thread(label))

        made = [
            step["call"] for step in before.values.get("steps", ()) if step["call"] and step["ok"]
        ]
        known = len(before.values["messages"])
        assert out["messages"][:known] == before.values["messages"], before.next
        assert out["status"] in ("answered", "unanswered"), (before.next, out["reason"])
        assert out["status"] == "answered" or "replanned" in label
        topics = runs + [call["args"]["topic"] for call in made if call["name"] == "lookup"]
        assert len(topics) == len(set(topics)), before.next
        assert "Zorn" in topics or "replanned" in label, before.next
        if before.next in (("roll_back",), ("undo",)):
            assert len(undone) + sum(call["name"] == "undo" for call in made) == 1
