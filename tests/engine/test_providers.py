"""The contract through the real LangChain clients of Ollama and GigaChat."""

import json

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from archetypes import ModelError
from tests.support.agents import ask, brain, build, every_reasoner, make_tool, sync_and_async
from tests.support.providers import GigaChat, Ollama
from tests.support.server import Raw, Reply


@pytest.fixture(params=[Ollama, GigaChat], scope="module")
def running(request):
    server = request.param()
    yield server
    server.close()


@pytest.fixture
def provider(running):
    running.brain, running.script, running.requests = brain(), [], []
    yield running
    assert running.faults == []


@every_reasoner
@sync_and_async
def test_calls_a_tool_and_answers_with_true_usage(name, mode, provider):
    lookup, runs = make_tool()
    out = ask(build(name, provider.model(), [lookup], system_prompt="Be brief."), mode)

    assert (out["messages"][-1].text, out["status"], runs) == ("Velm", "answered", ["Zorn"])
    assert out["usage"]["input_tokens"] == 100 * len(provider.requests)


def test_a_cut_reply_is_never_the_answer(provider):
    provider.brain = Reply("The capital is", finish="length")
    assert ask(build("react", provider.model(), [make_tool()[0]]))["status"] == "stopped"


def test_a_history_with_parallel_calls_is_accepted(provider):
    calls = [{"id": name, "name": "lookup", "args": {"topic": name}} for name in "ab"]
    results = [ToolMessage("Found.", tool_call_id=name, name="lookup") for name in "ab"]
    past = [("user", "Both?"), AIMessage("", tool_calls=calls), *results]
    out = build("react", provider.model(), [make_tool()[0]]).invoke({"messages": past})
    assert out["messages"][-1].text == "Velm"


def test_a_passing_fault_is_retried_and_a_lasting_one_raises(provider):
    def error(status):
        return Raw(status, json.dumps({"error": "No."}), {"retry-after": "0.01"})

    agent = build("react", provider.model(), [make_tool()[0]])
    provider.script = [error(429)]
    assert ask(agent)["status"] == "answered"

    provider.brain = error(403)
    with pytest.raises(ModelError, match=str(provider.server_port)):
        ask(agent)
