"""A plan with filters, functions or `when` makes the calls that were shown, and no more of it."""

import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from archetypes.models import ScriptedModel
from archetypes.planner_executor import build
from tests.released.commit_6d34ba8.agents import agent_for
from tests.support.agents import action, make_tool, thread

DUMP = lzma.decompress((Path(__file__).parent / "files/plans.sql.xz").read_bytes()).decode()
SHOWN = ["Zorn", "Орн"]
REST = {"steps": [action("send", topic="anew")]}


@pytest.fixture
def saver():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(DUMP)
        yield SqliteSaver(connection)


def approve_all(agent, name):
    pauses = agent.get_state(thread(name)).interrupts
    while pauses:
        yes = [{"type": "approve"}] * len(pauses[0].value["action_requests"])
        out = agent.invoke(Command(resume={pauses[0].id: {"decisions": yes}}), thread(name))
        pauses = out.get("__interrupt__")
    return out


@pytest.mark.parametrize(
    ("name", "then", "told"),
    [
        ("path", ["Hi! It was Vik."], None),
        ("function", ["anew"], "sum(@)"),
        ("call", ["anew"], "length(#E1)"),
        ("filter", ["anew"], "[?late < `30`]"),
        ("when", ["anew"], "#E1[2].open"),
        ("between", ["first", "anew"], '"last"'),
    ],
)
def test_the_calls_that_were_shown_are_made_and_the_rest_is_planned_anew(name, then, told, saver):
    model, writes = ScriptedModel(replies=[REST, "Done."] if told else ["Done."]), []
    agent = agent_for("planner_executor/batch_approval", model, saver, writes.append)
    out = approve_all(agent, name)

    assert (writes, out["status"]) == ([f"send {each}" for each in [*SHOWN, *then]], "answered")
    assert told is None or told in model.requests[0][-1].text


def test_the_new_plan_needs_no_replan_to_be_left_and_repeats_no_write(saver):
    send, sent = make_tool("write", name="send")
    again = action("send", topic="#item") | {"for_each": [*SHOWN, "Vik"]}
    model = ScriptedModel(replies=[{"steps": [again]}, "Done."])
    agent = build(model, [send], checkpointer=saver, approve_writes=True, max_replans=0)
    assert (approve_all(agent, "filter")["status"], sent) == ("answered", [*SHOWN, "Vik"])
