"""What the author of a seventh archetype meets: it works, or the error says why not."""

import asyncio
import inspect

import pytest
from langchain.agents import AgentState, create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.stream import StreamTransformer
from langgraph.types import Command

from archetypes import Limits, kit
from archetypes.kit import Action, AgentGraph, InputError, Options, Role, Scratch, Verdict
from archetypes.models import ScriptedModel
from tests.support.agents import (
    FACT,
    QUESTION,
    ask,
    build,
    every_agent,
    every_archetype,
    make_tool,
    sync_and_async,
    thread,
)


class Notes(Scratch):
    word: str = ""


def graph_of(*replies, **options):
    roles = {"judge": Role("Judge it.", Verdict)}
    model = ScriptedModel(replies=list(replies))
    return AgentGraph("seventh", model, [make_tool()[0]], options, roles=roles, state=Notes)


def say_word(state, run):
    return run.end(state.word)


@sync_and_async
def test_a_plain_function_is_a_node(mode):
    def look(state, run):
        run.call([Action(tool="lookup", args={"topic": run.question})])

    def tell(state, run):
        return run.end(run.results[0]["result"])

    graph = graph_of()
    graph.add_node(look, to="act")
    graph.add_tools("act", to="tell")
    graph.add_node(tell, to="finish")
    assert ask(graph.compile(), mode)["messages"][-1].text == FACT


@sync_and_async
def test_a_node_may_return_a_command(mode):
    class State(AgentState):
        team: str

    async def start(state, run):
        return Command(goto="say_word", update={"word": "Привет", "team": "blue"})

    graph = graph_of(state_schema=State)
    graph.add_node(start, to=["say_word", "finish"])
    graph.add_node(say_word, to="finish")
    out = ask(graph.compile(), mode)
    assert (out["messages"][-1].text, out["team"]) == ("Привет", "blue")


@pytest.mark.parametrize("seconds", [0, 0.001])
def test_a_node_that_awaits_something_of_its_own_needs_ainvoke(seconds):
    async def nap(state, run):
        await asyncio.sleep(seconds)
        return run.end("Awake.")

    graph = graph_of()
    graph.add_node(nap, to="finish")
    assert ask(graph.compile(), "ainvoke")["status"] == "answered"
    with pytest.raises(InputError, match=r"nap awaits something.*use ainvoke"):
        ask(graph.compile())


@pytest.mark.parametrize(
    ("wire", "message"),
    [
        (lambda g: g.add_node(say_word, to="finnish"), "goes to 'finnish'; the nodes are"),
        (lambda g: g.add_node(lambda state, run: None, to="finish"), "needs a name"),
        (lambda g: g.add_node(say_word, to="finish", depth=2), "must take.*'depth'"),
        (lambda g: g.add_node(say_word, name="review", to="finish"), "already a node"),
        (lambda g: g.add_tools("act", to="finish"), "no node to start at"),
        (lambda g: [g.add_node(say_word, name=n, to="finish") for n in "ab"], "leads to 'b'"),
    ],
)
def test_wrong_wiring_is_found_before_any_run(wire, message):
    with pytest.raises(InputError, match=message):
        wire(graph := graph_of())
        graph.compile()


async def asks_nobody(state, run):
    await run.ask("jduge")


def forgets_the_tools_node(state, run):
    run.call([Action(tool="lookup", args={"topic": "a"})])


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (lambda state, run: "elsewhere", "returned 'elsewhere', but may go only to finish"),
        (lambda state, run: {"word": "a"}, "may go only to finish"),
        (lambda state, run: Command(update={"wrod": "a"}), "'wrod', which is not in the state"),
        (lambda state, run: "finish", "with no answer; return run.end"),
        (asks_nobody, "unknown role 'jduge'; the graph has judge"),
        (forgets_the_tools_node, "must go to a node that runs them"),
    ],
)
def test_a_wrong_step_is_named(node, message):
    graph = graph_of()
    graph.add_node(node, name="start", to="finish")
    with pytest.raises(InputError, match=message):
        ask(graph.compile())


def test_a_new_archetype_has_roles_limits_and_a_trace_with_no_code_for_them():
    async def judge(state, run):
        verdict = await run.ask("judge")
        return run.end(verdict.why) if verdict.ok else "judge"

    graph = graph_of(*[{"ok": False}] * 9, limits=Limits(model_calls=2))
    graph.add_node(judge, to=["judge", "finish"])
    out = ask(graph.compile())
    assert (out["status"], [step["role"] for step in out["steps"]]) == ("stopped", ["judge"] * 2)


def test_build_takes_each_argument_of_the_installed_create_agent():
    theirs = set(inspect.signature(create_agent).parameters) - {"model", "tools"}
    assert theirs <= set(Options.__annotations__)


@every_archetype
@pytest.mark.filterwarnings("ignore:.*stream_events")
def test_a_stream_transformer_sees_the_run(name, server):
    seen = []

    class Watcher(StreamTransformer):
        def init(self):
            return {}

        def process(self, event):
            seen.append(event["method"])
            return True

    agent = build(name, server.model(), [make_tool()[0]], transformers=[Watcher])
    assert agent.stream_events(QUESTION, version="v3").output["status"] == "answered"
    assert "values" in seen


@every_agent
def test_a_client_of_the_graph_sees_none_of_our_own_keys(name, server):
    agent = build(name, server.model(), [make_tool("write")[0]], checkpointer=InMemorySaver())
    seen = list(agent.stream(QUESTION, thread(), stream_mode=["values", "updates", "tasks"]))
    seen += [snapshot.values for snapshot in agent.get_state_history(thread())]
    seen += [agent.get_input_jsonschema(), agent.get_output_jsonschema()]

    assert "status" in str(seen)
    assert "archetypes_" not in str(seen)


def test_every_name_of_the_kit_imports_and_is_documented():
    for name in kit.__all__:
        exported = getattr(kit, name)
        if inspect.isclass(exported) or inspect.isfunction(exported):
            assert exported.__doc__, name
