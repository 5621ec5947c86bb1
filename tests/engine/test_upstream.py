"""Each private name of LangChain and LangGraph that we use still means what we take it to mean."""

import ast
import asyncio
import re
from pathlib import Path

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import RESUME
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, interrupt

from archetypes._engine import upstream
from tests.support.agents import QUESTION, make_tool, thread

ROOT = Path(__file__).parents[2]
THEIR_MEMBERS = {
    name
    for each in (ChatOpenAI, StructuredTool, ToolNode([]), Pregel, InMemorySaver, AIMessage)
    for name in dir(each)
    if re.match(r"_[a-z]", name)
} - {"_generate", "_agenerate", "_identifying_params"}  # LangChain documents these for subclasses
THEIR_KEYS = re.compile(r"__(pregel|resume|can_jump)\w+|checkpoint_map|lc_source|send_stream")


def graph_of(node, saver=None):
    graph = StateGraph(MessagesState).add_node("only", node).add_edge(START, "only")
    return graph.compile(checkpointer=saver)


def seen_in_a_node(look, saver=None, **options):
    seen = []
    graph_of(lambda state, config: seen.append(look(config)), saver).invoke(
        QUESTION, thread(), **options
    )
    return seen[0]


def private_names_in(file):
    """Private imports, members of LangChain's classes on another object, and reserved keys."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(node, 'module', '')}.{a.name}".lstrip(".") for a in node.names]
            yield from (path for path in paths if path.startswith("lang") and "._" in path)
        elif isinstance(node, ast.Attribute) and node.attr in THEIR_MEMBERS:
            if ast.unparse(node.value) not in ("self", "super()"):
                yield node.attr
        elif isinstance(node, ast.Constant) and (
            node.value in THEIR_MEMBERS or THEIR_KEYS.fullmatch(str(node.value))
        ):
            yield node.value


def test_no_other_file_uses_a_private_name():
    files = [*ROOT.glob("archetypes/**/*.py"), *ROOT.glob("shared_tools/**/*.py")]
    users = {file.relative_to(ROOT).as_posix() for file in files if any(private_names_in(file))}
    assert users == {"archetypes/_engine/upstream.py"}


def test_merge_messages_adds_replaces_and_removes_by_id():
    writes = [[HumanMessage("c", id="3"), HumanMessage("b", id="1")], [RemoveMessage(id="2")]]
    merged = upstream.merge_messages([HumanMessage("a", id=n) for n in "12"], writes)
    assert [message.text for message in merged] == ["b", "c"]


def test_a_node_reads_the_state_its_checkpoint_and_the_durability():
    saver = InMemorySaver()
    config = seen_in_a_node(lambda config: config, saver, durability="exit")
    state = seen_in_a_node(lambda config: upstream.read_state(config, ["messages"]))

    assert [message.type for message in state["messages"]] == ["human"]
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


def test_the_handler_of_astream_events_is_told_from_others():
    seen = []

    async def listen():
        graph = graph_of(lambda state, config: seen.extend(config["callbacks"].handlers))
        async for _ in graph.astream_events(QUESTION, {"callbacks": [BaseCallbackHandler()]}):
            pass

    asyncio.run(listen())
    assert sorted(map(upstream.is_event_stream, seen)) == [False, True]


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

    assert (upstream.NO_TASK, RESUME, "bare") in writes
    assert (seen[0], seen[1][0], seen[2][1]) == ((None, {}), "bare", {question.id: "named"})


def test_whether_a_tool_has_an_async_form():
    @tool
    async def later() -> str:
        """Has only that."""

    class Plain(BaseTool):
        def _run(self):
            return ""

    class Both(Plain):
        async def _arun(self):
            return ""

    classes = [kind(name="any", description="Any.") for kind in (Plain, Both)]
    tools = [make_tool()[0], later, *classes]
    assert [upstream.has_async(each) for each in tools] == [False, True, False, True]
