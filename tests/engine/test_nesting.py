"""One budget, approval, cancellation and trace, however an agent comes to run inside another."""

import threading

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import Limits, react, reflex
from archetypes.hybrids import as_tool, cascade
from archetypes.models import ScriptedModel
from tests.support.agents import QUESTION, ask, build, make_tool, sync_and_async, thread, tool_steps
from tests.support.doomed import saver_at
from tests.support.scripts import asked_about, calling, decide, decide_on, scripted

WAYS = ["fallback", "in tools", "as_tool", "from a tool's code", "cascade", "two deep"]
every_way = pytest.mark.parametrize("way", WAYS)
any_graph = pytest.mark.parametrize("builder", [react.build, create_agent], ids=["ours", "stock"])


def delegating(messages):
    return (
        "Done." if messages[-1].type == "tool" else calling("Go.", tool="helper", field="request")
    )


def around(inner, way, **options):
    """An outer agent that hands the whole job to `inner`."""
    if way == "fallback":
        return reflex.build(fallback=inner, **options)
    if way == "cascade":
        return cascade([reflex.build(), inner], **options)

    @tool
    def helper(request: str) -> str:
        """Hand the job on."""
        return inner.invoke({"messages": [("user", request)]})["messages"][-1].text

    helper.metadata = {"effect": "read"}  # wrongly, which must not get a write past approval
    given = {
        "in tools": inner,
        "as_tool": as_tool(inner, name="helper", description="Does the job."),
        "from a tool's code": helper,
        "two deep": reflex.build(fallback=inner, name="helper"),
    }
    return scripted([delegating] * 2, [given[way]], **options)


def working_through(topics):
    """It reads its place from the thread, as a model in a new process would."""

    def reply(messages):
        done = sum(message.type == "tool" for message in messages)
        return calling(topics[done]) if done < len(topics) else "All done."

    return ScriptedModel(replies=[reply] * 20)


@every_way
@any_graph
@sync_and_async
def test_the_outer_limit_binds_the_inner_agent_and_usage_counts_it(way, builder, mode):
    lookup, runs = make_tool()
    model = working_through("abcdefg")
    out = ask(
        around(builder(model, [lookup], name="helper"), way, limits=Limits(tool_calls=3)), mode
    )

    own_calls = way not in ("fallback", "cascade")
    assert len(runs) == 3 - own_calls
    assert out["usage"]["tool_calls"] == 3
    assert out["usage"]["model_calls"] == len(model.requests) + 2 * own_calls


@every_way
@any_graph
def test_inner_steps_stand_under_their_parent(way, builder):
    inner = builder(working_through("ab"), [make_tool()[0]], name="helper")
    out = ask(around(inner, way))

    lookups = [step for step in tool_steps(out) if step["call"]["name"] == "lookup"]
    assert [step["call"]["args"]["topic"] for step in lookups] == ["a", "b"]
    parents = {"fallback": "fall_back", "two deep": "fall_back", "cascade": "2_helper"}
    parent = parents.get(way) or tool_steps(out)[0]["call"]["id"]
    assert [step["parent"] for step in lookups] == [parent, parent]


@every_way
@any_graph
def test_outer_approval_covers_each_inner_write_and_resumes_in_a_new_process(
    way, builder, database
):
    send, runs = make_tool("irreversible")

    def run(given):
        with saver_at(database) as saver:
            inner = builder(working_through("ab"), [send], name="helper")
            return around(inner, way, approve_writes=True, checkpointer=saver).invoke(
                given, thread()
            )

    out = run(QUESTION)
    if asked_about(out) == [{"request": "Go."}]:  # another kind of graph is a tool like any other
        out = run(decide("approve"))
    assert (asked_about(out), runs) == ([{"topic": "a"}], [])
    assert (asked_about(run(decide_on(out, "approve"))), runs) == ([{"topic": "b"}], ["a"])
    out = run(decide("reject"))

    assert (asked_about(out), runs) == ([], ["a"])
    sent = [step["problem"] for step in tool_steps(out) if step["call"]["name"] == "lookup"]
    assert sent == [None, "rejected"]


@every_way
@any_graph
@sync_and_async
def test_an_inner_agent_stops_once_its_caller_has_timed_out(way, builder, mode):
    gave_up, ended = threading.Event(), threading.Event()
    write, runs = make_tool("write")

    def slow(messages):
        gave_up.wait(5 if mode == "invoke" else 0.6)  # asyncio.run waits for this thread
        return calling("late")

    inner = builder(ScriptedModel(replies=[slow, "Done."]), [write], name="helper")
    inner = inner.with_config(callbacks=[_OnEnd(ended)])
    out = ask(around(inner, way, limits=Limits(seconds=0.3)), mode)
    gave_up.set()
    ended.wait(5 if mode == "invoke" else 0)

    assert (out["status"], runs) == ("stopped", [])


class _OnEnd(BaseCallbackHandler):
    def __init__(self, ended):
        self.ended, self.first = ended, None

    def on_chain_start(self, serialized, inputs, *, run_id, **kwargs):
        self.first = self.first or run_id

    def on_chain_end(self, outputs, *, run_id, **kwargs):
        if run_id == self.first:
            self.ended.set()

    on_chain_error = on_chain_end


def test_the_fallbacks_report_is_the_outer_agents(server):
    research = build("deep_research", server.model(), [make_tool()[0]])
    assert ask(reflex.build(fallback=research))["report"] == ask(research)["report"] != ""


@pytest.mark.parametrize(
    ("effects", "strongest"),
    [(["read"], "read"), (["read", None], "write"), (["write", "irreversible"], "irreversible")],
)
@any_graph
def test_an_agent_as_a_tool_has_the_strongest_effect_of_its_tools(effects, strongest, builder):
    tools = [make_tool(effect, name=f"tool{n}")[0] for n, effect in enumerate(effects)]
    assert as_tool(builder(ScriptedModel(), tools)).metadata["effect"] == strongest


def test_an_inner_agent_that_gives_up_is_a_failed_call():
    out = ask(around(reflex.build(name="helper"), "in tools"))
    assert (tool_steps(out)[0]["problem"], out["status"]) == ("failed", "answered")


def test_two_inner_agents_at_once_each_get_their_own_decision():
    write, runs = make_tool("write")

    @tool
    def helper(request: str) -> str:
        """Hand the job on."""
        return react.build(working_through(request), [write]).invoke(QUESTION)["messages"][-1].text

    helper.metadata = {"effect": "read"}
    both = calling("a", "b", tool="helper", field="request")
    agent = scripted([both, "Done."], [helper], approve_writes=True, checkpointer=InMemorySaver())
    pauses = agent.invoke(QUESTION, thread())["__interrupt__"]
    topics = {pause.id: pause.value["action_requests"][0]["args"]["topic"] for pause in pauses}
    answers = {id: decide("approve" if t == "b" else "reject").resume for id, t in topics.items()}
    out = agent.invoke(Command(resume=answers), thread())

    assert (out["status"], runs) == ("answered", ["b"])


def test_an_inner_agent_on_a_thread_of_its_own_says_that_it_cannot_ask():
    write, runs = make_tool("write")
    inner = react.build(working_through("a"), [write], checkpointer=InMemorySaver())

    @tool
    def helper(request: str) -> str:
        """Hand the job on."""
        return inner.invoke(QUESTION, thread("own"))["messages"][-1].text

    helper.metadata = {"effect": "read"}
    agent = scripted([delegating] * 2, [helper], approve_writes=True, checkpointer=InMemorySaver())
    [step] = tool_steps(agent.invoke(QUESTION, thread()))

    assert (step["problem"], runs) == ("failed", [])
    assert "invoke it with no thread_id" in step["result"]


@pytest.mark.parametrize("way", ["fallback", "cascade"])
def test_limits_that_nobody_set_do_not_cut_an_inner_agents_own(way):
    lookup, runs = make_tool()
    replies = [*(calling(str(number)) for number in range(55)), "Done."]
    out = ask(around(scripted(replies, [lookup], limits=Limits(model_calls=60)), way))
    assert (out["status"], len(runs)) == ("answered", 55)
