from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from archetypes import react, registry
from archetypes.errors import InputError
from tests.support.agents import make_tool
from tests.support.comparing import column
from tests.support.server import Reply, call


def graph_of(node, **options):
    return (
        StateGraph(MessagesState).add_node(node).add_edge(START, node.__name__).compile(**options)
    )


def test_a_builder_gets_the_model_and_the_tools(run):
    Path("mine.py").write_text(
        "from langchain.agents import create_agent\n"
        "def build(llm, kit):\n    return create_agent(llm, kit)\n"
    )
    [result] = run(agents="mine:build", tools="kit:lookup", limit=1).results()
    assert (result["agent"], result["archetype"], result["score"]) == ("mine:build", None, 1)
    assert list(result["usage"].values()) == [2, 1, 200, 20]
    assert (
        [step["node"] for step in result["steps"]] == result["path"] == ["model", "tools", "model"]
    )
    assert result["steps"][1]["call"]["args"] == {"topic": "Zorn"}


def test_calls_that_leave_no_message_are_counted_and_priced_by_their_own_model(run, server):
    large = server.model()
    small = ChatOpenAI(model="small", base_url=server.url, api_key="unused")

    def draft_then_answer(state):
        small.invoke("Draft it.")
        return {"messages": [large.invoke(state["messages"])]}

    graph = graph_of(draft_then_answer, checkpointer=InMemorySaver(), name="mine")
    result = run(agents=[graph], model="local:absent", prices=["test=10,0", "small=1,0"])
    assert column(result, "model_calls", "mine") == [2, 2]
    assert column(result, "cost") == pytest.approx([1100e-6] * 2)
    assert {len(request["messages"]) for request in server.requests} == {1}  # a thread for each


def test_a_graph_that_is_only_async_runs(run, server):
    model = server.model()

    async def answer(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    result = run(agents=[graph_of(answer)])
    assert (column(result, "score"), column(result, "input_tokens")) == ([1, 0], [100, 100])


def test_a_graph_with_no_call_that_can_be_seen_is_not_taken_for_free(run):
    def answer(state):
        return {"messages": [("ai", "Velm")]}

    result = run(agents=[graph_of(answer)], prices="1,1")
    assert (column(result, "score"), column(result, "cost")) == ([1, 0], [None, None])


def test_a_graph_is_held_to_the_limits(run, server):
    server.brain = lambda _: Reply(calls=[call("lookup", {"topic": "Zorn"})])
    result = run(agents=[create_agent], tools="kit:lookup", limits={"model_calls": 3}, limit=1)
    assert (column(result, "status"), len(server.requests)) == (["stopped"], 3)


@pytest.mark.parametrize("limit", ["recursion_limit", "model calls", "tool calls"])
def test_a_graph_that_reaches_a_limit_of_its_own_is_stopped(run, server, limit):
    def build(model, tools):
        middleware = {
            "model calls": [ModelCallLimitMiddleware(run_limit=2, exit_behavior="error")],
            "tool calls": [ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")],
        }
        if limit in middleware:
            return create_agent(model, tools, middleware=middleware[limit])
        return create_agent(model, tools).with_config(recursion_limit=4)

    server.brain = lambda _: Reply(calls=[call("lookup", {"topic": "Zorn"})])
    [result] = run(agents=[build], tools="kit:lookup", limit=1).results()
    assert (result["status"], result["score"], result["usage"]["model_calls"]) == ("stopped", 0, 2)
    assert limit in result["reason"]


@pytest.mark.parametrize("build", [create_agent, react.build])
def test_a_graphs_own_tools_are_guarded_and_it_is_run_only_once(run, server, build):
    graph = build(server.model(), [make_tool(None)[0]])
    with pytest.raises(InputError, match=r"unmarked: lookup\."):
        run(agents=[graph])
    for _ in range(2):
        graph = build(server.model(), [make_tool(None)[0]])
        result = run(agents=[graph], read_only="lookup", limit=1)
    assert (column(result, "score"), len(server.requests)) == ([1], 2)
    run(agents=[build(server.model(), [], system_prompt="New.")], limit=1)
    assert len(server.requests) == 3


def test_a_graph_that_fails_is_an_error_and_not_a_wrong_answer(run):
    def fails(state):
        raise KeyError("customer")

    result = run(agents=[graph_of(fails)], limit=1)
    assert (column(result, "reason"), column(result, "score")) == (["KeyError: 'customer'"], [None])


def test_a_plug_in_that_is_a_plain_graph_is_measured_like_the_users_own(run, monkeypatch):
    stock = registry.Entry("stock", "langchain.agents:create_agent", summary="The stock loop.")
    monkeypatch.setattr(registry, "_plug_ins", lambda: {"stock": stock})
    [result] = run(agents="stock", tools="kit:lookup", limit=1).results()
    assert (result["agent"], result["archetype"], result["score"]) == ("stock", "stock", 1)
    assert list(result["usage"].values()) == [2, 1, 200, 20]
