"""What is particular to `cascade` and `route`. The contract's tests run on them too."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, SummarizationMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import Limits, react, reflex
from archetypes.errors import InputError
from archetypes.hybrids import cascade, route
from archetypes.models import ScriptedModel
from tests.support.agents import QUESTION, ask, build, make_tool, sync_and_async, thread, tool_steps
from tests.support.scripts import asked_about, calling, decide, said, scripted
from tests.support.server import refusal

any_graph = pytest.mark.parametrize("builder", [react.build, create_agent], ids=["ours", "stock"])


def texts(out):
    return [message.text for message in out["messages"] if message.type == "ai" and message.text]


def is_long(out):
    return len(out["messages"][-1].text) > 5


@sync_and_async
@any_graph
@pytest.mark.parametrize(
    ("cheap", "reply"), [("Long enough.", "Long enough."), ("No.", "Thorough.")]
)
def test_a_cascade_goes_on_only_when_the_answer_will_not_do(cheap, reply, builder, mode):
    agents = [builder(ScriptedModel(replies=[text]), []) for text in (cheap, "Thorough.")]
    out = ask(cascade(agents, accept=is_long), mode)

    assert (out["status"], texts(out)) == ("answered", [reply])
    assert out["usage"]["model_calls"] == 1 + (cheap != reply)


def test_a_cascade_goes_on_past_a_stop_and_past_a_model_that_is_down(server):
    server.brain = refusal("Down.", 401)
    stops = scripted([], limits=Limits(model_calls=0))
    out = ask(cascade([stops, build("react", server.model(), []), scripted(["Velm"])]))
    assert (out["status"], texts(out)) == ("answered", ["Velm"])


@pytest.mark.parametrize("subgraphs", [False, True])
def test_the_stream_has_no_token_of_an_answer_that_was_passed_over(subgraphs, server):
    server.script = ["No.", "A thorough answer."]
    agent = cascade([build("react", server.model(), []) for _ in "ab"], accept=is_long)
    parts = list(agent.stream(QUESTION, stream_mode="messages", subgraphs=subgraphs))
    pieces = [(part[1] if subgraphs else part)[0].text for part in parts]

    assert "".join(pieces) == "A thorough answer."
    assert len(pieces) > 3


def test_the_stream_has_an_accepted_answer_once(server):
    server.script = ["Long enough."]
    agent = cascade([build("react", server.model(), []), scripted([])], accept=is_long)
    assert [m.text for m, _ in agent.stream(QUESTION, stream_mode="messages")] == ["Long enough."]


def test_tokens_stream_through_a_route_within_a_route(server):
    inner = route({"a": build("react", server.model(), [make_tool()[0]])}, by=lambda _: "a")
    parts = route({"a": inner}, by=lambda _: "a").stream(QUESTION, stream_mode="messages")
    assert [m.text for m, _ in parts if m.text][1:] == ["Vel", "m"]


@any_graph
@pytest.mark.parametrize("effect", ["write", "irreversible", None])
def test_a_later_agent_is_told_of_each_write_and_cannot_repeat_it(effect, builder):
    pay, runs = make_tool(effect, lambda topic: f"Paid {topic}.")
    first = builder(ScriptedModel(replies=[calling("Анна"), "No."]), [pay])
    again = [calling("Анна"), calling("Анна"), calling("Bob"), calling("Анна"), "Both are paid."]
    model = ScriptedModel(replies=again)
    out = ask(cascade([first, react.build(model, [pay])], accept=is_long))

    assert runs == ["Анна", "Bob"]
    assert model.requests[0][-1].text == "Paid Анна."
    assert texts(out) == ["Both are paid."]
    assert [m.text for m in out["messages"]].count("Paid Анна.") == 1


def test_a_later_graph_of_another_kind_is_stopped_before_it_repeats_a_write():
    pay, runs = make_tool("write")
    stock = create_agent(ScriptedModel(replies=[calling("a"), "Paid again."]), [pay])
    out = ask(cascade([scripted([calling("a"), "No."], [pay]), stock], accept=is_long))

    assert (runs, out["status"]) == (["a"], "stopped")
    assert "may have changed something: lookup" in out["messages"][-1].text


@pytest.mark.parametrize("name", ["planner_executor", "self_ask", "reflection", "deep_research"])
def test_any_archetype_is_told_of_an_earlier_write(name, server):
    pay, runs = make_tool("write", name="pay")
    first = scripted([calling("Invoice-7", tool="pay"), "No."], [pay])
    ask(cascade([first, build(name, server.model(), [make_tool()[0], pay])], accept=is_long))

    assert "Invoice-7" in str(server.requests[0])
    assert runs == ["Invoice-7"]


def test_a_later_agent_reads_afresh_and_is_not_shown_the_earlier_reads():
    lookup, runs = make_tool()
    model = ScriptedModel(replies=[calling("a"), "Long enough."])
    first = scripted([calling("a"), "No."], [lookup])
    ask(cascade([first, react.build(model, [lookup])], accept=is_long))
    assert (runs, len(model.requests[0])) == (["a", "a"], 1)


def test_a_write_that_the_user_rejected_is_not_put_to_them_by_the_next_agent():
    pay, runs = make_tool("write")
    agents = [scripted([calling("a"), text], [pay]) for text in ("No.", "It was not paid.")]
    agent = cascade(agents, is_long, approve_writes=True, checkpointer=InMemorySaver())
    agent.invoke(QUESTION, thread())
    out = agent.invoke(decide("reject"), thread())
    assert (asked_about(out), runs, out["status"]) == ([], [], "answered")


def test_a_last_agent_with_no_answer_names_the_earlier_writes():
    pay, _ = make_tool("write")
    out = ask(cascade([scripted([calling("a"), "No."], [pay]), reflex.build()], accept=is_long))

    assert out["status"] == "unanswered"
    assert out["messages"][-1].text.endswith("may have changed something: lookup.")
    assert len(tool_steps(out)) == 1


PLAN = {"steps": [{"tool": "lookup", "args": {"topic": "900"}}]}
EDIT = decide("edit", edited_action={"name": "lookup", "args": {"topic": "45"}})
OK, WRONG = {"ok": True}, {"ok": False, "why": "9000 moved"}


@pytest.mark.parametrize(
    ("name", "replies", "options", "answer", "paid", "told"),
    [
        (
            "planner_executor",
            [PLAN],
            {"review_plan": True},
            Command(resume="reject"),
            [],
            "rejected",
        ),
        ("react", [calling("900"), "No."], {"approve_writes": True}, EDIT, ["45"], "No."),
        ("reflection", [calling("900"), WRONG, "No.", OK], {}, None, [], "No."),
        ("reflection", [calling("900"), OK, WRONG, "No.", OK], {}, None, ["900"], "9000 moved"),
    ],
)
def test_a_cascade_ends_at_an_agent_that_was_overruled(name, replies, options, answer, paid, told):
    pay, runs = make_tool("write")
    first = build(name, ScriptedModel(replies=replies), [pay], **options)
    second = scripted([calling("900"), "All is well."], [pay])
    agent = cascade([first, second], lambda out: False, checkpointer=InMemorySaver())
    out = agent.invoke(QUESTION, thread())
    out = agent.invoke(answer, thread()) if answer else out

    assert runs == paid
    assert told in out["messages"][-1].text


def test_what_an_inner_agent_redacts_or_summarizes_stays_so():
    summarizer = SummarizationMiddleware(
        ScriptedModel(replies=["So far."]), trigger=("messages", 5), keep=("messages", 1)
    )
    inner, saver = (
        scripted(["Noted."] * 3, middleware=[PIIMiddleware("email"), summarizer]),
        InMemorySaver(),
    )
    agent = route({"a b": inner, "a-b": inner}, by=lambda messages: "a-b", checkpointer=saver)
    for _ in range(3):
        out = agent.invoke(said("Please write to me at ada@example.com today."), thread())

    assert len(out["messages"]) == 3
    assert "ada@" not in str(list(saver.list(None)))


def desks(reply="Shall I cancel it?"):
    return {
        "заказы": scripted([reply, "orders"]),
        "long report": scripted(["reports"]),
    }


def by_word(messages):
    return "заказы" if "order" in messages[-1].text else "long report"


@pytest.mark.parametrize(
    ("reply", "then", "agent"),
    [
        ("Shall I cancel it?", "yes", "orders"),
        ("Отменить его?", "Да, пожалуйста, отмените его сегодня", "orders"),
        ("Which one? I see two.", "A-17", "orders"),
        ("Reply with yes to confirm.", "Yes!", "orders"),
        ("Shall I cancel it?", "First write me a long report on shipping", "reports"),
        ("Anything else?", "What sells best?", "reports"),
        ("Готово. Что-нибудь ещё?", "Отчёт о мосте", "reports"),
        ("It is cancelled.", "sales report", "reports"),
    ],
)
@pytest.mark.parametrize("kept_by", ["checkpointer", "client", "client, as text"])
def test_a_short_follow_up_stays_with_the_agent_that_asked(reply, then, agent, kept_by):
    saver = InMemorySaver() if kept_by == "checkpointer" else None
    routed = route(desks(reply), by=by_word, checkpointer=saver)
    earlier = routed.invoke(said("Cancel my order"), thread())["messages"]
    if kept_by == "client, as text":
        earlier = [(message.type, message.text) for message in earlier]
    out = routed.invoke({"messages": [*([] if saver else earlier), ("user", then)]}, thread())
    assert out["messages"][-1].text == agent


@pytest.mark.parametrize("reply", ["long report", '{"agent": "Long Report"}'])
def test_a_model_routes_as_a_role_and_is_asked_again_for_a_name(reply):
    model = ScriptedModel(replies=[AIMessage("Hard to say."), reply])
    parts = list(route(desks(), by=model).stream(QUESTION, stream_mode=["messages", "values"]))
    out = parts[-1][1]

    assert [part[0].text for kind, part in parts if kind == "messages"] == ["reports"]
    assert [step["role"] for step in out["steps"] if step["role"]] == ["router", "router", "actor"]
    assert "заказы" in model.requests[0][0].text


def test_each_agent_is_a_node_of_the_diagram():
    drawn = cascade([reflex.build(), scripted([], name="careful")]).get_graph()
    assert {("1_reflex", "2_careful"), ("1_reflex", "finish")} <= {e[:2] for e in drawn.edges}
    assert "to_long_report" in route(desks(), by=by_word).get_graph().draw_mermaid()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cascade([reflex.build()], accept=asyncio.sleep), "not async"),
        (lambda: cascade([reflex.build()], limits={"model_calls": 1}), "must be a Limits"),
        (lambda: cascade([]), "one or more built agents"),
        (lambda: cascade(["react"]), "takes built agents.*'react'"),
        (lambda: route([reflex.build()], by=by_word), "by name"),
        (lambda: route(desks(), by=3), "must be a function"),
        (lambda: ask(route(desks(), by=lambda _: "sales")), "chose 'sales'.*заказы, long report"),
    ],
)
def test_a_wrong_argument_is_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_middleware_is_refused_since_it_would_not_reach_the_inner_tools():
    with pytest.raises(TypeError, match="give it to the agents inside"):
        cascade([reflex.build()], middleware=[])
