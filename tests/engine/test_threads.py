"""Stored threads: a kill, their size, and their format."""

import asyncio
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from archetypes import Limits, hybrids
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
    sync_and_async,
    thread,
    tool_steps,
)
from tests.support.doomed import agent_for, exit_code_of_run, saver_at
from tests.support.long_threads import AGENTS, take_turns
from tests.support.scripts import calling, decide, said, scripted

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


def test_more_reads_than_a_wave_holds_each_run_once_and_keep_their_order():
    (lookup, runs), topics = make_tool(does=str), [str(number) for number in range(300)]
    out = ask(scripted([calling(*topics), "Done."], [lookup], limits=Limits(tool_calls=300)))
    assert [message.text for message in out["messages"][2:-1]] == sorted(runs, key=int) == topics


def test_a_call_that_an_earlier_one_has_answered_does_not_run():
    reply, runs = calling("a", "b", "c"), []

    def lookup(topic: str) -> Command:
        """Answers the call for c along with a's."""
        runs.append(topic)
        ids = [call["id"] for call in reply.tool_calls]
        answered = ids[::2] if topic == "a" else ids[1:2]
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=i) for i in answered]})

    assert (ask(scripted([reply, "Done."], [lookup]))["status"], runs) == ("answered", ["a", "b"])


@pytest.mark.parametrize("name", AGENTS)
def test_a_later_turn_stores_no_more_than_an_early_one(name, tmp_path):
    path, sizes = tmp_path / "threads.db", []
    for _ in range(3):
        with SqliteSaver.from_conn_string(str(path)) as saver:
            out = take_turns(name, saver, 10)
        with closing(sqlite3.connect(path)) as database:
            values = "SELECT value FROM writes UNION ALL SELECT checkpoint FROM checkpoints"
            sizes += database.execute(f"SELECT sum(length(value)) FROM ({values})").fetchone()
    assert len(out["messages"]) == 4 * 30
    assert sizes[2] - sizes[1] <= 1.03 * (sizes[1] - sizes[0])


@sync_and_async
def test_an_inner_agent_has_the_whole_thread_after_a_pause(mode):
    model = ScriptedModel(replies=["Noted.", calling("a"), "Done."])
    inner = build("react", model, [make_tool("write")[0]], middleware=[PIIMiddleware("email")])
    saved = {"checkpointer": InMemorySaver(), "approve_writes": True}
    agent = hybrids.cascade([hybrids.cascade([inner])], **saved)
    for given in (said("I am a@x.example."), said("Go on."), decide("approve")):
        out = ask(agent, mode, given, thread())

    texts = ["I am [REDACTED_EMAIL].", "Noted.", "Go on.", "", FACT]
    assert [message.text for message in model.requests[-1]] == texts
    assert [message.text for message in out["messages"]] == [*texts, "Done."]


TWO_TYPED_TURNS = """
import datetime, enum, sys
from dataclasses import dataclass
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy
from langgraph.checkpoint.sqlite import SqliteSaver
from pydantic import BaseModel
from archetypes import hybrids, react
from archetypes.models import ScriptedModel

class Kind(enum.Enum):
    CITY = "город"

@dataclass
class Place:
    kind: Kind
    since: datetime.date

class Answer(BaseModel):
    places: list[Place]

def routed(model, checkpointer, **options):
    inner = {"only": react.build(model, **options)}
    return hybrids.route(inner, lambda messages: "only", checkpointer=checkpointer)

reply = {"places": [{"kind": "город", "since": "1999-01-02"}]}
for name in sys.argv[1:]:
    config = {"configurable": {"thread_id": name}}
    with SqliteSaver.from_conn_string(":memory:") as saver:
        for make in map(eval, name.split()):
            model, wanted = ScriptedModel(replies=[reply]), ProviderStrategy(Answer)
            agent = make(model, checkpointer=saver, response_format=wanted)
            if stored := agent.get_state(config).values:
                assert stored["structured_response"] == Answer(**reply), stored
            assert agent.invoke({"messages": ["Where?"]}, config)["structured_response"]
"""


@pytest.mark.parametrize("is_strict", [True, False])
def test_a_thread_with_a_typed_answer_opens_with_no_warning(is_strict):
    # `create_agent` stores the object itself, as earlier releases did.
    pairs = ["react.build react.build", "routed routed", *["create_agent react.build"] * is_strict]
    settings = os.environ | {"LANGGRAPH_STRICT_MSGPACK": str(is_strict).lower()}
    command = [sys.executable, "-c", TWO_TYPED_TURNS, *pairs]
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_one_thread_passes_through_every_archetype_and_names_no_class_of_ours(server, tmp_path):
    path, tools = tmp_path / "threads.db", [make_tool()[0]]
    with SqliteSaver.from_conn_string(str(path)) as saver:
        create_agent(server.model(), tools, checkpointer=saver).invoke(QUESTION, thread())
        for name in ALL:
            out = ask(build(name, server.model(), tools, checkpointer=saver), config=thread())
            assert out["status"] == "answered"
    assert sum(message.type == "human" for message in out["messages"]) == 1 + len(ALL)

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
