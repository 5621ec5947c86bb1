import threading

import httpx2
import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime

from archetypes import Limits, react
from archetypes.secrets import scrub
from tests.support.agents import (
    ask,
    build,
    every_archetype,
    make_tool,
    sync_and_async,
    tool_steps,
)
from tests.support.server import Reply, call


def batch(*made):
    return Reply(calls=[call(name, {"topic": topic}) for name, topic in made])


@sync_and_async
def test_reads_run_together_and_a_write_runs_alone_in_its_place(mode, server):
    together, order = threading.Barrier(8, timeout=30), []

    def meet(topic):
        if topic != "after":
            together.wait()
        order.append("read")
        return topic

    read, _ = make_tool("read", meet, "read")
    write, _ = make_tool(None, lambda topic: order.append(topic) or "done", "write")
    reads = [("read", str(number)) for number in range(8)]
    server.script = [batch(*reads, ("write", "a"), ("write", "b"), ("read", "after"))]
    out = ask(build("react", server.model(), [read, write]), mode)

    assert order == ["read"] * 8 + ["a", "b", "read"]
    assert [step["ok"] for step in tool_steps(out)] == [True] * 11


@sync_and_async
def test_a_tool_is_given_all_that_create_agent_gives_it(mode, server):
    given = []

    def lookup(topic: str, runtime: ToolRuntime) -> str:
        """Look a topic up."""
        metadata = runtime.config["metadata"]
        assert metadata["lc_tool_call_id"] == runtime.tool_call_id
        kinds = {name: type(value) for name, value in vars(runtime).items()}
        given.append((kinds, metadata.keys() - {"ls_integration"}, len(runtime.state["messages"])))
        return "Velm"

    for make in (react.build, create_agent):
        ask(make(server.model(), [lookup]), mode)
    ours, theirs = given
    assert ours == theirs


def test_a_write_is_not_repeated_until_something_else_has_changed(server):
    write, runs = make_tool("write")
    server.script = [batch(("lookup", topic)) for topic in ("on", "on", "off", "on")] + ["Done."]
    out = ask(build("react", server.model(), [write]))

    assert runs == ["on", "off", "on"]
    assert [step["problem"] for step in tool_steps(out)] == [None, "repeated", None, None]
    assert out["usage"]["tool_calls"] == 3


@pytest.mark.parametrize(
    ("effect", "replies", "expected"),
    [
        ("write", ["ab", "ab", "ab"], "ab"),
        ("write", ["a", "b", "a", "b", "a"], "aba"),
        ("irreversible", ["a", "b", "a"], "ab"),
        ("write", ["a", "?", "a"], "a"),
        (None, ["a", "?", "a"], "aa"),  # test, edit, test
    ],
)
def test_a_model_going_round_in_a_circle_does_not_repeat_writes(effect, replies, expected, server):
    (write, runs), (unmarked, _) = make_tool(effect), make_tool(None, name="other")
    calls = [[("other" if topic == "?" else "lookup", topic) for topic in r] for r in replies]
    server.script = [*(batch(*made) for made in calls), "Done."]
    ask(build("react", server.model(), [write, unmarked]))
    assert "".join(runs) == expected


def test_a_default_spelled_out_is_the_same_write(server):
    paid = []

    def pay(amount: int, note: str = "") -> str:
        """Pay."""
        paid.append(amount)
        return "paid"

    twice = [call("pay", {"amount": 5}), call("pay", {"amount": 5, "note": ""})]
    server.script = [Reply(calls=twice), "Done."]
    ask(build("react", server.model(), [pay]))
    assert paid == [5]


@pytest.mark.parametrize(
    ("error", "problems"),
    [
        (httpx2.ReadTimeout, ["outcome unknown", "repeated"]),
        (ConnectionResetError, ["outcome unknown", "repeated"]),
        (httpx2.ConnectTimeout, ["failed", "failed"]),
    ],
)
def test_a_write_that_may_have_arrived_is_not_tried_again(error, problems, server):
    def fail(topic):
        raise error("no reply")

    server.script = [batch(("lookup", "a")), batch(("lookup", "a")), "Done."]
    out = ask(build("react", server.model(), [make_tool("write", fail)[0]]))
    assert [step["problem"] for step in tool_steps(out)] == problems


@every_archetype
def test_a_turn_stopped_during_a_write_says_that_it_may_have_happened(name, server):
    write, _ = make_tool("write", lambda topic: server.closing.wait(60))
    limits = Limits(tool_seconds=0.05, model_calls=2 if name == "reflection" else 1)
    out = ask(build(name, server.model(), [write], limits=limits))
    assert out["status"] != "answered"
    assert "Calls whose outcome is unknown: lookup." in out["messages"][-1].text


def test_the_tool_call_limit_cuts_a_batch(server):
    lookup, runs = make_tool()
    server.script = [batch(*(("lookup", topic) for topic in "abc"))]
    out = ask(build("react", server.model(), [lookup], limits=Limits(tool_calls=2)))
    assert (sorted(runs), out["status"], len(server.requests)) == (["a", "b"], "stopped", 1)


@every_archetype
@sync_and_async
@pytest.mark.parametrize(("effect", "tries"), [("read", 2), ("write", 1)])
def test_a_failure_reaches_the_model_without_secrets(
    name, mode, effect, tries, server, monkeypatch
):
    def fail(topic):
        raise ConnectionError("refused, using opensesame")

    monkeypatch.setenv("SHOP_API_TOKEN", "opensesame")
    lookup, runs = make_tool(effect, fail)
    out = ask(build(name, server.model(), [lookup]), mode)

    assert len(runs) == tries
    assert tool_steps(out)[0]["result"] == "Error: ConnectionError: refused, using [hidden]"
    assert "opensesame" not in f"{out} {server.sent}"
    assert out["status"] != "answered" or "refused" in server.sent


@every_archetype
def test_a_huge_result_is_cut_with_a_note(name, server):
    lookup, _ = make_tool(does=lambda topic: "ж " * 2_500_000)
    out = ask(build(name, server.model(), [lookup]))

    result = next(message.text for message in out["messages"] if message.type == "tool")
    if name == "code_act":  # code would take the part for the whole
        assert "too long" in result
    else:
        assert 20_000 < len(result) < 20_200
        assert "first 20000 of 5000000 characters" in result
    assert len(server.sent) < 100_000


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (
            "GET https://x.example/?q=1&api_key=abc123XYZ failed",
            "GET https://x.example/?q=1&api_key=[hidden] failed",
        ),
        ("postgres://bob:hunter2@db/x is down", "postgres://[hidden]@db/x is down"),
        ("{'Authorization': 'Bearer abcd1234efgh'}", "{'Authorization': 'Bearer [hidden]'}"),
        ("bad key sk-proj-AbC123456789", "bad key [hidden]"),
        ("invalid token 9f8e7d6c5b4a39281706", "invalid token [hidden]"),
        ('{"password": "пароль123"}', '{"password": "[hidden]"}'),
        ("KeyError: 'city'; unexpected token at line 3", None),
        ("Basic authentication failed", None),
    ],
)
def test_scrub(text, clean):
    assert scrub(text) == (clean or text)
