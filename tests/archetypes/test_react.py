from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archetypes._engine.model.protocols import parse_text
from archetypes._types.signals import Unusable
from archetypes.coaching.react import REPEATED
from archetypes.models import ScriptedModel
from archetypes.react import build
from tests.support.agents import FACT, action, ask, brain, every_mode, make_tool, tool_steps
from tests.support.server import Reply, call, refusal

every_protocol = pytest.mark.parametrize("protocol", ["native", "json", "text"])


@every_protocol
@every_mode
def test_each_protocol_asks_in_its_own_way(protocol, mode, server):
    out = ask(build(server.model(), [make_tool()[0]], protocol=protocol), mode)

    assert [message.type for message in out["messages"]] == ["human", "ai", "tool", "ai"]
    assert out["messages"][-1].text == "Velm"
    last = server.requests[-1]
    feature = {"native": "tools", "json": "response_format", "text": "stop"}[protocol]
    assert last.keys() & {"tools", "response_format", "stop"} == {feature}
    if protocol == "text":
        assert [message["role"] for message in last["messages"]] == ["system", "user"]
        assert f"Observation: {FACT}" in last["messages"][1]["content"]


def test_a_model_that_cannot_call_tools_gets_json(server):
    ask(build(server.model(profile={"tool_calling": False}), [make_tool()[0]]))
    assert "response_format" in server.requests[0]


def test_the_text_protocol_survives_a_server_that_refuses_stop(server):
    def invents_on(request):
        if "stop" in request:
            return refusal("Unsupported parameter: 'stop'")
        return f"{brain()(request)}\nObservation: It is Paris.\nAnswer: Paris"

    server.brain = invents_on
    out = ask(build(server.model(), [make_tool()[0]], protocol="text"))
    assert out["messages"][-1].text == "Velm"
    assert sum("stop" in request for request in server.requests) == 1


@pytest.mark.parametrize(
    ("protocol", "first", "last"),
    [
        (
            "json",
            {"next": {"calls": [action("lookup", topic="a"), action("lookup", topic="б")]}},
            {"next": {"answer": 42}},
        ),
        (
            "text",
            '**Thought:** Both.\n**Action:** lookup({"topic": "a"})\n'
            'Action: lookup\nAction Input: {"topic": "б"}\nAnswer: made up',
            "Thought: Done.\nFinal Answer: 42",
        ),
    ],
)
def test_parallel_calls(protocol, first, last):
    lookup, runs = make_tool()
    out = ask(build(ScriptedModel(replies=[first, last]), [lookup], protocol=protocol))
    assert (sorted(runs), out["messages"][-1].text) == (["a", "б"], "42")


@every_protocol
def test_the_same_call_for_ever_is_noticed(protocol, server):
    server.brain = {
        "native": lambda request: Reply(calls=[call("lookup", {"topic": "Zorn"})]),
        "json": {"next": {"calls": [action("lookup", topic="Zorn")]}},
        "text": 'Action: lookup {"topic": "Zorn"}',
    }[protocol]
    out = ask(build(server.model(), [make_tool()[0]], protocol=protocol, max_repeats=3))

    assert (out["status"], len(tool_steps(out))) == ("stopped", 3)
    assert "same call 3 times" in out["reason"]
    assert len(server.requests) == 4
    assert FACT not in out["messages"][-1].text


def test_a_job_is_polled_until_it_ends(server):
    states = iter(["running"] * 6 + ["done"])
    lookup, _ = make_tool(does=lambda topic: next(states))
    server.script = [Reply(calls=[call("lookup", {"topic": "job"})]) for _ in range(7)]
    out = ask(build(server.model(), [lookup]))
    assert (out["status"], tool_steps(out)[-1]["result"]) == ("answered", "done")
    assert server.requests[-1]["messages"][-1]["content"] == "done"


@pytest.mark.parametrize("effects", [("read", "write"), (None, None)])
def test_the_same_read_after_a_change_is_no_loop(effects, server):
    (check, checks), (fix, _) = make_tool(effects[0]), make_tool(effects[1], name="fix")
    rounds = [(call("lookup", {"topic": "all"}), call("fix", {"topic": n})) for n in "abcd"]
    server.script = [Reply(calls=[made]) for pair in rounds for made in pair]
    out = ask(build(server.model(), [check, fix], max_repeats=2))
    assert (out["status"], len(checks)) == ("answered", 4)


def go_round(last_answer, tool):
    circle = [{"next": {"calls": [action("lookup", topic="Zorn")]}}] * 3
    model = ScriptedModel(replies=[*circle, {"next": {"answer": last_answer}}, circle[0]])
    model.replies.insert(1, "Yes.")  # the tool fits
    return ask(build(model, [tool], protocol="json", small_model=True, max_repeats=3)), model


def test_a_circle_of_reads_gets_one_more_try_with_only_the_results():
    out, model = go_round("Velm", make_tool("read")[0])
    assert (out["status"], out["messages"][-1].text) == ("answered", "Velm")
    assert " ".join(message.text for message in model.requests[4]).count(FACT) == 1
    assert REPEATED in model.requests[3][-1].text


@pytest.mark.parametrize(("effect", "result"), [(None, FACT), ("read", "No results.")])
def test_a_circle_that_changed_something_or_found_nothing_is_just_stopped(effect, result, server):
    server.brain = {"next": {"calls": [action("lookup", topic="Zorn")]}}
    lookup, _ = make_tool(effect, lambda topic: result)
    out = ask(build(server.model(), [lookup], protocol="json", small_model=True))
    assert out["status"] == "stopped"
    moves = [request["messages"] for request in server.requests if "response_format" in request]
    assert len(set(map(len, moves))) == len(moves) >= 3


def test_polling_that_brings_news_is_no_repeat(server):
    percent = count()
    lookup, _ = make_tool(does=lambda topic: f"{next(percent)}% done")
    server.script = [Reply(calls=[call("lookup", {"topic": "job"})]) for _ in range(6)]
    out = ask(build(server.model(), [lookup]))
    assert (out["status"], len(tool_steps(out))) == ("answered", 6)


@given(st.lists(st.sampled_from(["Action:", "Answer:", "\n", " f ", "{", "}", '"a": 1', "*", "я"])))
def test_any_text_is_a_move_or_is_called_unusable(pieces):
    try:
        move = parse_text("".join(pieces))
    except Unusable as problem:
        assert str(problem)
    else:
        assert getattr(move.next, "calls", None) or move.next.answer.strip()


@pytest.mark.parametrize(("effect", "restated"), [("read", True), (None, True), ("write", False)])
def test_the_request_is_not_restated_after_a_change(effect, restated, server):
    ask(build(server.model(), [make_tool(effect)[0]], protocol="json", small_model=True))
    assert ("capital of Zorn?" in server.requests[-1]["messages"][-1]["content"]) == restated
