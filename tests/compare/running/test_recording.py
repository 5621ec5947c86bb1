"""A comparison that is recorded once and then replayed."""

import json
import socket
from itertools import count
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph

from archetypes import registry
from archetypes.compare.running.simulated_user import DONE
from archetypes.errors import InputError
from archetypes.models import NotRecorded, ScriptedModel
from archetypes.react import build
from tests.support.agents import brain
from tests.support.comparing import TASKS, clerk, column, fresh_shop
from tests.support.server import Server, refusal

FILE = Path("calls.jsonl")


@pytest.fixture
def record(run):
    return lambda **settings: run(**{"recording": FILE, "prices": "1,4"} | settings)


@pytest.fixture
def replay(record, monkeypatch):
    """With no key and no server's address. A connection fails the test."""

    def replaying(**settings):
        tried = []

        def refuse(*args):
            tried.append(args)
            raise OSError("no connection may be opened")

        with monkeypatch.context() as patch:
            patch.delenv("OPENAI_API_KEY", raising=False)
            patch.setattr(socket.socket, "connect", refuse)
            try:
                return record(**{"offline": True, "base_url": None, "out": "again"} | settings)
            finally:
                assert not tried

    return replaying


def outcomes(comparison):
    def steps(run):
        return [
            (s["node"], s["role"], s["thought"], s["result"], s["tokens"]) for s in run["steps"]
        ]

    kept = ("answer", "status", "score", "usage", "cost", "explanation")
    return {
        (run["agent"], run["task_id"], run["repeat"]): [*map(run.get, kept), steps(run)]
        for run in comparison.results()
    }


def test_every_contestant_replays_with_the_same_scores_steps_and_costs(record, replay, server):
    server.brain = brain()
    settings = {"agents": None, "tools": "kit:lookup", "concurrency": 3}
    live = record(**settings)
    written = FILE.read_bytes()
    again = replay(**settings)

    assert set(registry.names()) < set(again.summary["agents"])
    assert outcomes(again) == outcomes(live) and "error" not in column(again, "status")
    assert column(again, "score", "react") == [1, 0] and FILE.read_bytes() == written
    first, second = live.summary["recording"], again.summary["recording"]
    assert first["spent"]["model_calls"] == len(server.requests)
    assert second["charged"] == pytest.approx(first["charged"]) and second["charged"]["cost"] > 0
    assert second["spent"] == {"model_calls": 0, "tokens": 0, "cost": 0}


def test_replayed_times_are_not_latency(record, replay, server):
    server.brain = "Velm"
    assert record().summary["agents"]["direct"]["seconds_median"] > 0
    again = replay()

    assert column(again, "seconds") == [None, None] and not again.summary["timed_alone"]
    assert {again.summary["agents"]["direct"][key] for key in ("seconds", "seconds_p95")} == {None}
    for name in ("summary.md", "report.html"):
        text = (again.folder / name).read_text(encoding="utf-8")
        assert "median s" not in text and "Replayed: 2 of 2 model calls" in text


def test_a_changed_critic_pays_only_for_the_critic(record, server):
    def with_critic(prompt):
        options = {"roles": {"critic": {"prompt": prompt}}}
        return {"agents": [{"archetype": "reflection", "options": options}], "tools": "kit:lookup"}

    server.brain = brain()
    before = record(**with_critic("Check the answer."))
    server.requests.clear()
    after = record(**with_critic("Check it with care."))

    assert len(server.requests) == 2
    assert all("Check it with care." in json.dumps(each) for each in server.requests)
    assert column(after, "cost") == column(before, "cost")
    assert after.summary["recording"]["spent"]["tokens"] == 220


def test_repeats_the_judge_and_the_simulated_user_replay(record, replay, server):
    numbers = count()

    def play(request):
        text = json.dumps(request["messages"])
        if "You grade" in text:
            return {"ok": True, "why": f"verdict {next(numbers)}"}
        if "You play a person" in text:
            return DONE if "Done." in text else f"cancel {next(numbers) % 3 + 1}"
        return clerk(request)

    server.script, server.brain = [" "], play  # the user's first try is blank
    tasks = [{"user": "Хочет отменить заказ.", "rubric": "Polite."}]
    settings = {"tasks": tasks, "agents": "react", "world": fresh_shop, "scorer": "judge"}
    live, again = record(repeats=2, **settings), replay(repeats=2, **settings)

    assert outcomes(again) == outcomes(live)
    assert len({run["dialogue"][0]["user"] for run in again.results()}) == 2
    assert len(set(column(again, "explanation"))) == 2
    assert again.summary["recording"]["charged"]["model_calls"] == len(server.requests)


def test_own_graphs_replay_wherever_their_models_are_made(record, replay, server):
    model = server.model

    def in_a_node(state):
        return {"messages": [AIMessage("".join(c.text for c in model().stream(state["messages"])))]}

    async def in_an_async_node(state):
        return {"messages": [await model().ainvoke(state["messages"], model="other")]}

    def graph_of(node):
        return StateGraph(MessagesState).add_node("n", node).set_entry_point("n").compile()

    numbers = count()
    server.brain = lambda request: f"reply {next(numbers)}"
    graphs = [create_agent(model()), build(model(), []), lambda model, tools: create_agent(model)]
    graphs += [graph_of(in_a_node), graph_of(in_an_async_node)]
    agents = [{"name": f"own {n}", "graph": graph} for n, graph in enumerate(graphs)]
    live = record(agents=agents, repeats=2)
    again = replay(agents=agents, repeats=2, limits={"tokens": 5000})

    assert outcomes(again) == outcomes(live) and len(set(column(again, "answer"))) == 20
    for graph in graphs[:2]:  # afterwards they are as they were
        assert "replayed" not in str(graph.invoke({"messages": [("user", TASKS[1]["question"])]}))
    assert len(server.requests) == 22


def test_models_of_one_name_on_two_servers_keep_their_own_replies(record, replay, server):
    other = Server()
    server.brain, other.brain = "Velm", "Nib"
    agents = ["direct", {"name": "other", "archetype": "direct", "base_url": other.url}]
    live = record(agents=agents)
    other.close()

    assert column(live, "score") == column(replay(agents=agents), "score") == [1, 0, 0, 1]


def test_models_of_ones_own_class_keep_their_own_replies(record, replay):
    def agents(*replies):
        models = [ScriptedModel(replies=[reply] * 2 if reply else []) for reply in replies]
        return [{"name": f"m{n}", "archetype": "react", "model": m} for n, m in enumerate(models)]

    assert column(record(agents=agents("Velm", "Nib")), "score") == [1, 0, 0, 1]
    assert column(replay(agents=agents(None, None)), "score") == [1, 0, 0, 1]


def test_what_tool_selection_has_cached_is_recorded_too(run, record, replay, server, monkeypatch):
    server.brain = lambda r: {"requests": ["A capital?"]} if r.get("response_format") else "Velm"
    select = {"embeddings": DeterministicFakeEmbedding(size=8), "examples": 1, "k": 1}
    settings = {"agents": "react", "tools": "kit:lookup,calculator", "repeats": 2}
    settings["select"] = select | {"strategy": "semantic"}
    monkeypatch.setenv("ARCHETYPES_CACHE", "here")
    run(out="unrecorded", **settings)
    live = record(**settings)
    monkeypatch.setenv("ARCHETYPES_CACHE", "in CI")

    assert outcomes(replay(**settings)) == outcomes(live)
    assert FILE.read_text(encoding="utf-8").count("A capital?") == 2


def test_the_budget_counts_only_what_is_really_spent(record, server):
    server.brain = "Velm"
    record()
    more = [*TASKS, *({"question": f"Q{n}?", "answer": "x"} for n in range(3))]
    cut = record(tasks=more, budget="200 tokens", out="more")

    assert len(server.requests) == len(cut.rows()) == 4
    assert "220 tokens of 200" in cut.summary["notices"][0]


def test_a_stored_run_that_the_recording_lacks_is_made_again(run, record, replay, server):
    server.brain = "Velm"
    run()
    record()
    FILE.unlink()
    record()
    record()

    assert len(server.requests) == 6 and column(replay(), "score") == [1, 0]


def test_a_miss_is_no_result_even_if_the_graph_gets_over_it(record, replay, server):
    def forgiving(model, tools, system_prompt):
        def node(state):
            try:
                return {"messages": [model.invoke([system_prompt, *state["messages"]])]}
            except Exception:
                return {"messages": [AIMessage("Sorry.")]}

        return StateGraph(MessagesState).add_node(node).set_entry_point("node").compile()

    server.brain = "Velm"
    record(agents=[forgiving], system_prompt="Будь краток.")
    with pytest.raises(NotRecorded, match=r"forgiving, on task a.*краток.*вежлив") as missed:
        replay(agents=[forgiving], system_prompt="Будь вежлив.")
    assert missed.value.comparison.rows() == []


def test_a_judges_miss_is_no_score(record, replay, server):
    server.script = ["Velm", {"ok": True, "why": "Fine."}]
    record(tasks=TASKS[:1], scorer="judge")
    with pytest.raises(NotRecorded, match="on task a: the judge's request") as missed:
        replay(tasks=[TASKS[0] | {"rubric": "Rhymes."}], scorer="judge")
    assert column(missed.value.comparison, "score") == [None]


def test_a_recording_does_not_hide_a_revoked_key(record, server):
    server.script, server.brain = [refusal("Flagged.", 403), "OK", "Nib"], refusal("Bad key.", 401)
    record()
    with pytest.raises(Exception, match="cannot be used"):
        record()


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"offline": True}, "name it with --recording"),
        ({"offline": True, "recording": "none.jsonl"}, "there is no recording"),
        ({"recording": "kit.py"}, "line 2 of the recording kit.py is damaged"),
        ({"recording": "."}, "cannot read the recording"),
    ],
)
def test_a_bad_recording_costs_no_call(settings, problem, run, server):
    with pytest.raises(InputError, match=problem):
        run(**settings)
    assert server.requests == []
