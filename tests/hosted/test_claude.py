"""What is particular to Claude: signed thinking, paused turns, and fields as JSON strings."""

import json
import re

import pytest
from langchain.agents.middleware import dynamic_prompt
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from archetypes import Limits
from archetypes.kit import Action, AgentGraph, Answer, Decision, Role
from archetypes.models.scripted import ScriptedModel
from benchmarks import caching
from tests.support.agents import QUESTION, ask, brain, build, every_reasoner, make_tool, thread
from tests.support.server import Reply, call
from tests.support.vendors import Anthropic, on
from tests.support.vendors.anthropic import UNBOUND, prompt_of

THINKER = "claude-opus-5-5"  # its profile does not say that it refuses a forced call
on_claude = on(Anthropic)


def thinking_in(request):
    return sum(block.get("type") == "thinking" for _, block in prompt_of(request))


@on_claude
@every_reasoner
def test_signed_thinking_goes_back_only_where_it_is_valid(name, vendor):
    lookup, runs = make_tool("write" if name == "reflection" else "read")
    options = {"system_prompt": "Be brief.", "checkpointer": InMemorySaver()}
    agent = build(name, vendor.client(THINKER), [lookup], **options)
    for mode in ("invoke", "stream"):
        assert ask(agent, mode, config=thread())["status"] == "answered"
    assert runs == ["Zorn"] * 2
    assert not re.search(r'"(thought|reasoning)\\?":', vendor.sent)  # Claude may refuse to give it


@on_claude
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "settings", "is_forced"),
    [
        ("claude-sonnet-4-6", {}, True),
        ("claude-sonnet-4-6", {"thinking": {"type": "adaptive"}}, False),
        ("claude-sonnet-5-6", {}, False),
        (THINKER, {}, False),
    ],
)
def test_a_call_is_forced_only_where_that_is_allowed(model, settings, is_forced, vendor):
    class City(BaseModel):
        city: str

    for name in ("react", "planner_executor"):
        vendor.requests.clear()
        client, wanted = vendor.model(model, **settings), ToolStrategy(City)
        out = ask(build(name, client, [make_tool()[0]], response_format=wanted))
        assert out["structured_response"] == City(city="Velm")
        assert ("tool_choice" in vendor.requests[0]) == is_forced


@on_claude
@pytest.mark.parametrize("small_model", [False, True])
def test_an_actors_history_only_grows(small_model, vendor):
    """Through a reply that is asked for again, and through a coach's reminders."""
    options = {"checkpointer": InMemorySaver(), "small_model": small_model}
    agent = build("react", vendor.client(THINKER), [make_tool()[0]], **options)
    vendor.script = [Reply("The capital is", finish="length")]
    for _ in range(2):
        assert ask(agent, config=thread())["status"] == "answered"

    prompts = [prompt_of(request) for request in vendor.requests]
    assert all(prompt == prompts[-1][: len(prompt)] for prompt in prompts)
    assert thinking_in(vendor.requests[-1]) == 3


@on_claude
def test_a_draft_that_is_sent_back_leaves_the_actors_thinking_valid(vendor):
    agent = build(
        "reflection", vendor.client(THINKER), [make_tool()[0]], checkpointer=InMemorySaver()
    )
    vendor.script = [brain(), "Varn", {"ok": False, "why": "The result names another city."}]
    for _ in range(2):
        assert ask(agent, config=thread())["messages"][-1].text == "Velm"
    assert max(map(thinking_in, vendor.requests)) == 3


@on_claude
def test_a_changed_prompt_costs_one_request_and_only_that_threads_earlier_thinking(vendor):
    prompts = {"changes": "Be brief.", "stays": "Be brief."}

    @dynamic_prompt
    def prompt(request):
        return prompts[request.runtime.context]

    options = {"middleware": [prompt], "checkpointer": InMemorySaver()}
    agent = build("react", vendor.client(THINKER), [make_tool()[0]], **options)

    def thinking_sent(name):
        vendor.requests.clear()
        assert ask(agent, config=thread(name), context=name)["status"] == "answered"
        return [thinking_in(request) for request in vendor.requests]

    assert thinking_sent("changes") == thinking_sent("stays") == [0, 1]
    prompts["changes"] = "Be thorough."
    assert thinking_sent("changes") == [2, 0, 1]
    assert thinking_sent("changes") == thinking_sent("stays") == [2, 3]
    assert "tool_use" in json.dumps(vendor.requests[-1])
    assert vendor.faults.pop() == UNBOUND


@on_claude
@pytest.mark.parametrize("mode", ["invoke", "stream"])
@pytest.mark.parametrize("name", ["react", "reflection"])
def test_a_paused_turn_goes_on_within_the_limits(name, mode, vendor):
    search = {"type": "web_search_20250305", "name": "web_search"}
    paused = Reply("I will search. ", [call("web_search", {"query": "Zorn"})], finish="pause")
    agent = build(name, vendor.client(THINKER), [search], limits=Limits(model_calls=4))
    vendor.script = [paused, paused, "Velm"]
    out = ask(agent, mode)

    assert (out["status"], out["messages"][-1].text) == ("answered", "I will search. " * 2 + "Velm")
    assert [len(request["messages"]) for request in vendor.requests[:3]] == [1, 2, 2]
    assert (out["steps"][0]["tokens"], out["usage"]["tool_calls"]) == (330, 0)

    vendor.brain = paused
    assert "model_calls=4" in ask(agent, mode)["reason"]


@on_claude
@every_reasoner
def test_a_decisions_fields_may_come_as_json_strings(name, vendor):
    def stringifies(request):
        if not isinstance(reply := brain()(request), dict):
            return reply
        return {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in reply.items()}

    vendor.brain = stringifies
    out = ask(build(name, vendor.client(), [make_tool()[0]]))
    assert (out["status"], all(step["ok"] for step in out["steps"])) == ("answered", True)


@on_claude
def test_a_window_that_fills_during_the_reply_is_an_overflow(vendor):
    vendor.script = [brain(), Reply("The capital is", finish="full")]
    lookup, _ = make_tool(does=lambda topic: "And more. " * 1500)
    out = ask(build("react", vendor.client(), [lookup]))
    assert (out["messages"][-1].text, out["usage"]["output_tokens"]) == ("Velm", 30)
    assert len(json.dumps(vendor.requests[-1])) < 10_000


@on_claude
def test_a_decision_that_is_asked_for_again_is_shown_to_the_model(vendor):
    vendor.script = [{"steps": [{"tool": "no_such_tool", "args": {"topic": "Уфа"}}]}]
    assert ask(build("planner_executor", vendor.client(), [make_tool()[0]]))["reason"] is None
    assert "Уфа" in vendor.requests[1]["messages"][-2]["content"]


def test_json_in_a_field_for_text_stays_text():
    class Choice(Decision):
        next: Answer | Action
        others: list[Action]
        note: str | None
        fallback: Action | None

    async def choose(state, run):
        chosen.append(await run.ask("chooser"))
        return run.end("Done.")

    action = json.dumps({"name": "lookup", "arguments": json.dumps({"topic": '["Уфа"]'})})
    reply = {"next": action, "others": json.dumps([action]), "note": "[1]", "fallback": "null"}
    model = ScriptedModel(
        replies=[AIMessage("", tool_calls=[{"name": "Choice", "args": reply, "id": "1"}])]
    )
    chosen, roles = [], {"chooser": Role(reply=Choice)}
    graph = AgentGraph("chooses", model, [make_tool()[0]], {}, roles=roles)
    graph.add_node(choose, to="finish")
    graph.compile().invoke(QUESTION)

    meant = Action(tool="lookup", args={"topic": '["Уфа"]'})
    assert chosen == [Choice(next=meant, others=[meant], note="[1]", fallback=None)]


@on_claude
@every_reasoner
def test_each_role_reads_its_earlier_requests_from_the_cache(name, vendor):
    """From its third request on, a role reads more than the system prompt: the thread too."""
    requests = caching.conversation(name, vendor, turns=4)
    for role in {request.role for request in requests}:
        read = [request.read for request in requests if request.role == role]
        assert read[-1] > read[1] > 0, role
