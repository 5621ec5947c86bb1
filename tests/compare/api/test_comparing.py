import asyncio
import json
import runpy
from collections import Counter
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.globals import get_llm_cache, set_llm_cache

from archetypes.compare import World, rebuild, ship
from archetypes.compare.common.tasks import SHORT_ANSWER_PROMPT
from archetypes.errors import InputError
from tests.support.agents import REASONING, brain, make_tool
from tests.support.comparing import column
from tests.support.server import Reply, call, refusal

VERDICT = {"why": "The same city.", "correct": True}


def test_it_works_in_a_running_loop_shows_in_a_notebook_and_gives_flat_rows(run, server):
    lookup, _ = make_tool()

    async def cell():
        agents = ["react", {"name": "<b>", "archetype": "direct"}]
        return run(agents=agents, tools=[lookup], model=server.model(), base_url=None, repeats=2)

    result = asyncio.run(cell())
    assert column(result, "score", "react") == [1, 1, 0, 0]
    assert column(result, "repeat", "react") == [0, 1, 0, 1]
    assert column(result, "input_tokens") == [100] * 4 + [200] * 4
    assert not any(isinstance(v, dict | list) for row in result.rows() for v in row.values())
    assert "&lt;b&gt;" in result._repr_html_() and "<table" in result._repr_html_()
    assert result.summary == json.loads(Path("out/summary.json").read_text("utf-8"))
    assert result.recommendation.startswith("Too few tasks to tell")


def test_each_contestant_has_its_own_options_model_limits_and_price(run, server):
    agents = {
        "native": "react",
        "json": {"archetype": "react", "options": {"protocol": "json"}, "model": "openai:small"},
        "short": {"archetype": "react", "limits": {"model_calls": 1}},
    }
    prices = {"test": {"input": 1, "output": 10}, "openai:small": {"input": 0.1, "output": 1}}
    result = run(agents=agents, tools="kit.py:lookup", prices=prices, limit=1)
    assert {(r["model"], "tools" in r) for r in server.requests} == {
        ("test", True),
        ("small", False),
    }
    assert column(result, "status") == ["answered", "answered", "stopped"]
    assert column(result, "cost") == pytest.approx([40e-6, 400e-6, 200e-6])
    assert {r["archetype"] for r in result.results()} == {"react"}


def test_the_path_and_the_graph_are_stored(run):
    result = run(agents="react,retrieve_once,create_agent", tools="kit.py:lookup", limit=1)
    graphs = json.loads(Path("out/comparison.json").read_text("utf-8"))["graphs"]
    paths = {each["agent"]: each["path"] for each in result.results()}
    assert paths["retrieve_once"] == ["tools", "model"]
    assert paths["create_agent"] == ["model", "tools", "model"]
    assert paths["react"] == ["begin", "think", "act", "think", "finish"]
    assert all(set(path) <= set(graphs[name]["nodes"]) for name, path in paths.items())


@pytest.mark.parametrize("agent", ["react", "create_agent"])
def test_selection_narrows_the_tools_and_every_repeat_pays_for_it(run, server, agent):
    tools = [make_tool(name=name)[0] for name in ("lookup", "other", "third")]
    act = brain()
    server.brain = lambda r: {"tools": ["lookup"]} if "Do not answer" in str(r) else act(r)
    select = {"strategy": "standard", "k": 1}
    result = run(agents=[agent], tools=tools, select=select, limit=1, repeats=2)
    shown = {tool["function"]["name"] for r in server.requests for tool in r.get("tools", ())}
    assert shown == {"lookup", "find_tools"}
    assert (column(result, "model_calls"), len(server.requests)) == ([3, 3], 6)


def test_a_second_model_is_priced_apart_and_shares_the_server(run, server):
    lookup, _ = make_tool()
    later = {"tool": "lookup", "args": {"topic": "near <the city in #E1>"}}
    server.script = [{"steps": [{"tool": "lookup", "args": {"topic": "Zorn"}}, later]}]
    server.script += [{"call": {"tool": "lookup", "args": {"topic": "near Velm"}}}]
    agents = [{"archetype": "planner_executor", "options": {"executor_model": "openai:small"}}]
    [result] = run(agents=agents, tools=[lookup], limit=1, prices=["1,0", "small=10,0"]).results()
    calls = Counter(request["model"] for request in server.requests)
    assert calls["small"] and result["usage"]["model_calls"] == calls.total()
    assert result["cost"] == pytest.approx(100e-6 * calls["test"] + 1000e-6 * calls["small"])


def test_the_reflex_can_hand_over_to_another_archetype(run):
    agents = [{"archetype": "reflex", "options": {"fallback": "react"}}]
    result = run(agents=agents, tools="kit.py:lookup", limit=1)
    assert (column(result, "score"), column(result, "model_calls")) == ([1], [2])


def test_no_run_is_served_from_langchains_cache(run, server):
    set_llm_cache(cache := InMemoryCache())
    try:
        run(repeats=2, limit=1)
        assert get_llm_cache() is cache
    finally:
        set_llm_cache(None)
    run(repeats=2, limit=1, model=server.model(cache=cache), base_url=None)
    assert len(server.requests) == 4
    own = server.model(cache=cache)
    run(repeats=2, limit=1, agents=[create_agent(own)])
    assert (len(server.requests), own.cache) == (6, cache)


@pytest.mark.parametrize("agent", ["retrieve_once", "create_agent"])
def test_a_baseline_shows_the_model_no_secret_from_a_tool(run, server, agent, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "opensesame")
    run(agents=agent, tools=[make_tool(does=lambda topic: "Velm, opensesame")[0]], limit=1)
    assert "Velm, [hidden]" in server.sent and "opensesame" not in server.sent


def test_the_users_prompt_goes_to_every_contestant(run, server):
    run(agents="direct,react", system_prompt="Ты — географ.", limit=1)
    assert [r["messages"][0]["content"][:13] for r in server.requests] == ["Ты — географ."] * 2


def test_a_run_stuck_in_a_call_becomes_an_error(run, server):
    server.script = [server.hang]
    result = run(limits={"seconds": 1, "tool_seconds": 0}, limit=1)
    assert column(result, "reason") == ["still running after 1 s"]


def test_a_second_comparison_in_the_same_folder_is_refused(run, server):
    refusals = []

    def meanwhile(request):
        try:
            run()
        except InputError as error:
            refusals.append(str(error))
        return "Velm"

    server.script = [meanwhile]
    assert column(run(), "score") == [1, 0]
    assert refusals == ["another comparison is using out; wait for it, or give another --out"]


def test_a_judge_that_fails_is_asked_again_without_running_the_task_again(run, server):
    server.script, server.brain = ["Velm"], refusal("Overloaded", 503)
    settings = {"scorer": "judge", "judge": "openai:judge", "limit": 1, "prices": "1,0"}
    result = run(**settings)
    assert (column(result, "status"), column(result, "score")) == (["answered"], [None])
    assert "scorer failed" in result.summary["notices"][0]
    server.brain = VERDICT
    server.requests.clear()
    for _ in range(2):
        result = run(**settings)
    assert [request["model"] for request in server.requests] == ["judge"]
    assert (column(result, "score"), column(result, "cost")) == ([1], [100e-6])


def test_the_judge_counts_toward_the_budget(run, server):
    server.script = ["Velm", VERDICT]
    assert len(run(scorer="judge", budget="200 tokens").rows()) == 1


def test_a_budget_of_nothing_makes_no_call(run, server):
    assert (run(budget="0 tokens").rows(), server.requests) == ([], [])


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(("budget", "more"), [(0.003, 0.005), ("330 tokens", "0.55k tokens")])
def test_a_budget_stops_the_comparison_until_it_is_raised(run, server, budget, more, concurrency):
    settings = {"repeats": 4, "prices": "10,0", "concurrency": concurrency}
    for _ in range(2):
        result = run(budget=budget, **settings)
        assert (len(server.requests), len(result.rows())) == (3, 3)
    assert not result.summary["complete"] and "raise --budget" in result.summary["notices"][0]
    assert len(run(budget=more, **settings).rows()) == len(server.requests) == 5


@pytest.mark.parametrize("agent", ["react", "create_agent", "langchain.agents:create_agent"])
def test_a_budget_holds_when_only_the_first_task_is_cheap(run, server, agent, caplog):
    server.script = ["Velm"]
    server.brain = lambda _: Reply(calls=[call("lookup", {"topic": str(len(server.requests))})])
    tasks = [{"question": f"{n}?", "answer": "Velm"} for n in range(70)]
    for _ in range(2):
        result = run(
            tasks=tasks, agents=agent, tools="kit:lookup", budget="550 tokens", concurrency=64
        )
        assert len(server.requests) == 5
        assert column(result, "score") == [1]  # the run that was cut short is not marked wrong
        assert "550 tokens of 550" in result.summary["notices"][0]
    assert not caplog.records


@pytest.mark.parametrize("agent", [*REASONING, "create_agent", "langchain.agents:create_agent"])
def test_a_run_that_fails_keeps_its_steps_and_its_end_state(run, server, agent):
    lookup, runs = make_tool()
    act = server.brain
    server.brain = lambda request: refusal("Broken", 410) if runs else act(request)
    world = World([lookup], lambda: {"looked up": len(runs)})
    [result] = run(agents=agent, world=lambda: world, limit=1).results()
    assert (result["status"], result["end_state"]) == ("error", {"looked up": 1})
    [step] = [step for step in result["steps"] if step["call"]]
    assert step["call"]["name"] == "lookup" and step["result"] in Path("out/report.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("effect", "said", "changes", "has_state", "score"),
    [
        ("write", "Error: no such order", False, True, 0),
        ("write", "Такого заказа нет.", False, True, 0),
        (None, "Ошибка: нет заказа", False, True, 0),
        (None, '{"error": "no such order"}', False, False, 0),
        ("write", "Error: cancelled, but no email was sent", True, True, 1),
        ("write", '{"error": null}', False, False, 1),
        (None, "Order 7 is in Leeds.", False, True, 1),
        ("read", "ERROR disk full", False, True, 1),
    ],
)
def test_a_write_counts_only_if_it_changed_something(run, effect, said, changes, has_state, score):
    def world():
        lookup, runs = make_tool(effect, lambda topic: said)
        return World([lookup], lambda: [len(runs) * changes] if has_state else None)

    tasks = [{"question": "Cancel it.", "expected_tools": "lookup"}]
    result = run(tasks=tasks, agents="react,create_agent", world=world)
    assert column(result, "score") == column(rebuild("out"), "score") == [score] * 2


def test_a_budget_that_cannot_be_counted_is_not_ignored(run, server):
    with pytest.raises(InputError, match="price of openai:test"):
        run(budget=1)
    server.brain = Reply("Velm", usage=False)
    result = run(budget="9000 tokens")
    assert (len(server.requests), column(result, "cost")) == (1, [None])
    assert "cannot be kept" in result.summary["notices"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"repeat": 2}, "repeat: there is no such setting; choose from repeats"),
        ({"agents": []}, "--agents"),
        ({"agents": [{"archetype": "react", "option": {}}]}, "item 1, option: .* options"),
        ({"agents": [{"archetype": "react", "options": {"protocl": 1}}]}, "react: .*protocl"),
        ({"agents": [{"archetype": "react", "options": {"protocol": 1}}]}, "react: protocol"),
        ({"agents": [{"archetype": "direct", "options": {"a": 1}}]}, "no use for `options`"),
        ({"agents": [{"archetype": "reflex", "model": "openai:x"}]}, "no use for `model`"),
        ({"agents": ["react", {"archetype": "react"}]}, "give each a `name`"),
        ({"agents": "react", "select": "best"}, "strategy"),
        ({"limits": {"calls": 1}}, "model_calls"),
        ({"model": 7}, "chat model"),
        ({"base_url": "http://[", "model": "openai:x"}, "base URL"),
        ({"tasks": [{"q": "?"}]}, "question"),
        ({"repeats": 1001}, "--repeats"),
        ({"tasks": [{"question": "?", "expected_tools": "absent"}]}, "absent"),
    ],
)
def test_bad_settings_are_refused_before_any_call(run, server, settings, message):
    with pytest.raises(InputError, match=message):
        run(**settings)
    assert server.requests == []


@pytest.mark.parametrize(
    ("task", "form"),
    [
        ({"turns": ["Refund me."]}, ""),
        ({"question": "q", "answer": "a"}, f"\n\n{SHORT_ANSWER_PROMPT}"),
    ],
)
def test_only_an_answers_form_is_added_to_a_prompt_and_alike_for_all(run, server, task, form):
    own = {"name": "own", "archetype": "react", "options": {"system_prompt": "Откажи."}}
    run(tasks=[task], agents=["direct", "react", own], system_prompt="Deny refunds.")
    sent = [request["messages"][0]["content"] for request in server.requests]
    assert sent == [f"Deny refunds.{form}", f"Deny refunds.{form}", f"Откажи.{form}"]
    for agent, prompt in zip(["direct", "react", "own"], sent, strict=True):
        ship("out", agent=agent, force=True)
        assert runpy.run_path("agent.py")["SYSTEM_PROMPT"] == prompt
