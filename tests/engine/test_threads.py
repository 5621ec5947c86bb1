"""Stored threads: a kill, their size, and their format."""

import asyncio
import signal
import sqlite3
import sys
from contextlib import closing

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from archetypes import Limits
from archetypes.models import ScriptedModel
from tests.support.agents import (
    ALL,
    FACT,
    QUESTION,
    action,
    ask,
    build,
    every_agent,
    every_archetype,
    make_tool,
    thread,
    tool_steps,
)
from tests.support.doomed import agent_for, exit_code_of_run, saver_at

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")


def kill(name, server, database, folder, moments):
    for moment in moments:
        assert exit_code_of_run(name, server.url, database, folder, moment) == -signal.SIGKILL


@posix_only
@every_agent
def test_a_kill_at_any_step_loses_nothing_and_repeats_no_write(name, server, database, tmp_path):
    whole = agent_for(name, server.url, InMemorySaver(), tmp_path / "whole.txt")
    expected = ask(whole, config=thread())
    moments = list(range(1, whole.get_state(thread()).metadata["step"] + 1))
    server.requests.clear()
    kill(name, server, database, tmp_path, [*moments, "in the write"])

    for moment in [*moments, "in the write"]:
        effects = tmp_path / f"{moment}.txt"
        with saver_at(database) as saver:
            agent = agent_for(name, server.url, saver, effects)
            out = agent.invoke(None, thread(str(moment)))
            if moment == "in the write":
                [question] = out["__interrupt__"][0].value["action_requests"]
                assert "may have taken effect" in question["description"]
                out = agent.invoke(
                    Command(resume={"decisions": [{"type": "reject"}]}), thread(str(moment))
                )
                assert tool_steps(out)[0]["problem"] == "outcome unknown"
            else:
                assert (out["status"], out["usage"]) == ("answered", expected["usage"])
        assert effects.read_text() == "Zorn\n"
    assert len(server.requests) <= (len(moments) + 1) * expected["usage"]["model_calls"] + 1


@posix_only
def test_a_write_that_was_in_flight_runs_again_once_approved(server, database, tmp_path):
    kill("react", server, database, tmp_path, ["in the write"])
    effects = tmp_path / "in the write.txt"
    with saver_at(database) as saver:
        agent = agent_for("react", server.url, saver, effects)
        agent.invoke(None, thread("in the write"))
        out = agent.invoke(
            Command(resume={"decisions": [{"type": "approve"}]}), thread("in the write")
        )
    assert (out["status"], effects.read_text()) == ("answered", "Zorn\nZorn\n")


def script_of(name, steps):
    actions = [action("lookup", topic=str(number)) for number in range(steps)]
    if name == "planner_executor":
        return [{"steps": actions}, "Done."]
    if name == "self_ask":
        asks = [{"question": "Which?", "lookup": each} for each in actions]
        reading = {"quote": FACT, "answer": "Velm"}
        later = [reply for each in asks[1:] for reply in ({"next": each}, reading)]
        return [asks[0], reading, *later, {"next": {"answer": "Velm"}}, "Velm"]
    calls = [{"id": f"c{n}", "name": "lookup", "args": a["args"]} for n, a in enumerate(actions)]
    return [*(AIMessage("", tool_calls=[made]) for made in calls), "Done."]


@pytest.mark.parametrize("name", ["react", "planner_executor", "self_ask"])
def test_a_thread_grows_in_step_with_its_length(name, tmp_path):
    def size(steps):
        model = ScriptedModel(replies=script_of(name, steps))
        path = tmp_path / f"{steps}.db"
        options = {"limits": Limits(model_calls=500, tool_calls=500)}
        options |= {"max_follow_ups": 500} if name == "self_ask" else {}
        with SqliteSaver.from_conn_string(str(path)) as saver:
            tools = [make_tool("write" if name == "planner_executor" else "read")[0]]
            agent = build(name, model, tools, checkpointer=saver, **options)
            ask(agent, config=thread())
            assert len(agent.get_state(thread()).values["messages"]) == 2 * steps + 2
        return path.stat().st_size

    assert size(200) <= 5 * size(50)


def test_one_thread_passes_through_every_archetype_and_names_no_class_of_ours(server, tmp_path):
    path, tools = tmp_path / "threads.db", [make_tool()[0]]
    with SqliteSaver.from_conn_string(str(path)) as saver:
        create_agent(server.model(), tools, checkpointer=saver).invoke(QUESTION, thread())
        for name in ALL:
            out = ask(build(name, server.model(), tools, checkpointer=saver), config=thread())
            assert out["status"] == "answered"
    assert sum(message.type == "human" for message in out["messages"]) == 7

    with closing(sqlite3.connect(path)) as database:
        rows = database.execute("SELECT checkpoint FROM checkpoints UNION SELECT value FROM writes")
        stored = b"".join(value for (value,) in rows)
    assert b"archetypes_format" in stored
    assert b"archetypes." not in stored


def test_only_the_archetype_that_began_a_turn_can_resume_it(server):
    options = {"checkpointer": InMemorySaver(), "approve_writes": True}
    tools = [make_tool("write")[0]]
    ask(build("reflection", server.model(), tools, **options), config=thread())
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    with pytest.raises(ValueError, match="reflection began this turn"):
        build("react", server.model(), tools, **options).invoke(approval, thread())


@every_archetype
@pytest.mark.parametrize("sync", [True, False])
@pytest.mark.parametrize("after_our_turn", [True, False])
def test_a_turn_that_create_agent_paused_is_refused_and_kept(name, sync, after_our_turn, server):
    (tool, runs), saver = make_tool("write"), InMemorySaver()
    ours = build(name, server.model(), [tool], checkpointer=saver)
    if after_our_turn:
        ask(ours, config=thread())
        runs.clear()
    calls = [{"id": "c1", "name": "lookup", "args": {"topic": "Zorn"}}]
    theirs = create_agent(
        ScriptedModel(replies=[AIMessage("", tool_calls=calls), "Done."]),
        [tool],
        middleware=[HumanInTheLoopMiddleware({"lookup": True})],
        checkpointer=saver,
    )
    theirs.invoke(QUESTION, thread())
    approval = Command(resume={"decisions": [{"type": "approve"}]})

    with pytest.raises(ValueError, match="create_agent, began this turn"):
        ours.invoke(approval, thread()) if sync else asyncio.run(ours.ainvoke(approval, thread()))

    assert theirs.invoke(approval, thread())["messages"][-1].text == "Done."
    assert runs == ["Zorn"]


def test_a_pause_at_a_node_that_only_another_archetype_has_is_refused(server):
    tools, saver = [make_tool()[0]], InMemorySaver()
    paused = build(
        "self_ask", server.model(), tools, checkpointer=saver, interrupt_before=["ground"]
    )
    ask(paused, config=thread())
    with pytest.raises(ValueError, match="self_ask began this turn"):
        build("react", server.model(), tools, checkpointer=saver).invoke(None, thread())
    assert paused.invoke(None, thread())["status"] == "answered"


def test_a_thread_from_a_later_release_is_refused(server):
    agent = build("react", server.model(), [make_tool()[0]], checkpointer=InMemorySaver())
    ask(agent, config=thread())
    agent.update_state(thread(), {"archetypes_format": 99})
    with pytest.raises(ValueError, match="format 99"):
        ask(agent, config=thread())
