"""Conversations: given turns, and a simulated user."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from archetypes import ModelError, registry
from archetypes.compare.running.simulated_user import DONE
from archetypes.errors import InputError
from tests.support.agents import brain
from tests.support.comparing import cancel, clerk, column, fresh_shop
from tests.support.pages import ROOT
from tests.support.server import Reply, call, refusal


@pytest.fixture
def talk(run, server):
    server.brain = clerk
    return partial(run, agents="react", world=fresh_shop)


def said(request, role="user"):
    return [message["content"] for message in request["messages"] if message["role"] == role]


def with_user(server, *lines):
    """The model `user` says these lines in each conversation, and is then done."""

    def both(request):
        if request["model"] != "user":
            return clerk(request)
        return [*lines, DONE][len(said(request, "assistant"))]

    server.brain = both
    return {"tasks": [{"user": "Хочет отменить заказ.", "expected_calls": cancel("1")}]} | {
        "user_model": "openai:user"
    }


def without_a_reducer(model):
    def answer(state):
        return {"messages": [*state["messages"], model.invoke(state["messages"])]}

    state = TypedDict("state", {"messages": list})  # noqa: UP013
    return StateGraph(state).add_node(answer).add_edge(START, "answer").compile()


def only_async(model):
    async def answer(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return RunnableLambda(answer)


def remembering(model):
    return create_agent(model, checkpointer=InMemorySaver())


@pytest.mark.parametrize(
    "agent",
    ["react", "direct", "create_agent", create_agent, remembering, without_a_reducer, only_async],
)
def test_each_turn_sees_the_earlier_ones_once_and_no_other_run(talk, server, agent):
    tasks = [{"turns": ["раз", "two", "three"], "answer": "three", "must_say": "said раз"}]
    result = talk(tasks=tasks, agents=[agent], repeats=2)
    assert said(server.requests[-1]) == ["раз", "two", "three"]
    assert said(server.requests[-1], "assistant") == ["You said раз", "You said two"]
    assert (column(result, "score"), column(result, "input_tokens")) == ([1, 1], [300, 300])


@pytest.mark.parametrize("agent", [*registry.names(), "retrieve_once"])
def test_every_contestant_holds_a_conversation(run, agent):
    [result] = run(
        tasks=[{"turns": ["Zorn?", "Sure?"]}], agents=agent, tools="kit:lookup"
    ).results()
    assert [turn["user"] for turn in result["dialogue"]] == ["Zorn?", "Sure?"]
    assert result["status"] != "error"
    assert sum(turn["steps"] for turn in result["dialogue"]) == len(result["steps"])


@pytest.mark.parametrize("agent", ["react", "create_agent", create_agent])
def test_limits_hold_for_each_turn_and_a_stopped_turn_does_not_end_the_thread(talk, agent):
    tasks = [{"turns": ["find 1", "find 1 2 3", "cancel 2"], "expected_calls": cancel("2")}]
    [result] = talk(tasks=tasks, agents=[agent], limits={"tool_calls": 1}).results()
    assert [turn["status"] for turn in result["dialogue"]] == ["answered", "stopped", "answered"]
    assert result["score"] == 1


def asking_first(model, tools):
    return create_agent(model, tools, middleware=[HumanInTheLoopMiddleware({"cancel_order": True})])


@pytest.mark.parametrize(
    "agent", [{"archetype": "react", "options": {"approve_writes": True}}, asking_first]
)
def test_an_approval_is_given_in_a_conversation_and_stops_a_single_question(talk, agent):
    tasks = [{"turns": ["cancel 1 2", "bye"]}, {"question": "cancel 1 2"}]
    tasks = [task | {"expected_calls": cancel("1", "2")} for task in tasks]
    talked, asked = talk(tasks=tasks, agents=[agent]).results()
    assert ([turn["approvals"] for turn in talked["dialogue"]], talked["score"]) == ([2, 0], 1)
    assert (asked["status"], asked["changes"]) == ("stopped", [])


def test_a_simulated_user_is_counted_apart_and_sees_only_the_replies(talk, server):
    result = talk(**with_user(server, "hello", "cancel 1"), prices=["test=1,0", "user=10,0"])
    [stored], figures = result.results(), result.summary["agents"]["react"]
    assert (stored["score"], stored["ending"], stored["usage"]["model_calls"]) == (1, "user", 3)
    assert (figures["tokens"], figures["user_tokens"], figures["turns"]) == (330, 330, 2)
    assert (figures["cost"], figures["user_cost"]) == pytest.approx((300e-6, 3000e-6))
    assert said(server.requests[-1])[1:] == ["You said hello", "Done."]
    secret = [request["model"] for request in server.requests if "Хочет" in str(request)]
    assert set(secret) == {"user"}


def test_a_tool_or_the_limit_on_turns_ends_it(talk, server):
    [handed] = talk(**with_user(server, "human", "cancel 1")).results()
    assert (handed["ending"], len(handed["dialogue"]), handed["score"]) == ("tool", 1, 0)
    result = talk(**with_user(server, *["hm"] * 9), max_turns=2)
    assert [len(each["dialogue"]) for each in result.results()] == [2]
    assert "1 conversation reached --max-turns" in result.summary["recommendation"]["caveats"][0]


@pytest.mark.parametrize("failure", [[refusal("Filtered", 410)], ["", ""]])
def test_a_users_failure_is_no_result_of_the_contestant_and_is_made_again(talk, server, failure):
    settings = with_user(server, "cancel 1") | {"repeats": 2, "fail_under": 0}
    server.script = ["cancel 1", clerk, clerk, *failure]
    result = talk(**settings)
    figures = result.summary["agents"]["react"]
    assert (figures["runs"], figures["errors"], figures["score"]) == (1, 0, 1)
    assert "simulated user failed: 1" in result.summary["notices"][0] and not result.passed
    assert column(talk(**settings), "score") == [1, 1]


def test_a_user_model_that_cannot_be_used_stops_the_comparison(talk, server):
    settings = with_user(server)
    server.brain = refusal("Bad key", 401)
    with pytest.raises(ModelError, match="simulated user: openai:user cannot be used") as stopped:
        talk(**settings, repeats=9)
    assert (stopped.value.comparison.rows(), len(server.requests)) == ([], 2)


def test_the_budget_counts_the_user(talk, server):
    result = talk(**with_user(server, *["hm"] * 9), budget="300 tokens")
    assert (result.rows(), len(server.requests)) == ([], 3)
    assert "budget is spent" in result.summary["notices"][0]


def test_another_user_or_other_turns_are_run_again(talk, server):
    settings = with_user(server, "hello")
    for change, more in [({}, 3), ({}, 0), ({"max_turns": 5}, 3), ({"tasks": [{"user": "B"}]}, 3)]:
        before = len(server.requests)
        talk(**settings | change)
        assert len(server.requests) - before == more
    with pytest.raises(InputError, match="no task has a `user`"):
        talk(user_model="openai:user")


def test_a_failure_in_a_later_turn_keeps_the_earlier_ones_and_counts_their_writes(talk, server):
    server.script = [clerk, clerk, refusal("Broken", 410)]
    [result] = talk(tasks=[{"turns": ["cancel 2", "bye"], "expected_calls": []}]).results()
    assert [turn["status"] for turn in result["dialogue"]] == ["answered", "error"]
    assert (result["status"], result["score"], result["unwanted_writes"]) == ("error", None, 1)


def test_a_turn_that_hangs_is_given_up_on(talk, server):
    server.script = [clerk, server.hang]
    limits = {"seconds": 0.5, "tool_seconds": 0}
    [result] = talk(tasks=[{"turns": ["a", "b", "c"]}], agents="direct", limits=limits).results()
    assert [turn["status"] for turn in result["dialogue"]] == ["answered", "error"]
    assert "still running" in result["reason"]


def test_a_conversation_that_is_killed_is_run_again_whole_on_a_fresh_world(talk, server):
    Path("t.yaml").write_text(
        "- turns: [find 1, cancel 1, bye]\n"
        "  expected_calls: [{tool: cancel_order, args: {number: 1}}]\n"
    )
    world, reached = "tests.support.comparing:fresh_shop", threading.Event()
    server.script = [*[clerk] * 4, lambda request: reached.set() or server.hang(request)]
    command = f"compare t.yaml --agents react --out out --world {world} --model openai:test"
    arguments = [sys.executable, "-m", "archetypes", *command.split(), "--base-url", server.url]
    with subprocess.Popen(arguments, env=os.environ | {"PYTHONPATH": str(ROOT)}) as process:
        assert reached.wait(120)
        process.kill()
    [result] = talk(tasks="t.yaml", world=world).results()
    assert (result["score"], len(result["dialogue"]), len(server.requests)) == (1, 3, 10)
    assert said(server.requests[5]) == ["find 1"] and said(server.requests[6], "tool") == ["open"]


def test_the_judge_reads_the_whole_conversation(talk, server):
    server.script = [clerk, clerk]
    server.brain = brain()
    result = talk(tasks=[{"turns": ["раз", "two"], "rubric": "Polite."}], scorer="judge")
    assert column(result, "score") == [1] and "You said раз" in str(server.requests[-1])


def test_the_judge_is_shown_the_trace_if_that_is_asked_for(talk, server):
    def shown(task, scorer):
        server.brain = lambda r: brain()(r) if "You grade" in str(r) else clerk(r)
        assert column(talk(tasks=[task | {"rubric": "Confirms."}], scorer=scorer), "score") == [1]
        return json.JSONDecoder().raw_decode(said(server.requests[-1])[0])[0]

    cancelled = {"tool": "cancel_order", "args": '{"number": "1"}', "result": "Cancelled."}
    task = {"turns": ["да", "cancel 1"]}
    assert "cancel_order" not in str(shown(task, "judge"))
    turns = shown(task, "judge:trace")["conversation"]
    assert [turn["trace"] for turn in turns] == ["no tool was called", [cancelled]]
    assert shown({"question": "cancel 1"}, "judge:trace")["trace"] == [cancelled]


def test_the_report_shows_the_dialogues_with_their_writes(talk, server, browser):
    careless = [call("cancel_order", {"number": number}) for number in ("1", "2")]
    server.script = [clerk, clerk, Reply(calls=careless), "<b>Done</b>"]
    tasks = [{"turns": ["find 1", "cancel 1"], "expected_calls": cancel("1")}]
    talk(tasks=tasks, agents="create_agent,react")
    with browser.new_page(offline=True, viewport={"width": 390, "height": 800}) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        right, wrong = page.locator(".run").all()
        shown = wrong.locator(".said").all_text_contents()
        assert shown == ["find 1", "Done.", "cancel 1", "<b>Done</b>"]
        assert wrong.locator(".write").count() == 2
        assert '"number": "2"' in wrong.locator(".unwanted").text_content()
        assert right.locator(".act .chip").all_text_contents() == ["write"]
        assert 'orders.2.status went from "open"' in wrong.locator(".differences").text_content()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(
    "last",
    [f"cancel 1 {DONE}", f"cancel 1\n\n**{DONE}**", f"{DONE} cancel 1", "cancel 1 ### Stop ###"],
)
def test_what_the_user_says_as_they_leave_is_delivered(talk, server, last):
    [result] = talk(**with_user(server, "hello", last, "cancel 2"), max_turns=2).results()
    assert [turn["user"] for turn in result["dialogue"]] == ["hello", "cancel 1"]
    assert (result["score"], result["ending"]) == (1, "user")
