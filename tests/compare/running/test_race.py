"""Races of real contestants, on a loopback server whose models differ in skill and price."""

import json
import re
import runpy
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from archetypes.cli.main import main
from archetypes.compare import rebuild, ship
from archetypes.compare.running.on_ray import connected
from archetypes.errors import InputError
from benchmarks import race as replay
from tests.support import logs
from tests.support.comparing import cancel, clerk, fresh_shop
from tests.support.server import refusal

# Of every ten questions, each is right on so many.
SKILL = {"large": 10, "small": 10, "tiny": 3}
PRICES = ["large=300,600", "small=10,20", "tiny=3,6"]
MODELS = [f"openai:{name}" for name in SKILL]
TASKS = [{"id": n, "question": f"Вопрос {n}?", "answer": "Velm"} for n in range(120)]


def reply(request):
    number = int(re.search(r"\d+", request["messages"][-1]["content"])[0])
    return "Velm" if number % 10 < SKILL[request["model"]] else "Nib"


@pytest.fixture
def race(run, server):
    server.brain = reply
    usual = {"tasks": TASKS, "model": None, "models": MODELS, "prices": PRICES, "race": True}
    return lambda **settings: run(**usual | settings)


def places(comparison):
    return sorted((each["agent"], each["task_id"], each["repeat"]) for each in comparison.results())


def test_a_race_stops_once_settled_and_its_winner_is_shipped(race, server):
    found = race()
    advice, course = found.summary["recommendation"], found.summary["race"]
    assert (advice["verdict"], advice["headline"]) == ("recommended", "Use direct (small).")
    assert found.summary["complete"] and course["to_settle"] is None
    runs = Counter(agent for agent, _, _ in places(found))
    assert runs["direct (tiny)"] < 30 and runs["direct (large)"] < 30 < runs["direct (small)"] < 80
    assert {name: each["tasks"] for name, each in course["contestants"].items()} == runs
    assert course["contestants"]["direct (tiny)"]["state"] == "dropped"
    assert course["spent"]["amount"] == pytest.approx(sum(each["cost"] for each in found.results()))
    prices = [each["cost"] for each in found.summary["agents"].values()]
    assert course["full_grid"] == {
        "runs": 360,
        "amount": pytest.approx(120 * sum(prices), rel=0.05),
    }
    assert "openai:small" in ship("out").code and "openai:large" not in Path("agent.py").read_text()
    server.requests.clear()
    assert race().summary["race"] == rebuild("out").summary["race"] == course
    assert not server.requests


def test_a_larger_budget_goes_on_from_a_best_guess(race, server):
    first = race(budget=0.06)
    advice, made = first.summary["recommendation"], places(first)
    assert advice["verdict"] == "too_few_tasks" and advice["headline"].startswith("Best guess: ")
    assert re.search(r"Settling that would take about \$\d", advice["text"])
    assert 0.05 < first.summary["race"]["spent"]["amount"] <= 0.06
    assert "raise --budget" in first.summary["notices"][0]
    second = race(budget=5)
    assert second.recommendation.startswith("Use direct (small).") and not second.summary["notices"]
    assert set(made) < set(places(second)) and len(server.requests) == len(places(second))


def test_more_tasks_go_after_those_that_were_run(race, server):
    first = race(limit=12)
    assert "tasks in place of 12" in first.recommendation
    heats = json.loads(Path("out/comparison.json").read_bytes())["heats"]
    assert heats != sorted(heats, key=lambda heat: int(heat[0]))
    assert race().summary["recommendation"]["verdict"] == "recommended"
    assert json.loads(Path("out/comparison.json").read_bytes())["heats"][:12] == heats


def test_concurrency_and_a_replay_make_the_same_runs(race, server):
    alone = race(budget=0.06, recording="calls.jsonl")
    assert places(race(budget=0.06, out="together", concurrency=4)) == places(alone)
    server.requests.clear()
    again = race(budget=0.06, out="again", recording="calls.jsonl", offline=True)
    assert again.recommendation == alone.recommendation and not server.requests


def test_yours_is_kept_until_a_switch_is_shown_to_be_safe(race):
    early = race(current="direct (large)", budget=0.15).summary["recommendation"]
    assert early["contestant"] == "direct (large)"
    assert early["headline"].startswith("Keep yours for now.")
    assert re.match(
        r"Switch to direct \(small\): it saves \$[\d.]+ for each 1,000", race().recommendation
    )


def test_repeats_of_a_conversation_are_one_observation(race, server):
    server.brain = lambda request: "No." if request["model"] == "tiny" else clerk(request)
    tasks = [{"turns": [f"hello {n}", "cancel 1"], "expected_calls": cancel("1")} for n in range(6)]
    found = race(tasks=tasks, agents="react", world=fresh_shop, repeats=2, rank_by="pass^k")
    advice = found.summary["recommendation"]
    assert advice["verdict"] == "too_few_tasks" and advice["contestant"] != "react (tiny)"
    assert advice["tasks"] <= 6 and advice["pass_k"] == 2
    assert set(Counter(place[:2] for place in places(found)).values()) == {2}


def test_failed_runs_earn_no_firm_verdict_and_are_made_again(race, server):
    def flaky(request):
        is_hard = reply(request | {"model": "tiny"}) == "Nib"
        return refusal("Broken", 410) if request["model"] == "large" and is_hard else reply(request)

    server.brain = flaky
    settings = {"models": ["openai:large", "openai:tiny"], "margin": 0.3}
    assert race(**settings).summary["recommendation"]["verdict"] == "errors_could_change_it"
    server.brain = reply
    assert race(**settings).recommendation.startswith("Use direct (large).")


def test_a_race_in_which_everything_fails_ends(race, server):
    def broken(model, tools):
        from langchain_core.runnables import RunnableLambda

        return RunnableLambda(lambda state: 1 / 0)

    found = race(agents={"mine": broken})
    assert found.recommendation.startswith("Nothing to compare.") and len(places(found)) == 9


@pytest.mark.skipif(find_spec("ray") is None, reason='needs the extra "ray"')
def test_ray_makes_the_same_runs(race):
    with connected("local", num_cpus=1):
        there = race(limit=10, ray="auto", concurrency=3)
    assert places(there) == places(race(limit=10, out="here"))


def test_lists_expand_where_they_have_a_use(run, server):
    roles = {"critic": {"model": ["openai:a", "openai:b"], "prompt": "Be strict."}}
    agents = {"reflection": {"options": {"roles": roles}}, "direct": {"model": ["openai:a"]}}
    found = run(agents=agents | {"react": None}, roles=["verifier=openai:c,openai:d"], limit=1)
    assert list(found.summary["agents"]) == [
        *(f"reflection (verifier={v} + critic={c})" for v in "cd" for c in "ab"),
        *("direct (a)", "react"),
    ]
    ship("out", agent="reflection (verifier=d + critic=a)")
    built = runpy.run_path("agent.py")["agent"].builder.setup.roles
    assert [built[role].model.model_name for role in ("verifier", "critic")] == ["d", "a"]
    assert built["critic"].prompt == "Be strict."


def test_models_of_one_name_are_told_apart(run, server):
    found = run(
        models=[server.model(), server.model(), "openai:a", "openai:a"], base_url=server.url
    )
    name = server.model().model_name
    assert list(found.summary["agents"]) == [
        f"direct ({n})" for n in (f"{name} #1", f"{name} #2", "a")
    ]


NINE = ",".join(f"openai:m{n}" for n in range(9))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"models": NINE, "roles": f"critic={NINE}"}, "81 contestants and 162 runs.* --race"),
        (
            {"models": NINE, "roles": [f"{r}={NINE}" for r in ("actor", "critic", "checker")]},
            "6,561",
        ),
        ({"roles": {"critic": []}}, "a list of models is empty"),
        ({"roles": f"critc={NINE}"}, "no contestant has the role 'critc'"),
        ({"models": [1]}, "--models, item 1"),
        ({"agents": "reflex", "models": NINE}, "no contestant takes --models"),
        (
            {"agents": [{"archetype": "react", "model": "openai:own"}], "models": NINE},
            "no contestant takes --models",
        ),
        ({"race": True}, "two contestants"),
        ({"race": True, "models": NINE, "fail_under": 0.5}, "a gate needs every run"),
        ({"race": True, "models": NINE, "tasks": ["Why?"]}, "--race needs scores"),
        ({"agents": [{"cascade": ["reflex", "react"]}], "models": NINE}, "each member one model"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_call(run, server, settings, cause):
    with pytest.raises(InputError, match=cause):
        run(**{"agents": "reflection"} | settings)
    assert not server.requests


def test_the_command_and_a_yaml_file(race, server, capsys):
    whole = {"tasks": TASKS, "agents": ["direct"], "model": MODELS, "base_url": server.url}
    Path("race.yaml").write_text(json.dumps(whole | {"race": True, "prices": PRICES}))
    assert (
        main(["compare", "race.yaml", "--models", "openai:small,openai:tiny", "--out", "out"]) == 0
    )
    said = " ".join(capsys.readouterr().out.split())
    assert "Use direct (small)." in said and "The full grid of 240 runs would cost about $" in said
    assert "dropped after run" in Path("out/summary.md").read_text()


def test_the_benchmark_makes_the_runs_that_a_comparison_does(race):
    grid = {}
    for each in race(race=False, limit=20, out="grid").results():
        own = grid.setdefault(f"model={each['agent']}", {})
        own[each["task_id"]] = each["score"], each["cost"]
    list(replay.rounds(grid, table := replay.table_for(grid, 0.15, margin=0.1, seed=3)))
    made = Counter(f"model={agent}" for agent, _, _ in places(race(limit=20, budget=0.15, seed=3)))
    assert made == table.runs and made.total() < 60


def test_a_race_builds_on_a_plain_comparison_of_a_few_tasks(race):
    race(race=False, limit=4)
    race(budget=0.2)
    heats = json.loads(Path("out/comparison.json").read_bytes())["heats"]
    assert sorted(heats[:4]) == [["0"], ["1"], ["2"], ["3"]]


def test_yours_is_not_kept_if_it_only_fails(race, server):
    server.brain = lambda asked: refusal("No", 410) if asked["model"] == "large" else reply(asked)
    found = race(current="direct (large)", limit=3)
    assert found.recommendation.startswith("Best guess: ") and "large" not in found.recommendation


def test_the_report_of_a_crowd_shows_the_leaders_and_folds_the_rest(race, server, browser):
    server.brain = lambda request: reply(request | {"model": request["model"].split("-")[0]})
    models = [f"openai:{name}-{n}" for name in ("small", "tiny") for n in range(8)]
    course = race(models=models, prices="1,2", limit=6).summary["race"]
    with browser.new_page(offline=True, viewport={"width": 390, "height": 800}) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        assert page.locator("#contestants tbody tr").count() == 12
        assert "The full grid of 96 runs" in page.locator("#race").inner_text()
        page.click("#rest summary")
        last = page.locator("#rest tbody tr").last
        own = course["contestants"][last.locator("th").inner_text().removesuffix(" dropped")]
        cells = last.locator("td").all_inner_texts()
        assert (cells[2], cells[-1]) == (str(own["tasks"]), str(own["last_run"]))
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_on_a_log_neither_doing_nothing_nor_always_writing_wins(race, server):
    def act(request):
        last = request["messages"][-1]
        if request["model"] == "large" and last["role"] == "user":
            return logs.desk({"messages": [last | {"content": f"Cancel {last['content']}"}]})
        return "Nothing to do." if request["model"] == "tiny" else logs.desk(request)

    server.brain = act
    rows = [logs.asked_then_cancelled(n) for n in range(30)]
    rows += [logs.conversation(logs.turn(f"Hi {n}", reply="Hello.")) for n in range(100)]
    log = logs.write_log("log.jsonl", rows)
    settings = {"agents": "react", "read_only": "get_order", "logged_model": "openai:large"}
    found = race(tasks=log, margin=0.3, **settings)
    assert found.recommendation.startswith("Switch to react (small): it saves $")
    assert "agreement with the log" in found.recommendation
    paid = sum(each["cost"] for each in found.results() if each["agent"] != "logged")
    assert found.summary["race"]["spent"]["amount"] == pytest.approx(paid)
