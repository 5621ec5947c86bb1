"""A thread goes on whatever the size of the model's context, and never spoils another."""

import json
from itertools import pairwise

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from archetypes import Limits
from tests.support.agents import FACT, ask, brain, build, every_reasoner, make_tool, thread
from tests.support.server import Raw, refusal

TOO_LONG = refusal("This model's maximum context length is 3000 tokens.")


def with_window(chars, error=TOO_LONG):
    def plays(request):
        size = len(json.dumps(request["messages"], ensure_ascii=False))
        return error if size > chars else brain()(request)

    return plays


def said(*texts):
    return {"messages": [("user", text) for text in texts]}


@every_reasoner
def test_a_small_window_costs_about_one_request_a_call(name, server):
    server.brain, turns = with_window(12_000), 35 if name == "react" else 16
    result = FACT + " Ещё слово." * 55
    lookup, _ = make_tool(does=lambda topic: result)
    agent = build(name, server.model(), [lookup], checkpointer=InMemorySaver())
    calls = 0
    for turn in range(turns):
        out = ask(agent, given=said(f"Question {turn}. " + "Please. " * 50), config=thread())
        assert out["status"] == "answered"
        calls += sum(step["kind"] == "model" for step in out["steps"])

    assert calls < len(server.requests) <= calls + 4
    assert sum(result in message.text for message in out["messages"]) == turns


@every_reasoner
def test_a_message_larger_than_the_window_stops_only_its_own_turn(name, server):
    server.brain = with_window(12_000)
    agent = build(name, server.model(), [make_tool()[0]], checkpointer=InMemorySaver())
    texts = ["Where?", "Почему? " * 3000, "Where?", "And where?"]
    outs = [ask(agent, given=said(text), config=thread()) for text in texts]

    assert [out["status"] for out in outs] == ["answered", "stopped", "answered", "answered"]
    assert texts[1] in [message.text for message in outs[-1]["messages"]]


@every_reasoner
def test_an_overflow_may_come_as_a_templates_500(name, server):
    server.brain = with_window(12_000, refusal("No user query found in messages.", 500))
    lookup, _ = make_tool(does=lambda topic: FACT + " And more." * 1500)
    assert ask(build(name, server.model(max_retries=0), [lookup]))["status"] == "answered"


@every_reasoner
def test_a_thread_may_open_with_a_greeting_where_roles_must_alternate(name, server):
    def strict(request):
        roles = [m["role"] for m in request["messages"] if m["role"] != "system"]
        if roles[0] != "user" or any(a == b != "tool" for a, b in pairwise(roles)):
            return refusal("Conversation roles must alternate user/assistant/user/assistant/...")
        return brain()(request)

    server.brain = strict
    given = {"messages": [("assistant", "How can I help?"), ("user", "Where?"), ("user", "Zorn.")]}
    out = ask(build(name, server.model(), [make_tool()[0]]), given=given)

    assert out["status"] == "answered"
    assert sum(isinstance(strict(request), Raw) for request in server.requests) == 1


@pytest.mark.parametrize("has_id", [True, False])
@pytest.mark.parametrize("wording", ["Invalid tool_call id.", "A function response is too deep."])
def test_what_is_refused_in_one_thread_changes_nothing_in_another(wording, has_id, server):
    def picky(request):
        is_odd = "odd one" in json.dumps(request) and request["messages"][-1]["role"] == "tool"
        return refusal(wording) if is_odd else brain()(request)

    server.brain = picky
    agent = build("react", server.model(), [make_tool()[0]])
    for text, last in (("The odd one.", "user"), ("Another.", "tool")):
        given = {"messages": [("user", "Hi."), ("assistant", "Hello."), ("user", text)]}
        assert ask(agent, given=given, config=thread(text) if has_id else None)["reason"] is None
        assert server.requests[-1]["messages"][-1]["role"] == last


@every_reasoner
def test_a_model_that_never_stops_is_held_to_the_turns_tokens(name, server):
    def rambles(request):
        most = request["max_completion_tokens"]
        choice = {"message": {"role": "assistant", "content": "and " * most}}
        usage = {"prompt_tokens": 100, "completion_tokens": most, "total_tokens": 100 + most}
        return Raw(
            200, json.dumps({"choices": [choice | {"finish_reason": "length"}], "usage": usage})
        )

    server.brain = rambles
    out = ask(build(name, server.model(), [make_tool()[0]], limits=Limits(tokens=500)))
    assert ("tokens=500" in out["reason"], out["usage"]["output_tokens"]) == (True, 500)


def test_a_stream_from_a_server_that_ignores_the_cap_is_cut_off(server):
    server.brain = "and " * 3000
    agent = build("react", server.model(), [], limits=Limits(tokens=50))
    shown = [message.text for message, _ in agent.stream(said("Go."), stream_mode="messages")]
    assert (len(shown) <= 52, "tokens=50" in shown[-1]) == (True, True)
