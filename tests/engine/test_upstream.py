"""Each private name of LangChain and LangGraph that we use still means what we take it to mean."""

import ast
import asyncio
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from archetypes._engine import upstream
from archetypes.models import ScriptedModel
from tests.support.agents import FACT, QUESTION, make_tool, thread
from tests.support.scripts import calling, decide
from tests.support.server import KEY

ROOT = Path(__file__).parents[2]


def graph_of(node, saver=None):
    graph = StateGraph(MessagesState).add_node("only", node).add_edge(START, "only")
    return graph.compile(checkpointer=saver)


def seen_in_a_node(look, saver=None, **options):
    seen = []
    graph_of(lambda state, config: seen.append(look(config)), saver).invoke(
        QUESTION, thread(), **options
    )
    return seen[0]


def test_no_other_file_imports_a_private_name():
    for file in [*ROOT.glob("archetypes/**/*.py"), *ROOT.glob("shared_tools/*.py")]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("lang"):
                path = ".".join([node.module, *(alias.name for alias in node.names)])
                assert "._" not in path or file.name == "upstream.py", file


def test_the_stock_transformers_are_those_of_create_agent():
    assert tuple(create_agent(ScriptedModel()).stream_transformers) == upstream.STOCK_TRANSFORMERS


def test_merge_messages_adds_replaces_and_removes_by_id():
    writes = [[HumanMessage("c", id="3"), HumanMessage("b", id="1")], [RemoveMessage(id="2")]]
    merged = upstream.merge_messages([HumanMessage("a", id=n) for n in "12"], writes)
    assert [message.text for message in merged] == ["b", "c"]


def test_a_node_has_a_sync_and_an_async_form():
    async def later(state):
        return {"messages": [AIMessage("async")]}

    graph = graph_of(
        upstream.as_node("only", lambda state: {"messages": [AIMessage("sync")]}, later)
    )
    assert graph.invoke(QUESTION)["messages"][-1].text == "sync"
    assert asyncio.run(graph.ainvoke(QUESTION))["messages"][-1].text == "async"


def test_a_node_reads_the_state_its_saver_its_checkpoint_and_the_durability():
    saver = InMemorySaver()
    config = seen_in_a_node(lambda config: config, saver, durability="exit")
    state = seen_in_a_node(lambda config: upstream.read_state(config, ["messages"]))

    assert [message.type for message in state["messages"]] == ["human"]
    assert upstream.saver_of(config) is saver
    assert list(upstream.checkpoints_of(config)) == [""]
    assert config["configurable"][upstream.DURABILITY] == "exit"


def test_a_subgraph_runs_under_the_number_that_it_is_given():
    places = []
    inner = graph_of(lambda state, config: places.append(config["configurable"]["checkpoint_ns"]))
    seen_in_a_node(lambda config: inner.invoke(QUESTION, upstream.with_subgraph_number(config, 7)))
    assert places[0].split("|")[1] == "7"


@pytest.mark.parametrize("number", [0, 2])
@pytest.mark.parametrize(("is_shown", "subgraphs"), [(True, False), (False, True)])
def test_a_subgraph_is_let_into_the_message_stream_or_kept_out(is_shown, subgraphs, number):
    inner = graph_of(lambda state: {"messages": [AIMessage("inner")]})

    def node(state):
        config = upstream.with_subgraph_number(ensure_config(), number)
        var_child_runnable_config.set(upstream.with_subgraph_stream(config, number, is_shown))
        inner.invoke(QUESTION)

    parts = list(graph_of(node).stream(QUESTION, stream_mode="messages", subgraphs=subgraphs))
    assert len(parts) == is_shown


def test_where_questions_and_their_answers_are_kept():
    saver, seen = InMemorySaver(), []

    def node(state, config):
        seen.append((upstream.bare_answer(config), dict(upstream.answers_by_id(config))))
        upstream.withhold_bare_answer(config)
        interrupt("Sure?")

    graph = graph_of(node, saver)
    [question] = graph.invoke(QUESTION, thread())["__interrupt__"]
    assert "__interrupt__" in graph.invoke(Command(resume="bare"), thread())
    writes = saver.get_tuple(thread()).pending_writes
    assert "__interrupt__" not in graph.invoke(Command(resume={question.id: "named"}), thread())

    assert (*upstream.BARE_ANSWER, "bare") in writes
    assert upstream.PAUSED in [channel for _, channel, _ in writes]
    assert (seen[0], seen[1][0], seen[2][1]) == ((None, {}), "bare", {question.id: "named"})


def test_what_stock_middleware_leaves_in_a_thread():
    assert upstream.SCANNED_MESSAGES in stock.PIIMiddleware("email").state_schema.__annotations__
    hook = stock.ModelCallLimitMiddleware(run_limit=1).before_model
    assert upstream.allowed_jumps(hook) == ["end"]

    approval = stock.HumanInTheLoopMiddleware({"lookup": True})
    model, saver = ScriptedModel(replies=[calling("a"), "No."]), InMemorySaver()
    agent = create_agent(model, [make_tool()[0]], middleware=[approval], checkpointer=saver)
    agent.invoke(QUESTION, thread())
    messages = agent.invoke(decide("reject"), thread())["messages"]
    assert [upstream.is_reviewers_answer(m) for m in messages] == [False, False, True, False]

    summarizer = stock.SummarizationMiddleware(
        ScriptedModel(replies=["So far."]), trigger=("messages", 2), keep=("messages", 1)
    )
    agent = create_agent(ScriptedModel(replies=["Yes."]), middleware=[summarizer])
    shortened = agent.invoke({"messages": [*messages, HumanMessage("Well?")]})["messages"]
    assert [upstream.is_summary(message) for message in shortened] == [True, False, False]


def test_a_tool_node_runs_one_call_and_knows_what_a_tool_is_given():
    @tool
    async def stateful(runtime: ToolRuntime) -> str:
        """Sees the state."""
        return ""

    lookup, requests = make_tool()[0], []

    def keep(request, run):
        requests.append(request)
        return run(request)

    node = ToolNode([lookup, stateful], wrap_tool_call=keep)
    graph_of(node).invoke({"messages": [calling("a")]})

    assert upstream.run_tool(node, requests[0], {}).text == FACT
    assert asyncio.run(upstream.arun_tool(node, requests[0], {})).text == FACT
    assert [upstream.sees_state(node, name) for name in ("lookup", "stateful")] == [False, True]
    assert [upstream.has_async(each) for each in (lookup, stateful)] == [False, True]


def test_what_a_model_says_of_itself(server):
    model, streams = server.model(), []
    graph = graph_of(lambda state: streams.append(upstream.will_stream(model)))
    graph.invoke(QUESTION)
    list(graph.stream(QUESTION, stream_mode="messages"))

    assert streams == [False, True]
    assert {"openai", "anthropic", "bedrock_converse"} <= upstream.PROVIDERS
    assert (upstream.kind_of(model), upstream.settings_of(model)["model"]) == (
        "openai-chat",
        "test",
    )


def test_raw_replies_pass_through_our_readers(server):
    wholes, chunks = [], []
    kind = upstream.reading_through(
        ChatOpenAI, lambda raw: wholes.append(raw) or raw, lambda raw: chunks.append(raw) or raw
    )
    model = kind(model="test", base_url=server.url, api_key=KEY)

    assert model.invoke("Well?").text == "".join(piece.text for piece in model.stream("Well?"))
    assert (len(wholes), chunks[1]["choices"][0]["delta"]["content"]) == (1, "Vel")
