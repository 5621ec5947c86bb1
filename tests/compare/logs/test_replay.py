"""What a run on a logged turn is told, and what comes of it."""

import json
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool

from archetypes.compare import compare
from archetypes.errors import InputError
from tests.support.logs import (
    POLICY,
    SCHEMAS,
    asked_then_cancelled,
    conversation,
    desk,
    turn,
)
from tests.support.server import Reply, call

ONE, TWO = {"number": 1}, {"number": 2}
STORY = conversation(
    turn("Look", ("get_order", ONE, "1 is open")),
    turn("Wait", ("get_order", TWO, "2 is open")),
    turn("Cancel 1", ("cancel_order", ONE, "Cancelled."), ("get_order", ONE, "1 is cancelled")),
    turn("Thanks", reply="Bye."),
    id="story",
)


@pytest.fixture
def play(run, server):
    """The result of making these calls, one at a time, on one turn of the story."""

    def play(number, *calls, **given):
        server.script = [*(Reply(calls=[call(*each)]) for each in calls), "Done."]
        given = {"agents": "react", "read_only": "get_order"} | given
        found = run(tasks=[STORY | {"turn": number}], **given).results()
        [own] = [each for each in found if each["agent"] != "logged"]
        return own, [step["result"] for step in own["steps"] if step["call"]]

    return play


def test_a_contestant_gets_the_policy_the_conversation_and_the_schemas(play, server):
    play(2)
    [request] = server.requests
    assert POLICY in request["messages"][0]["content"]
    said = [each["content"] for each in request["messages"][1:] if each.get("content")]
    assert said == ["Look", "1 is open", "It is: 1 is open", "Wait"]
    assert request["tools"] == SCHEMAS


READ, CANCEL, STRAY = ("get_order", ONE), ("cancel_order", ONE), ("cancel_order", TWO)
LACKING = "the log has no result"


@pytest.mark.parametrize("agent", ["react", "create_agent"])
@pytest.mark.parametrize(
    ("number", "calls", "told", "score", "off_log"),
    [
        (1, [("get_order", TWO)], ["2 is open"], 1, False),
        (3, [READ, CANCEL, READ], ["1 is open", "Cancelled.", "1 is cancelled"], 1, False),
        (3, [("cancel_order", {"number": 1.0, "reason": "none"})], ["Cancelled."], 1, False),
        (3, [("cancel_order", {}), CANCEL], ["bad arguments", "Cancelled."], 1, False),
        (3, [], [], 0, False),
        (4, [READ], ["1 is cancelled"], 1, False),
        (4, [("get_order", TWO)], [LACKING], 1, True),
        (3, [("get_order", {"number": 9})], [LACKING], None, True),
        (3, [("get_order", {"number": 9}), STRAY], [LACKING, "Done."], None, True),
        (3, [STRAY, READ], ["Done.", LACKING], 0, True),
    ],
)
def test_a_read_gets_only_what_was_true_then(play, agent, number, calls, told, score, off_log):
    own, results = play(number, *calls, agents=agent)
    assert [part in whole for part, whole in zip(told, results, strict=True)] == [True] * len(told)
    assert (own["score"], own["agreement"]["off_log"]) == (score, off_log)


def test_a_write_that_failed_does_not_show_what_its_second_try_did(run, server):
    tries = [(*CANCEL, "Error: busy"), (*CANCEL, "Cancelled."), (*READ, "1 is cancelled")]
    server.script = [Reply(calls=[call(*each)]) for each in (CANCEL, READ, CANCEL, READ)] + ["Done"]
    run(
        tasks=[conversation(turn("Cancel 1", *tries))], agents="create_agent", read_only="get_order"
    )
    told = [each["content"] for each in server.requests[-1]["messages"] if each["role"] == "tool"]
    assert LACKING in told.pop(1)
    assert told == [result for _, _, result in tries]


@pytest.fixture
def real():
    ran = []

    @tool
    def get_order(number: int) -> str:
        """An order's status."""
        ran.append("read")
        return "live"

    @tool
    def cancel_order(number: int) -> str:
        """Cancel an order."""
        ran.append("write")
        return "Really cancelled."

    return [get_order, cancel_order], ran


@pytest.mark.parametrize("live_reads", [False, True])
def test_real_tools_only_fill_gaps_and_only_on_request(play, real, live_reads):
    tools, ran = real
    calls = READ, ("get_order", {"number": 9}), STRAY
    own, results = play(3, *calls, tools=tools, allow_writes=True, live_reads=live_reads)
    assert ran == ["read"] * live_reads
    assert (len(results), results[0], results[1] == "live") == (3, "1 is open", live_reads)
    assert own["agreement"]["off_log"]


def test_a_graph_that_holds_a_real_tool_never_runs_it(play, real, server):
    real_tools, ran = real
    flags = {"allow_writes": True, "live_reads": True, "tools": real_tools}
    with pytest.raises(InputError, match="no real tool runs on a log"):
        play(3, CANCEL, agents=[create_agent(server.model(), real_tools)], **flags)
    own, _ = play(3, CANCEL, agents=[lambda model, tools: create_agent(model, real_tools)], **flags)
    assert ran == []
    assert "cancel_order is a real tool" in own["reason"]


def test_a_write_that_waits_for_approval_is_given_it(play):
    def careful(model, tools):
        asking = HumanInTheLoopMiddleware({"cancel_order": True})
        return create_agent(model, tools, middleware=[asking])

    assert play(3, CANCEL, agents=[careful])[0]["score"] == 1


def test_calls_that_are_made_from_code_count_too(play):
    code = "await get_order(number=1)\nawait cancel_order(number=1)"
    own, _ = play(3, ("run_python", {"code": code}), agents="archetypes.code_act:build")
    assert (own["score"], own["agreement"]["off_log"]) == (1, False)


def test_schemas_may_come_from_a_file(run, server):
    Path("tools.json").write_text(json.dumps(SCHEMAS))
    server.brain = desk
    log = [{"messages": asked_then_cancelled(1)["messages"]}]
    found = run(tasks=log, tools="tools.json", read_only="get_order", agents="react")
    assert found.summary["agents"]["react"]["agreement"]["writes"] == 1


def test_secrets_go_nowhere_and_the_command_says_who_reads_the_rest(run, server, capsys):
    secret = "sk-proj-" + "a1" * 20
    server.brain = "Noted."
    log = [conversation(turn(f"My key is {secret}", reply="Oh."), turn("And?", reply="No."))]
    found = run(tasks=log, agents="react", progress=True)
    assert f"will be sent to openai:test at {server.url}" in capsys.readouterr().out
    stored = "".join(file.read_text() for file in found.folder.glob("*.*"))
    assert "My key is [hidden]" in server.sent
    assert secret not in server.sent + stored


def test_history_in_a_task_that_is_written_by_hand(run, server):
    said = '[{""role"": ""user"", ""content"": ""Я Ада""}, [""assistant"", ""Hello""]]'
    Path("tasks.csv").write_text(f'history,turns,answer\n"{said}",Who am I? | Sure?,Ада\n')
    server.brain = "Ада"
    assert run(tasks="tasks.csv", agents="react").rows()[0]["score"] == 1
    sent = [each["content"] for each in server.requests[-1]["messages"][1:]]
    assert sent == ["Я Ада", "Hello", "Who am I?", "Ада", "Sure?"]


def test_logged_is_priced_and_spends_no_budget(users_folder):
    row = asked_then_cancelled(1)
    usage = {"prompt_tokens": 1000, "completion_tokens": 100}
    counted = row | {"messages": [m | {"usage": usage} for m in row["messages"]]}

    def cost(log, **given):
        found = compare([log], agents="logged", budget=1e-9, progress=False, **given).summary
        assert found["complete"]
        return found["agents"]["logged"]["cost"]

    assert cost(counted, prices="logged=2,10") == pytest.approx(2 * (2000 + 1000) / 1e6)
    assert cost(row) is None
    assert 0 < cost(row, logged_model="gpt-4o") < cost(counted | {"model": "gpt-4o"})


def test_an_audit_pays_only_for_judges_and_lists_what_they_hold_back(run, server):
    def judges(request):
        is_held = re.search(r"review: cancel_order\S+ ?2", request["messages"][-1]["content"])
        return {"why": "Nobody agreed." if is_held else "Fine.", "ok": not is_held}

    server.brain = judges
    log = [asked_then_cancelled(1), asked_then_cancelled(2)]
    found = run(tasks=log, agents="reflection", roles="actor=logged", read_only="get_order")
    [held] = [each for each in found.results() if each["agreement"]["held_back"]]
    assert (held["task_id"], held["status"]) == ("c2/2", "stopped")
    assert "Cancelled" not in held["answer"]
    assert all("logged" in c for c in held["calls"] if c["role"] == "actor")
    paid = [c for each in found.results() for c in each["calls"] if "logged" not in c]
    assert len(paid) == len(server.requests)
    assert found.recommendation.startswith("reflection would have held back 1 logged write.")
    page = (found.folder / "report.html").read_text()
    assert "Nobody agreed." in page.partition('id="held-back"')[2].partition("</dl>")[0]


def test_a_recorded_comparison_of_a_log_replays_offline(run, server):
    server.brain = desk
    given = {"tasks": [asked_then_cancelled(1)], "agents": "react", "read_only": "get_order"}
    first = run(**given, recording="calls.jsonl").summary["agents"]
    server.brain = None
    again = run(**given, recording="calls.jsonl", offline=True, out="again").summary["agents"]
    assert [each["agreement"] for each in again.values()] == [
        e["agreement"] for e in first.values()
    ]
    assert again["react"]["agreement"]["writes"] == 1
