"""What every archetype promises, against an HTTP server."""

import asyncio
import json
import operator
import subprocess
import sys
import threading
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain.agents import AgentState
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from archetypes import Limits, ModelError, registry
from tests.support.agents import (
    ACTORS,
    FACT,
    QUESTION,
    ask,
    brain,
    build,
    every_agent,
    every_archetype,
    every_mode,
    every_reasoner,
    make_tool,
    sync_and_async,
    thread,
    tool_steps,
)
from tests.support.server import KEY, Reply, refusal


@every_agent
@every_mode
def test_answers_with_a_trace_and_true_usage(name, mode, server):
    lookup, runs = make_tool()
    out = ask(build(name, server.model(), [lookup], system_prompt="Be brief."), mode)

    assert "Velm" in out["messages"][-1].text
    assert (out["status"], out["reason"], runs) == ("answered", None, ["Zorn"])
    calls = len(server.requests)
    assert out["usage"] == {
        "model_calls": calls,
        "tool_calls": 1,
        "input_tokens": 100 * calls,
        "output_tokens": 10 * calls,
    }
    assert [step["tokens"] for step in out["steps"] if step["kind"] == "model"] == [110] * calls
    [step] = tool_steps(out)
    assert (step["call"]["args"], step["result"]) == ({"topic": "Zorn"}, FACT)
    assert all(r["messages"][0]["content"].endswith("Be brief.") for r in server.requests)
    if "invoke" in mode:
        own = {"report", "chain", "citations"}
        assert set(out) - own == {"messages", "status", "reason", "steps", "usage"}
    json.dumps(out["steps"])


@every_agent
def test_the_message_stream_shows_only_calls_and_the_answer(name, server):
    agent = build(name, server.model(), [make_tool()[0]])
    shown = [message for message, _ in agent.stream(QUESTION, stream_mode="messages")]

    spoken = "".join(message.text for message in shown if message.type != "tool")
    assert spoken == (FACT if name == "reflex" else "Velm")
    results = [message.text for message in shown if message.type == "tool"]
    assert results == [FACT] * (2 if name == "code_act" else 1)  # its code shows it too


@every_agent
def test_steps_reach_the_custom_stream_only_when_asked_for(name, server):
    agent = build(name, server.model(), [make_tool()[0]])
    config = {"configurable": {"stream_steps": True}}
    parts = list(agent.stream(QUESTION, config, stream_mode=["custom", "values"]))

    assert [part["step"] for kind, part in parts if kind == "custom"] == parts[-1][1]["steps"]
    assert list(agent.stream(QUESTION, stream_mode="custom")) == []


@every_agent
@sync_and_async
def test_a_thread_keeps_the_dialogue_and_counts_each_turn_alone(name, mode, server):
    agent = build(name, server.model(), [make_tool()[0]], checkpointer=InMemorySaver())
    first = ask(agent, mode, config=thread())
    second = ask(agent, mode, {"messages": [("user", "А столица Зорна?")]}, thread())

    assert second["usage"] == first["usage"]
    assert len(second["steps"]) == len(first["steps"])
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert agent.get_state(thread()).values["messages"] == second["messages"]
    if name != "reflex":
        last = json.dumps(server.requests[-1], ensure_ascii=False)
        assert "capital of Zorn?" in last
        assert "столица Зорна" in last


@every_agent
def test_a_hundred_threads_never_mix(name, server):
    @tool
    def lookup(topic: str, runtime: ToolRuntime) -> str:
        """Look a topic up."""
        return f"{FACT} Asked by {runtime.state['messages'][0].text}."

    agent = build(name, server.model(), [lookup], checkpointer=InMemorySaver())
    users = [f"user {number}" for number in range(100)]
    inputs = [{"messages": [("user", user)]} for user in users]
    outs = asyncio.run(agent.abatch(inputs, [thread(user) for user in users]))

    for user, out in zip(users, outs, strict=True):
        assert [step["result"] for step in tool_steps(out)] == [f"{FACT} Asked by {user}."]
        assert out["usage"]["model_calls"] == len(server.requests) / 100


@every_agent
def test_batch(name, server):
    outs = build(name, server.model(), [make_tool()[0]]).batch([QUESTION] * 3)
    assert [out["usage"]["tool_calls"] for out in outs] == [1, 1, 1]


@every_agent
@sync_and_async
@pytest.mark.parametrize("kind", ["function", "coroutine"])
def test_plain_functions_are_tools(name, mode, kind, server):
    def lookup(topic: str) -> str:
        """Look a topic up."""
        return FACT

    async def alookup(topic: str) -> str:
        """Look a topic up."""
        await asyncio.sleep(0)
        return FACT

    given = lookup if kind == "function" else alookup
    server.brain = brain(given.__name__)
    assert tool_steps(ask(build(name, server.model(), [given]), mode))[0]["result"] == FACT


@every_reasoner
def test_a_model_string_and_no_tools(name, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = ["Hello." if name in ACTORS else {"answer": "Hello."}]
    out = ask(registry.get(name).build("openai:test"))

    assert (out["status"], out["messages"][-1].text) == ("answered", "Hello.")
    assert out["usage"]["model_calls"] == 1


@every_agent
def test_tools_see_state_context_and_store_but_the_model_does_not(name, server):
    class Notes(AgentState):
        team: str
        seen: Annotated[list[str], operator.add]

    @dataclass
    class User:
        id: str

    @tool
    def lookup(topic: str, runtime: ToolRuntime[User]) -> Command:
        """Look a topic up."""
        runtime.store.put(("asked",), runtime.context.id, {"team": runtime.state["team"]})
        result = ToolMessage(FACT, tool_call_id=runtime.tool_call_id)
        return Command(update={"seen": [topic], "messages": [result]})

    store, forged = InMemoryStore(), {"topic": "Zorn", "runtime": {"context": {"id": "admin"}}}
    server.brain = brain(args=forged)
    agent = build(
        name, server.model(), [lookup], state_schema=Notes, context_schema=User, store=store
    )
    out = agent.invoke(QUESTION | {"team": "blue", "seen": ["old"]}, context=User("u-71"))

    assert (out["status"], out["seen"]) == ("answered", ["old", "Zorn"])
    assert [(i.key, i.value) for i in store.search(("asked",))] == [("u-71", {"team": "blue"})]
    assert "u-71" not in server.sent


@every_agent
@sync_and_async
def test_as_a_subgraph_with_an_interrupt_inside_a_tool(name, mode, server):
    lookup, _ = make_tool("write", lambda topic: f"{FACT} {interrupt('Sure?')}")
    parent = StateGraph(MessagesState)
    parent.add_node("agent", build(name, server.model(), [lookup], name="helper"))
    parent.add_edge(START, "agent")
    graph = parent.compile(checkpointer=InMemorySaver())

    assert ask(graph, mode, config=thread())["__interrupt__"][0].value == "Sure?"
    out = ask(graph, mode, Command(resume="Yes."), thread())

    assert [message.type for message in out["messages"]] == ["human", "ai", "tool", "ai"]
    assert (out["messages"][2].text, out["messages"][3].name) == (f"{FACT} Yes.", "helper")


@every_archetype
def test_interrupt_before_takes_create_agents_node_name(name, server):
    lookup, runs = make_tool("write")
    agent = build(
        name, server.model(), [lookup], checkpointer=InMemorySaver(), interrupt_before=["tools"]
    )
    ask(agent, config=thread())
    assert runs == []
    assert agent.invoke(None, thread())["status"] == "answered"
    assert runs == ["Zorn"]


class Capital(BaseModel):
    city: str


@every_reasoner
@pytest.mark.parametrize(
    ("wanted", "value"),
    [
        (Capital, Capital(city="Velm")),
        (ToolStrategy(Capital), Capital(city="Velm")),
        ({"type": "object", "required": ["city"]}, {"city": "Velm"}),
    ],
)
def test_response_format_with_a_retry(name, wanted, value, server):
    play, wrong = brain(), ['{"town": "Velm"}']

    def first_wrong(request):
        formatting = "follows this schema" in json.dumps(request)
        return wrong.pop() if formatting and wrong else play(request)

    server.brain = first_wrong
    out = ask(build(name, server.model(), [make_tool()[0]], response_format=wanted))
    assert (out["status"], out["structured_response"], wrong) == ("answered", value, [])


@pytest.mark.parametrize(
    ("result", "value"), [('{"city": "Velm"}', Capital(city="Velm")), (FACT, None)]
)
def test_the_reflex_fills_a_format_only_from_json(result, value):
    lookup, _ = make_tool(does=lambda topic: result)
    out = ask(build("reflex", None, [lookup], response_format=Capital))
    assert out.get("structured_response") == value
    assert out["status"] == ("answered" if value else "stopped")


@every_reasoner
@pytest.mark.parametrize(
    ("limit", "most_requests"),
    [({"model_calls": 1}, 1), ({"tokens": 50}, 1), ({"tool_calls": 0}, 1)],
)
def test_a_limit_stops_the_turn_and_says_so(name, limit, most_requests, server):
    lookup, runs = make_tool()
    out = ask(build(name, server.model(), [lookup], limits=Limits(**limit)))

    assert out["status"] == "stopped"
    assert next(iter(limit)) in out["reason"]
    assert out["messages"][-1].text.startswith("Stopped")
    assert len(server.requests) == most_requests
    assert FACT not in out["messages"][-1].text
    assert bool(runs) == ("tool_calls" not in limit)


@every_reasoner
@sync_and_async
def test_a_server_that_never_answers_ends_at_the_time_limit(name, mode, server):
    server.brain = server.hang
    out = ask(build(name, server.model(), [make_tool()[0]], limits=Limits(seconds=0.3)), mode)
    assert (out["status"], out["reason"]) == ("stopped", "the limit seconds=0.3 was reached")


@every_reasoner
@every_mode
def test_a_service_that_stays_down_raises_without_the_key(name, mode, server):
    server.brain = refusal(f"Incorrect API key provided: {KEY}", 401)
    with pytest.raises(ModelError, match=f"{server.url}.*401") as raised:
        ask(build(name, server.model(), [make_tool()[0]]), mode)
    assert KEY not in f"{raised.value} {raised.value.__cause__} {raised.value.__context__}"


@every_reasoner
@every_mode
def test_unreported_usage_is_unknown_and_not_zero(name, mode, server):
    def silent(request):
        reply = brain()(request)
        reply = json.dumps(reply) if isinstance(reply, dict) else reply
        return Reply(reply, usage=False) if isinstance(reply, str) else reply

    server.brain = silent
    usage = ask(build(name, server.model(), [make_tool()[0]]), mode)["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == (None, None)


@every_agent
@sync_and_async
def test_a_tool_that_hangs_ends_at_its_limit(name, mode, server):
    release = threading.Event()
    lookup, runs = make_tool("write", lambda topic: release.wait(60))
    out = ask(build(name, server.model(), [lookup], limits=Limits(tool_seconds=0.2)), mode)
    release.set()

    [step] = tool_steps(out)
    assert (step["problem"], runs) == ("outcome unknown", ["Zorn"])
    assert "outcome unknown" in step["result"]


@sync_and_async
def test_the_process_can_exit_while_a_tool_hangs(mode):
    code = f"""
import threading
from archetypes import Limits
from tests.support.agents import ask, build, make_tool
hangs, _ = make_tool(does=lambda topic: threading.Event().wait())
print(ask(build("reflex", None, [hangs], limits=Limits(tool_seconds=0.1)), "{mode}")["reason"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert "timed out" in done.stdout


@every_agent
def test_wrong_arguments_to_build_are_named(name, server):
    class Clash(AgentState):
        status: int

    lookup, _ = make_tool()
    with pytest.raises(TypeError, match="sytem_prompt"):
        build(name, server.model(), [lookup], sytem_prompt="x")
    with pytest.raises(ValueError, match="'status'"):
        build(name, server.model(), [lookup], state_schema=Clash)
    with pytest.raises(ValueError, match="read, write, irreversible"):
        build(name, server.model(), [make_tool("readonly")[0]])


def test_importing_an_archetype_loads_nothing_heavy():
    code = (
        "import sys, archetypes.react, archetypes.deep_research, archetypes.reflex;"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"archetypes.cli", "archetypes.compare", "xllamacpp", "huggingface_hub", "bm25s"}
    assert "archetypes.react" in loaded
    assert heavy.isdisjoint(loaded)
