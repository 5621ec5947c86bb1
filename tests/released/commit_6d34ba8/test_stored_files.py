"""A comparison, a router and shipped modules that commit 6d34ba8 wrote still open and run."""

# ruff: noqa: F811

import json
import runpy
import shutil
from pathlib import Path

import pytest

from archetypes.compare import compare, rebuild, ship
from archetypes.hybrids import Router
from tests.released.commit_6d34ba8.make_files import SHOP_SETTINGS, TASKS, shop_player, specialist
from tests.released.comparisons import rounded, rows, with_keys_of
from tests.support.agents import thread
from tests.support.comparing import users_folder  # noqa: F401
from tests.support.scripts import said


@pytest.fixture(autouse=True)
def copied(users_folder, server, monkeypatch):
    monkeypatch.setenv("ARCHETYPES_CACHE", str(users_folder / "cache"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    shutil.copytree(Path(__file__).with_name("files"), users_folder, dirs_exist_ok=True)
    for module in list(users_folder.rglob("*.py.txt")):
        module.rename(module.with_suffix(""))


def test_a_comparisons_report_is_rebuilt_with_the_same_runs_and_figures(browser):
    stored = rows("results.jsonl")
    summary = json.loads(Path("comparison/summary.json").read_bytes())
    rebuilt = rebuild("comparison")
    assert rows("results.jsonl") == stored
    assert with_keys_of(summary, rounded(rebuilt.summary)) == rounded(summary)
    with browser.new_page(offline=True) as page:
        page.goto(Path("comparison/report.html").resolve().as_uri())
        assert page.locator(".run").count() == len(stored) == 32
        assert "Отмените заказ." in page.locator("body").text_content()


def test_its_runs_get_the_same_scores_from_the_task_file():
    def scores(found):
        return {(r["agent"], r["task_id"]): (r["score"], r.get("unwanted_writes")) for r in found}

    stored = scores(rows("results.jsonl"))
    assert (stored["react", "talk"], stored["react", "keep"]) == ((1, 0), (0, 1))
    assert scores(rebuild("comparison", tasks=TASKS).rows()) == stored


def test_a_comparison_goes_on_and_loses_no_run(server):
    def traces(found):
        return {json.dumps([r["agent"], r["task_id"], r["steps"]]) for r in found}

    server.brain, stored = shop_player, rows("results.jsonl")
    assert compare(TASKS, agents="direct", out="comparison", **SHOP_SETTINGS).summary["complete"]
    kept = [row for file in Path("comparison").glob("[er]*.jsonl") for row in rows(file.name)]
    assert traces(stored) <= traces(kept)


def test_a_comparison_is_a_baseline_for_a_new_one(server):
    settings = {"agents": "react", "baseline": "comparison", **SHOP_SETTINGS}
    server.brain = shop_player
    gate = compare(TASKS[::2], out="same", **settings).summary["gate"]
    assert gate["passed"] and gate["baseline"]["react"]["tasks"] == 2
    server.brain = "Nib"
    gate = compare(TASKS[::2], out="worse", **settings).summary["gate"]
    assert sorted(gate["baseline"]["react"]["lost"]) == ["ru", "talk"]


@pytest.mark.parametrize("name", ["judged", "chain", "retrieve_once"])
def test_a_comparisons_contestant_is_shipped(name):
    assert "def build(" in ship("comparison", agent=name).code
    compile(Path("agent.py").read_text("utf-8"), "agent.py", "exec")


def test_a_saved_router_picks_as_it_did():
    router = Router.load("shipped/routed.router.json")
    picks = [router.pick(question) for question in ("Сколько будет 2 и 5?", "Where are towns?")]
    assert picks == ["sums", "places"]


@pytest.mark.parametrize("name", ["archetype", "baseline", "chain"])
def test_a_shipped_module_runs(name, server):
    agent = runpy.run_path(f"shipped/{name}.py")["agent"]
    out = agent.invoke(said("What is the capital of Zorn?"), thread())

    assert out["messages"][-1].text == "Velm"
    assert "Будь краток." in server.sent and "The capital of Zorn is Velm." in server.sent
    assert ("judge" in {request["model"] for request in server.requests}) == (name == "archetype")


def test_a_shipped_router_runs_with_its_file(server):
    server.brain, agent = specialist, runpy.run_path("shipped/routed.py")["agent"]
    for question in ("Where is town 99?", "Сколько будет 2 и 5?"):
        assert agent.invoke(said(question))["messages"][-1].text == "Velm"
    assert [request["model"] for request in server.requests] == ["places", "sums"]
