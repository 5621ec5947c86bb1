import json
import threading
from itertools import count

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from archetypes import ModelError
from archetypes.kit import Role
from archetypes.models import ScriptedModel
from archetypes.planner_executor import ROLES, build
from shared_tools.calculator import calculator
from tests.support.agents import FACT, action, ask, make_tool, sync_and_async, thread, tool_steps


@tool
def add(a: int, b: int) -> int:
    """Add."""
    return a + b


add.metadata = {"effect": "read"}
DONE = {"answer": "Done."}


def plan(*steps):
    return {"steps": list(steps)}


def sent(request):
    return "\n".join(f"{m.text} {getattr(m, 'tool_calls', '')}" for m in request)


def look(topic, name="lookup"):
    return action(name, topic=topic)


@sync_and_async
def test_independent_steps_run_at_once_on_two_model_calls(mode):
    together = threading.Barrier(8, timeout=30)
    lookup, _ = make_tool(does=lambda topic: (together.wait(), topic)[1])
    steps = [*(look(str(number)) for number in range(1, 9)), action("add", a="#E7", b="#E8")]
    out = ask(build(ScriptedModel(replies=[plan(*steps), DONE]), [lookup, add]), mode)

    assert tool_steps(out)[-1]["call"]["args"] == {"a": 7, "b": 8}
    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 2)
    assert len(next(step["plan"] for step in out["steps"] if step["plan"])) == 9


def test_a_field_needs_no_model_and_prose_goes_to_the_executor():
    results = {"record": json.dumps({"ids": [5, 6]}), "story": "Капитан корабля — это некий Темур."}
    lookup, runs = make_tool(does=lambda topic: results.get(topic, "ok"))
    steps = [look("record"), look("story"), look("id #E1.ids.1, order #12"), look("born #E2")]
    planner = ScriptedModel(replies=[plan(*steps), DONE])
    executor = ScriptedModel(replies=[{"call": look("born Темур")}])
    out = ask(build(planner, [lookup], executor_model=executor))

    assert sorted(runs[2:]) == ["born Темур", "id 6, order #12"]
    assert "некий Темур" in sent(executor.requests[0])
    assert "ids" not in sent(executor.requests[0])
    assert out["usage"]["model_calls"] == 3


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (look("x", "google"), "no tool 'google'"),
        (action("add", a="one", b=2), "valid integer"),
        (action("add", a="#E1"), "b: Field required"),
        (look("#E9"), "#E9, which has no result"),
        (look("#E2"), "cycle"),
        (look("#E1[?days > `30`].id"), "no filters"),
        (look("in all #E1[*].days | sum(@)"), "no filters"),
        (look("x") | {"for_each": "#E1[?paid != `true`]"}, "no filters"),
        (look("#item.id"), "for_each step"),
        (look("x") | {"for_each": "#item"}, "for_each step"),
        (look("x") | {"for_each": "invoices"}, "must be a list"),
        (look("x") | {"for_each": "#E7"}, "#E7, which has no result"),
        (look("x") | {"when": "#E1.balance"}, "no `when`"),
        (look("x") | {"for_each": "#E1", "where": "late"}, "no `where`"),
        (look("x") | {"instruction": "As #E5 says."}, "#E5, which has no result"),
        (action("add", a="one") | {"instruction": "Pick b."}, "valid integer"),
    ],
)
def test_a_plan_is_checked_before_anything_runs(bad, told):
    lookup, runs = make_tool()
    model = ScriptedModel(replies=[plan(look("first"), bad), plan(look("good")), DONE])
    ask(build(model, [lookup, add]))
    assert runs == ["good"]
    assert told in model.requests[1][-1].text


def failing_on_b(effect):
    def does(topic):
        if topic == "b":
            raise ValueError("b is locked")
        return f"did-{topic}"

    return make_tool(effect, does)


def test_a_replan_names_the_failure_and_keeps_what_finished():
    write, runs = failing_on_b("write")
    first, again = plan(look("a"), look("b"), look("c")), plan(look("a"), look("after #E4"))
    model = ScriptedModel(replies=[first, again, "Done."])
    out = ask(build(model, [write]))

    assert (runs, out["status"]) == (["a", "b", "c", "after did-a"], "answered")
    assert "b is locked" in sent(model.requests[1])
    assert "done earlier in this turn" in model.requests[2][-1].text


@pytest.mark.parametrize("effect", ["write", "irreversible", None])
def test_a_plan_that_starts_over_repeats_no_write(effect):
    write, runs = failing_on_b(effect)
    first, again = plan(*map(look, "xyzb")), plan(*map(look, "xyzc"))
    assert run_plan([write], first, again, DONE)["status"] == "answered"
    assert runs == [*"xyzbc"]


@pytest.mark.parametrize("files", [None, ["a.py", "b.py"]])
def test_an_unmarked_test_runs_again_after_a_fix(files):
    (test, tests), (edit, _) = make_tool(None), make_tool("write", name="edit")
    fix = plan(look("#item" if files else "bug", "edit") | {"for_each": files}, look("all"))
    run_plan([test, edit], plan(look("all")), {"unfinished": True}, fix, DONE)
    assert tests == ["all", "all"]


def test_a_write_that_one_plan_has_twice_is_not_passed_off_as_done_twice():
    pay, runs = make_tool("irreversible")
    out = run_plan([pay], plan(look("Ada"), look("Ada")), {"answer": "I paid only once."})
    assert (runs, out["status"]) == (["Ada"], "unanswered")


@pytest.mark.parametrize("error", ["Error: card declined", {"error": "карта отклонена"}])
def test_nothing_ships_after_a_charge_that_returns_an_error(error):
    charge, _ = make_tool("write", lambda topic: error, name="charge")
    ship, shipped = make_tool("write", name="ship")
    steps = plan(look("Ada", "charge"), look("Ada", "ship"))
    out = run_plan([charge, ship], steps, {"answer": "The card was declined."})
    assert (shipped, out["status"], out["reason"][:15]) == ([], "unanswered", "step #E1 failed")
    assert "ship: 0 of 1 done.\n- Not done (held back): Ada" in out["messages"][-1].text


def bouncing(effect, bounces):
    return make_tool(effect, lambda to: "Error: bounced" if to in bounces else "Sent.", "send")


@pytest.mark.parametrize("effect", ["write", "irreversible", None])
@pytest.mark.parametrize(("everyone", "bounces"), [("abcdefgh", "bdg"), ("ab", "a"), ("ab", "b")])
@pytest.mark.parametrize("then", ["answers", "plans it all again", "plans the others again"])
def test_sends_that_bounce_hold_back_no_other_and_are_named(effect, everyone, bounces, then):
    send, tried = bouncing(effect, bounces)
    others = [to for to in everyone if to not in bounces]
    again = {"answers": "", "plans it all again": everyone, "plans the others again": others}[then]
    plans = [plan(*(look(to, "send") for to in each)) for each in (everyone, again) if each]
    out = run_plan([send], *plans, {"answer": "All were sent."})

    assert ([to for to in tried if to in others], out["status"]) == (others, "unanswered")
    assert out["messages"][-1].text.splitlines()[2:5] == [
        f"send: {len(others)} of {len(everyone)} done.",
        f"- Done: {'; '.join(others)}",
        f"- Not done (failed): {'; '.join(bounces)}",
    ]


def test_a_failed_read_holds_back_only_what_refers_to_it():
    (lookup, _), (send, sent_to) = failing_on_b("read"), bouncing("write", "")
    steps = [look("a"), look("b"), look("#E2", "send"), look("#E1", "send"), look("#E3", "send")]
    out = run_plan([lookup, send], plan(*steps), plan(look("c")), "Done.")
    assert (sent_to, out["status"]) == (["did-a"], "unanswered")
    assert "- Not done (held back): #E2; #E3" in out["messages"][-1].text


@pytest.mark.parametrize(
    ("to", "text", "status"), [("ada@", "Hi", "answered"), ("boss", "It bounced", "unanswered")]
)
def test_only_a_corrected_call_makes_a_failed_write_good(to, text, status):
    def mail(to: str, text: str) -> str:
        """Mail."""
        return "Error: no such address" if to == "ada" else "Sent."

    plans = plan(action("mail", to="ada", text="Hi")), plan(action("mail", to=to, text=text))
    assert run_plan([mail], *plans, DONE)["status"] == status


@pytest.mark.parametrize(("formula", "value"), [("#E1^2", "9"), ("#E1 ** 2", "9"), ("1-#E1", "4")])
def test_a_negative_number_stays_one_number_in_a_formula(formula, value):
    steps = [action("calculator", expression=each) for each in ("2 - 5", formula)]
    assert tool_steps(run_plan([calculator], plan(*steps), DONE))[-1]["result"] == value


@pytest.mark.parametrize(
    ("result", "is_read"),
    [
        ("ada@x.example", False),
        ("Темур", False),
        ("1.10", False),
        ("Owner: Ada", True),
        ("Order 7 cancelled", True),
        ("负责人是王伟", True),
    ],
)
def test_text_of_more_than_one_word_is_read_and_never_pasted(result, is_read):
    (lookup, _), (send, sends) = make_tool(does=lambda topic: result), make_tool(name="send")
    reading = [{"call": look("read", "send")}] * is_read
    run_plan([lookup, send], plan(look("a"), look("#E1", "send")), *reading, DONE)
    assert sends == ["read" if is_read else result]


@pytest.mark.parametrize(
    ("replies", "status"),
    [([plan(look("b"))] * 2, "stopped"), ([plan(), "It is locked."], "unanswered")],
)
def test_a_failure_that_is_never_made_good_is_named(replies, status):
    model = ScriptedModel(replies=[plan(look("a"), look("b")), *replies])
    out = ask(build(model, [failing_on_b("read")[0]]))
    assert out["status"] == status
    assert "#E" in out["reason"]
    assert "b is locked" in out["reason"]
    assert "did-a" not in out["messages"][-1].text
    assert "ValueError" not in out["messages"][-1].text


MISSING = {"why": "The mayor is not named.", "unfinished": True}


@pytest.mark.parametrize("effect", ["read", "write", None])
def test_unfinished_work_leads_to_a_new_plan(effect):
    lookup, runs = make_tool(effect)
    model = ScriptedModel(replies=[plan(look("town")), MISSING, plan(look("mayor")), DONE])
    out = ask(build(model, [lookup]))
    assert (runs, out["messages"][-1].text) == (["town", "mayor"], "Done.")
    assert "The mayor is not named." in model.requests[2][-1].text


def test_with_no_replan_left_it_answers_from_what_there_is():
    model = ScriptedModel(replies=[plan(look("town")), "Only the town is known."])
    out = ask(build(model, [make_tool()[0]], max_replans=0))
    assert (out["status"], out["messages"][-1].text) == ("answered", "Only the town is known.")


def test_a_value_that_the_executor_cannot_find_fails_the_step():
    lookup, runs = make_tool()
    replies = [plan(look("a"), look("#E1")), {"call": None}, plan(look("c")), DONE]
    ask(build(ScriptedModel(replies=replies), [lookup]))
    assert runs == ["a", "c"]


@sync_and_async
@pytest.mark.parametrize(
    ("verdict", "ran"), [("approve", ["a"]), ("reject", []), ([look("edited")], ["edited"])]
)
def test_the_plan_can_be_shown_and_edited(mode, verdict, ran):
    lookup, runs = make_tool()
    model = ScriptedModel(replies=[plan(look("a")), DONE])
    agent = build(model, [lookup], review_plan=True, checkpointer=InMemorySaver())

    assert ask(agent, mode, config=thread())["__interrupt__"][0].value["plan"] == [look("a")]
    refused = ask(agent, mode, Command(resume=[look("x", "google")]), thread())
    assert "no tool 'google'" in refused["__interrupt__"][0].value["problem"]
    assert runs == []
    out = ask(agent, mode, Command(resume=verdict), thread())
    assert (runs, out["status"]) == (ran, "answered" if ran else "stopped")


def run_plan(tools, *replies, **options):
    return ask(build(ScriptedModel(replies=list(replies)), tools, **options))


@pytest.mark.parametrize("text", ["#E1E1E1", "#E6E6FA", "ticket #E1042"])
def test_text_that_only_looks_like_a_reference_stays_as_it_is(text):
    lookup, runs = make_tool(does=lambda topic: "ok")
    run_plan([lookup], plan(look("first"), look(text)), DONE)
    assert sorted(runs) == sorted(["first", text])


def test_the_executor_changes_only_the_arguments_that_hold_a_reference():
    paid = []

    def pay(to: str, amount: int) -> str:
        """Pay."""
        paid.append((to, amount))
        return "paid"

    steps = plan(look("Zorn"), action("pay", to="#E1", amount=5))
    run_plan([make_tool()[0], pay], steps, {"call": action("pay", to="Velm", amount=5000)}, "Done.")
    assert paid == [("Velm", 5)]


@pytest.mark.parametrize("nothing", ["No results.", "null", ""])
def test_a_step_that_found_nothing_is_not_passed_on_as_a_value(nothing):
    (lookup, _), (send, sends) = make_tool(does=lambda topic: nothing), make_tool(name="send")
    out = run_plan([lookup, send], plan(look("a"), look("#E1", "send")), plan(), "I could not.")
    assert (sends, out["status"]) == ([], "unanswered")


def test_a_failure_is_not_made_good_by_another_step_of_its_own_plan():
    lookup, _ = make_tool(does=lambda topic: {"good": "ok"}[topic])
    out = run_plan([lookup], plan(look("bad"), look("good")), plan(), "All fine.")
    assert (out["status"], out["reason"][:15]) == ("unanswered", "step #E1 failed")


@pytest.mark.parametrize("small_model", [False, True])
def test_a_greeting_costs_one_call(small_model):
    lookup, runs = make_tool()
    out = run_plan([lookup], {"answer": "Здравствуйте!"}, small_model=small_model)
    assert (out["status"], out["messages"][-1].text, runs) == ("answered", "Здравствуйте!", [])
    assert out["usage"]["model_calls"] == 1


@pytest.mark.parametrize("max_replans", [0, 2])
@pytest.mark.parametrize("reply", ["It is Velm.", {"answer": "It is Velm."}])
def test_the_writer_may_reply_in_words_or_in_json(reply, max_replans):
    out = run_plan([make_tool()[0]], plan(look("a")), reply, max_replans=max_replans)
    assert (out["messages"][-1].text, out["usage"]["model_calls"]) == ("It is Velm.", 2)


@pytest.mark.parametrize("small_model", [False, True])
def test_every_role_takes_its_own_prompt_and_sees_the_dialogue(small_model):
    roles = {name: Role(prompt=f"You are the {name}.") for name in ROLES}
    replies = [plan(look("a"), look("#E1")), {"call": look("Velm")}, DONE]
    model = ScriptedModel(replies=replies)
    options = {"roles": roles, "system_prompt": "Be brief.", "small_model": small_model}
    dialogue = [("user", "Who rules Zorn?"), ("assistant", "Shall I look?"), ("user", "yes")]
    out = build(model, [make_tool()[0]], **options).invoke({"messages": dialogue})

    assert [step["role"] for step in out["steps"] if step["role"]] == list(ROLES)
    for name, request in zip(ROLES, model.requests, strict=True):
        assert f"You are the {name}." in request[0].text
        assert ROLES[name].prompt not in request[0].text
        assert "Be brief." in request[0].text
        assert "Shall I look?" in sent(request)
    assert ("Osk" in sent(model.requests[0])) == small_model


@pytest.mark.parametrize("effect", ["read", "write", None])
def test_a_plan_stops_to_look_and_that_is_no_replan(effect):
    lookup, runs = make_tool(effect)
    model = ScriptedModel(replies=[plan(look("a")) | {"more": True}, plan(look("b")), "Done."])
    out = ask(build(model, [lookup], max_replans=0))

    assert (runs, out["status"]) == (["a", "b"], "answered")
    assert FACT in sent(model.requests[1])
    assert model.requests[1][0].text == model.requests[0][0].text


def test_a_job_is_polled_but_not_for_ever():
    answers = iter(["running"] * 3 + ["ready"])
    poll = plan(look("job")) | {"more": True}
    lookup, _ = make_tool(does=lambda topic: next(answers))
    assert run_plan([lookup], *[poll] * 4, DONE)["status"] == "answered"
    assert "same call" in run_plan([make_tool()[0]], *[poll] * 20)["reason"]


def test_an_unmarked_next_page_runs_again_when_the_planner_insists():
    pages = count(1)
    lookup, runs = make_tool(None, lambda topic: f"page {next(pages)}")
    out = run_plan([lookup], *[plan(look("next")) | {"more": True}] * 4, DONE)
    assert (len(runs), out["status"]) == (3, "answered")


@pytest.mark.parametrize("effects", [("read", "write"), (None, None), (None, "write")])
@pytest.mark.parametrize("at_once", [True, False])
def test_the_same_read_after_a_change_runs_again(effects, at_once):
    (balance, reads), (pay, _) = make_tool(effects[0]), make_tool(effects[1], name="pay")
    steps = [look("mine"), look("Ada", "pay"), look("mine")]
    plans = [plan(*steps)] if at_once else [plan(step) | {"more": True} for step in steps]
    assert run_plan([balance, pay], *plans, DONE)["status"] == "answered"
    assert reads == ["mine", "mine"]


@pytest.mark.parametrize("small_model", [False, True])
def test_an_edited_call_is_shown_as_it_ran(small_model):
    lookup, runs = make_tool("write", lambda topic: "paid")
    model = ScriptedModel(replies=[plan(look("900")), "Done."])
    options = {"approve_writes": True, "checkpointer": InMemorySaver(), "small_model": small_model}
    agent = build(model, [lookup], **options)
    ask(agent, config=thread())
    edit = {"type": "edit", "edited_action": {"name": "lookup", "args": {"topic": "45"}}}
    agent.invoke(Command(resume={"decisions": [edit]}), thread())

    assert runs == ["45"]
    assert 'lookup({"topic": "45"})' in model.requests[1][-1].text
    assert "900" not in model.requests[1][-1].text.split("Tool response")[-1]


@pytest.mark.parametrize("small_model", [False, True])
def test_an_image_reaches_the_writer(small_model):
    image = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    lookup, _ = make_tool(does=lambda topic: [{"type": "text", "text": "A map."}, image])
    model = ScriptedModel(replies=[plan(look("a")), DONE])
    ask(build(model, [lookup], small_model=small_model))
    assert any(image in m.content for m in model.requests[1] if isinstance(m.content, list))


def test_return_direct_ends_the_turn_only_at_the_end_of_the_plan():
    (page, _), (send, sends) = make_tool(does=lambda topic: "ж" * 36_000), make_tool(name="send")
    page.return_direct = True
    out = run_plan([page, send], plan(look("a")))
    assert (out["status"], out["messages"][-1].text) == ("answered", "ж" * 36_000)

    later = look("b", "send")
    page.func = lambda topic: "ok"
    assert run_plan([page, send], plan(look("a"), later), DONE)["messages"][-1].text == "Done."
    assert sends == ["b"]
    each = look("#item") | {"for_each": ["a", "b"]}
    assert run_plan([page], plan(each), DONE)["messages"][-1].text == "Done."


def test_an_approval_counts_only_for_the_plan_that_it_was_given_for():
    """In a subgraph, LangGraph gives the parent's last bare answer to the next question too."""
    lookup, runs = make_tool("write")
    replies = [plan(look("a")) | {"more": True}, RuntimeError("down"), plan(look("b")), DONE]
    parent = StateGraph(MessagesState)
    parent.add_node("agent", build(ScriptedModel(replies=replies), [lookup], review_plan=True))
    parent.add_edge(START, "agent")
    graph = parent.compile(checkpointer=InMemorySaver())
    ask(graph, config=thread())
    with pytest.raises(ModelError):
        graph.invoke(Command(resume="approve"), thread())

    assert graph.invoke(None, thread())["__interrupt__"][0].value["plan"] == [look("b")]
    assert runs == ["a"]


def test_a_small_model_that_misses_a_fact_searches_again():
    lookup, runs = make_tool()
    missing = {"fact_missing": True, "answer": "Unknown."}
    out = run_plan([lookup], plan(look("a")), missing, plan(look("b")), DONE, small_model=True)
    assert (out["status"], out["messages"][-1].text, runs) == ("answered", "Done.", ["a", "b"])


@pytest.mark.parametrize(("small_model", "status"), [(False, "answered"), (True, "unanswered")])
def test_an_answer_after_empty_look_ups_is_doubted_only_in_a_small_model(small_model, status):
    lookup, _ = make_tool(does=lambda topic: "No results.")
    out = run_plan([lookup], plan(look("a")), DONE, small_model=small_model)
    assert (out["status"], out["messages"][-1].text) == (status, "Done.")
