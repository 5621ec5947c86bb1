"""A late copy of a bare approval pays for nothing that cannot be taken back."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from archetypes import hybrids, planner_executor, react, reflex
from archetypes.errors import InputError
from archetypes.models import ScriptedModel
from tests.support.agents import action, ask, make_tool, sync_and_async, thread
from tests.support.scripts import asked_about, calling, decide, decide_on, scripted

ASKS = {"approve_writes": True}
SMALL, LARGE = [{"topic": "5"}], [{"topic": "5000"}]


def payer(pay, *amounts, make=react.build, **options):
    replies = [*map(calling, amounts or ["5", "5000"]), "Done."]
    return make(ScriptedModel(replies=replies), [pay], **options)


def boss(*clerks, **options):
    asks = [calling("Pay.", tool=clerk.name, field="request") for clerk in clerks]
    return scripted([*asks, "Done."], clerks, **options)


def wrapped(agent):
    @tool
    def clerk(request: str) -> str:
        """Hand the job on."""
        return agent.invoke({"messages": [("user", request)]})["messages"][-1].text

    clerk.metadata = {"effect": "read"}
    return clerk


def in_a_row(*agents, checkpointer):
    graph = StateGraph(MessagesState).add_sequence([(str(n), a) for n, a in enumerate(agents)])
    return graph.add_edge(START, "0").compile(checkpointer=checkpointer)


def two_clerks(pay, **options):
    return [payer(pay, amount, name=f"pays_{amount}", **options) for amount in ("5", "5000")]


PLACES = {
    "alone": lambda pay, **saved: payer(pay, **ASKS, **saved),
    "a cascade": lambda pay, **saved: hybrids.cascade([payer(pay)], **ASKS, **saved),
    "a route that does not ask itself": lambda pay, **saved: hybrids.route(
        {"a": payer(pay, **ASKS)}, lambda messages: "a", **saved
    ),
    "a fallback": lambda pay, **saved: reflex.build(fallback=payer(pay), **ASKS, **saved),
    "a tool": lambda pay, **saved: boss(payer(pay, name="clerk"), **ASKS, **saved),
    "two tools": lambda pay, **saved: boss(*two_clerks(pay), **ASKS, **saved),
    "three deep": lambda pay, **saved: hybrids.cascade([boss(*two_clerks(pay))], **ASKS, **saved),
    "create_agent in a tool": lambda pay, **saved: boss(
        wrapped(payer(pay, make=create_agent)), **ASKS, **saved
    ),
    "a subgraph": lambda pay, **saved: in_a_row(payer(pay, **ASKS), **saved),
    "two subgraphs": lambda pay, **saved: in_a_row(*two_clerks(pay, **ASKS), **saved),
}


def at_second_pause(make, effect="irreversible", mode="invoke", **settings):
    pay, paid = make_tool(effect)
    agent = make(pay, checkpointer=InMemorySaver())
    assert asked_about(ask(agent, mode, config=thread(), **settings)) == SMALL
    out = ask(agent, mode, decide("approve"), thread(), **settings)
    assert (asked_about(out), paid) == (LARGE, ["5"])
    return agent, out, paid


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("mode", "durability"), [("invoke", None), ("ainvoke", None), ("invoke", "exit")]
)
def test_it_is_refused_with_the_id_and_the_thread_stays_paused(place, mode, durability):
    agent, out, paid = at_second_pause(PLACES[place], mode=mode, durability=durability)
    [pause] = out["__interrupt__"]

    for _ in range(2):
        with pytest.raises(InputError, match=pause.id):
            ask(agent, mode, decide("approve"), thread(), durability=durability)
    assert (agent.get_state(thread()).interrupts, paid) == ((pause,), ["5"])
    assert ask(agent, mode, None, thread(), durability=durability)["__interrupt__"] == [pause]

    out = ask(agent, mode, decide_on(out, "approve"), thread(), durability=durability)
    assert (out["messages"][-1].text, paid) == ("Done.", ["5", "5000"])


@pytest.mark.parametrize("place", PLACES)
def test_a_write_that_can_be_taken_back_takes_a_bare_approval(place):
    agent, _, paid = at_second_pause(PLACES[place], "write")
    agent.invoke(decide("approve"), thread())
    assert paid == ["5", "5000"]


@pytest.mark.parametrize("place", ["alone", "a tool"])
@pytest.mark.parametrize(
    ("answer", "then"),
    [
        (decide("reject"), []),
        (decide("edit", edited_action={"name": "lookup", "args": {"topic": "50"}}), ["50"]),
    ],
)
def test_a_bare_refusal_or_edit_is_taken(place, answer, then):
    agent, _, paid = at_second_pause(PLACES[place])
    assert (agent.invoke(answer, thread())["status"], paid) == ("answered", ["5", *then])


def test_the_users_own_middleware_resumes_as_in_create_agent():
    own = [HumanInTheLoopMiddleware({"lookup": True})]
    agent, _, paid = at_second_pause(lambda pay, **saved: payer(pay, middleware=own, **saved))
    agent.invoke(decide("approve"), thread())
    assert paid == ["5", "5000"]


@sync_and_async
def test_each_turn_has_its_first_pause_however_often_it_is_shown(mode):
    pay, paid = make_tool("irreversible")
    replies = [calling("5"), "Done.", calling("5000"), "Done."]
    agent = hybrids.cascade([scripted(replies, [pay])], checkpointer=InMemorySaver(), **ASKS)
    for _ in range(2):
        ask(agent, mode, config=thread())
        ask(agent, mode, None, thread())
        ask(agent, mode, decide("approve"), thread())
    assert paid == ["5", "5000"]


def test_a_question_for_each_call_is_guarded_too():
    pay, paid = make_tool("irreversible")
    own = [HumanInTheLoopMiddleware({}, interrupt_mode="per_call")]
    agent = payer(pay, middleware=own, checkpointer=InMemorySaver(), **ASKS)
    agent.invoke({"messages": ["Pay."]}, thread())
    [pause] = agent.invoke(Command(resume={"type": "approve"}), thread())["__interrupt__"]
    with pytest.raises(InputError, match=pause.id):
        agent.invoke(Command(resume={"type": "approve"}), thread())
    assert paid == ["5"]


def test_a_late_approval_of_a_plan_is_no_answer_about_its_write():
    pay, paid = make_tool("irreversible")
    model = ScriptedModel(replies=[{"steps": [action("lookup", topic="5")]}, "Done."])
    saved = {"checkpointer": InMemorySaver(), "review_plan": True}
    agent = planner_executor.build(model, [pay], **ASKS, **saved)
    agent.invoke({"messages": ["Pay."]}, thread())
    out = agent.invoke(Command(resume="approve"), thread())
    with pytest.raises(InputError, match=out["__interrupt__"][0].id):
        agent.invoke(Command(resume="approve"), thread())
    agent.invoke(decide_on(out, "approve"), thread())
    assert paid == ["5"]


def test_a_call_that_was_edited_in_the_thread_is_put_to_the_user_again():
    agent, out, paid = at_second_pause(PLACES["alone"])
    edited = AIMessage("", id=out["messages"][-1].id, tool_calls=calling("6000").tool_calls)
    agent.update_state(thread(), {"messages": [edited]})

    out = agent.invoke(decide("approve"), thread())
    assert (asked_about(out), paid) == ([{"topic": "6000"}], ["5"])
    agent.invoke(decide_on(out, "approve"), thread())
    assert paid == ["5", "6000"]
