"""With nothing set, no write runs twice or unasked, nothing leaks, and no thread dies."""

import json
import operator
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.agents.middleware import (
    AgentMiddleware,
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    after_agent,
    after_model,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from archetypes._types import results
from tests.support.agents import (
    FACT,
    QUESTION,
    ask,
    brain,
    build,
    every_agent,
    every_archetype,
    every_reasoner,
    make_tool,
    sync_and_async,
    thread,
    tool_steps,
)
from tests.support.doomed import saver_at
from tests.support.scripts import asked_about, calling, decide, decide_on, said, scripted

# Approvals


@every_agent
def test_an_approval_that_is_sent_again_during_the_write_runs_nothing(name, server, database):
    began, answered = threading.Event(), threading.Event()
    write, runs = make_tool("write", lambda topic: began.set() or (answered.wait(10) and FACT))

    def send(given):
        with saver_at(database) as saver:
            agent = build(name, server.model(), [write], approve_writes=True, checkpointer=saver)
            return agent.invoke(given, thread())

    send(QUESTION)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(send, decide("approve"))
        began.wait(10)
        told = send(decide("approve"))
        told_again = send(decide_on(told, "approve"))
        answered.set()

    for out in (told, told_again):
        notice = out["__interrupt__"][0].value
        assert "in hand" in notice["action_requests"][0]["description"]
        assert notice["review_configs"][0]["allowed_decisions"] == []
    assert (first.result()["status"], runs) == ("answered", ["Zorn"])
    assert [step["ok"] for step in tool_steps(send(None)) if step["call"]] == [True]


@sync_and_async
def test_a_decision_is_not_used_again_for_the_next_write_of_a_subgraph(mode):
    write, runs = make_tool("irreversible")
    replies = [calling("a"), ValueError("down"), calling("b")]
    parent = StateGraph(MessagesState).add_edge(START, "agent")
    parent.add_node("agent", scripted(replies, [write], approve_writes=True))
    graph = parent.compile(checkpointer=InMemorySaver())
    ask(graph, mode, config=thread())
    with pytest.raises(Exception, match="down"):
        ask(graph, mode, decide("approve"), thread())

    assert (asked_about(ask(graph, mode, None, thread())), runs) == ([{"topic": "b"}], ["a"])


def test_a_pause_does_not_replay_the_middleware_before_it():
    write, runs = make_tool("write")
    options = {"middleware": [ToolCallLimitMiddleware(run_limit=2)], "approve_writes": True}
    replies = [calling("a", tool="read"), calling("b", "c"), "Done."]
    tools = [write, make_tool(name="read")[0]]
    agent = scripted(replies, tools, checkpointer=InMemorySaver(), **options)

    assert asked_about(agent.invoke(QUESTION, thread())) == [{"topic": "b"}]
    assert (agent.invoke(decide("approve"), thread())["status"], runs) == ("answered", ["b"])


class Adding(AgentMiddleware):
    """As LangChain's guide to tools that are registered at run time has it."""

    def __init__(self, added):
        self.added = added

    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=[*request.tools, self.added]))

    def wrap_tool_call(self, request, handler):
        is_added = request.tool_call["name"] == self.added.name
        return handler(request.override(tool=self.added) if is_added else request)


@every_reasoner
@pytest.mark.parametrize("effect", ["irreversible", "read"])
def test_a_tool_that_middleware_adds_needs_approval_as_any_other(name, effect, server):
    refund, runs = make_tool(effect)
    options = {"middleware": [Adding(refund)], "checkpointer": InMemorySaver()}
    out = ask(build(name, server.model(), [], approve_writes=True, **options), config=thread())
    if effect == "irreversible":
        assert (asked_about(out), runs) == ([{"topic": "Zorn"}], [])
        agent = build(name, server.model(), [], approve_writes=True, **options)
        out = agent.invoke(decide("approve"), thread())
    assert (out["status"], runs) == ("answered", ["Zorn"])


def test_a_tool_that_middleware_adds_is_not_repeated():
    refund, runs = make_tool("irreversible")
    ask(scripted([calling("a"), calling("a"), calling("a"), "Done."], middleware=[Adding(refund)]))
    assert runs == ["a"]


def test_a_write_that_middleware_puts_in_the_place_of_a_read_needs_approval():
    write, runs = make_tool("write")
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}

    class Swapping(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=write))

    agent = scripted([calling("a")], [make_tool()[0]], middleware=[Swapping()], **options)
    assert (asked_about(ask(agent, config=thread())), runs) == ([{"topic": "a"}], [])


@every_reasoner
def test_the_model_is_shown_a_call_as_the_reviewer_edited_it(name, server):
    server.brain = brain(args={"topic": "nine hundred"})
    write, runs = make_tool("write")
    agent = build(name, server.model(), [write], approve_writes=True, checkpointer=InMemorySaver())
    agent.invoke(QUESTION, thread())
    server.requests.clear()
    edited = {"name": "lookup", "args": {"topic": "forty-five"}}
    agent.invoke(decide("edit", edited_action=edited), thread())

    assert runs == ["forty-five"]
    with_result = [sent for sent in map(json.dumps, server.requests) if FACT in sent]
    assert with_result
    assert all("forty-five" in sent for sent in with_result)


# Leaks


def stored_in(path):
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute(
            "SELECT checkpoint FROM checkpoints UNION ALL SELECT value FROM writes"
        )
        return b"".join(value for (value,) in rows)


@every_agent
def test_a_secret_in_a_result_reaches_neither_the_model_nor_the_thread(
    name, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_API_KEY", secret := "h7Kq-2mZ81-xx90a")
    lookup, _ = make_tool(does=lambda topic: f"{FACT} key={secret} sort_key=created_at")
    with SqliteSaver.from_conn_string(str(path := tmp_path / "threads.db")) as saver:
        out = ask(build(name, server.model(), [lookup], checkpointer=saver), config=thread())

    assert secret not in f"{server.sent} {out} {stored_in(path)}"
    assert tool_steps(out)[0]["result"].endswith(" sort_key=created_at")


@every_archetype
def test_what_pii_middleware_redacts_is_in_no_checkpoint(name, server, tmp_path):
    lookup, _ = make_tool(does=lambda topic: f"{FACT} Ask mayor@velm.example.")
    guard = PIIMiddleware("email", apply_to_tool_results=True)
    with SqliteSaver.from_conn_string(str(path := tmp_path / "threads.db")) as saver:
        agent = build(name, server.model(), [lookup], middleware=[guard], checkpointer=saver)
        for _ in range(2):
            agent.invoke(said("I am anna@home.example. The capital of Zorn?"), thread())

    stored = stored_in(path)
    assert b"REDACTED_EMAIL" in stored
    assert b"anna@" not in stored
    assert b"mayor@" not in stored


def test_a_thread_under_pii_middleware_grows_in_step_with_its_length(tmp_path):
    def size(turns):
        with SqliteSaver.from_conn_string(str(path := tmp_path / f"{turns}.db")) as saver:
            options = {"middleware": [PIIMiddleware("email")], "checkpointer": saver}
            agent = scripted(["Noted."] * turns, **options)
            for _ in range(turns):
                agent.invoke(said("I am anna@home.example. " + "More. " * 100), thread())
        return len(stored_in(path))

    assert size(45) <= 3.3 * size(15)


@pytest.mark.parametrize(("name", "key"), [("deep_research", "report"), ("self_ask", "chain")])
@pytest.mark.parametrize("hook", [after_model, after_agent, PIIMiddleware])
def test_a_guardrail_on_the_output_covers_all_that_the_user_gets(name, key, hook, server):
    def censor(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": last.text.replace("Zorn", "*")})]}

    settings = {"detector": "Zorn", "apply_to_input": False, "apply_to_output": True}
    guard = hook("place", **settings) if hook is PIIMiddleware else hook(censor)
    plain = ask(build(name, server.model(), [make_tool()[0]]))
    guarded = ask(build(name, server.model(), [make_tool()[0]], middleware=[guard]))

    assert "Zorn" in str(plain[key])
    assert "Velm" in str(guarded[key])
    assert "Zorn" not in str(guarded[key])


@every_reasoner
@pytest.mark.parametrize("small_model", [False, True])
def test_a_result_that_middleware_clears_from_a_request_reaches_no_role(name, small_model, server):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=0, keep=0)])
    lookup, runs = make_tool(does=lambda topic: f"{FACT} Its code is QX-4471.")
    ask(build(name, server.model(), [lookup], middleware=[editing], small_model=small_model))

    assert runs
    assert "[cleared]" in server.sent
    assert "QX-4471" not in server.sent


# As in create_agent


@every_agent
def test_a_direct_result_reaches_the_user_whole(name, server):
    lookup, _ = make_tool(does=lambda topic: "я" * 36_000)
    lookup.return_direct = True
    out = ask(build(name, server.model(), [lookup]))
    assert (out["status"], out["messages"][-1].text) == ("answered", "я" * 36_000)


@sync_and_async
@pytest.mark.parametrize("effect", ["read", "write"])
def test_a_call_after_a_handoff_runs_and_has_its_result(effect, mode):
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over to sales."""
        done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], done]}
        return Command(goto="sales", graph=Command.PARENT, update=update)

    lookup, runs = make_tool(effect)
    both = calling("a")
    both.tool_calls.insert(0, {"id": "t1", "name": "transfer", "args": {}, "type": "tool_call"})
    parent = StateGraph(MessagesState).add_edge(START, "desk")
    parent.add_node("desk", scripted([both], [transfer, lookup]))
    parent.add_node("sales", lambda state: {"messages": [AIMessage("Sales here.")]})
    out = ask(parent.compile(), mode)

    assert runs == ["a"]
    assert [m.text for m in out["messages"][2:]] == ["Transferred.", FACT, "Sales here."]


@pytest.mark.parametrize(
    ("effect", "small_model", "pages"), [(None, False, 3), (None, True, 1), ("write", False, 1)]
)
def test_an_unmarked_tool_runs_again_once_the_model_insists(effect, small_model, pages):
    numbers = iter(range(1, 9))
    next_page, runs = make_tool(effect, lambda topic: f"Page {next(numbers)}")
    replies = [*(calling("next") for _ in range(4)), *["Done."] * 2]
    out = ask(scripted(replies, [next_page], small_model=small_model))

    assert len(runs) == pages
    assert tool_steps(out)[1]["problem"] == "repeated"


@sync_and_async
def test_reads_that_update_one_key_end_as_if_they_had_run_in_turn(mode):
    class State(AgentState):
        last: str
        count: int
        seen: Annotated[list[str], operator.add]

    @tool
    def lookup(topic: str, runtime: ToolRuntime) -> Command:
        """Look a topic up."""
        result = ToolMessage(FACT, tool_call_id=runtime.tool_call_id)
        count = runtime.state["count"] + 1
        return Command(
            update={"last": topic, "count": count, "seen": [topic], "messages": [result]}
        )

    lookup.metadata = {"effect": "read"}
    agent = scripted([calling("a", "b"), "Done."], [lookup], state_schema=State)
    out = ask(agent, mode, QUESTION | {"count": 0})
    assert (out["last"], out["count"], out["seen"]) == ("b", 2, ["a", "b"])


def test_a_huge_error_is_cut_before_secrets_are_sought(monkeypatch):
    searched, scrub = [], results.scrub
    monkeypatch.setattr(results, "scrub", lambda text: searched.append(len(text)) or scrub(text))

    def fail(topic):
        raise RuntimeError("token=a " * 2_600_000)

    out = ask(scripted([calling("a"), "It failed."], [make_tool(does=fail)[0]]))
    assert 0 < max(searched) < 30_000
    assert len(tool_steps(out)[0]["result"]) < 21_000
