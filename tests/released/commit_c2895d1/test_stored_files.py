"""Files that commit c2895d1 wrote, by `make_files.py`, still open whole."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from archetypes.cli.main import main
from archetypes.compare import compare, rebuild
from shared_tools.ledger import Ledger
from shared_tools.tracker import Tracker
from tests.released.commit_c2895d1.make_files import SELECT, TASKS
from tests.released.comparisons import rounded, rows, with_keys_of


@pytest.fixture(autouse=True)
def copied(tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHETYPES_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("files"), tmp_path / "files"))


def test_a_comparisons_report_is_rebuilt_with_the_same_runs_and_figures(browser):
    stored, summary = (
        rows("results.jsonl"),
        json.loads(Path("comparison/summary.json").read_bytes()),
    )
    rebuilt = rebuild("comparison")
    assert rows("results.jsonl") == stored
    assert with_keys_of(summary, rounded(rebuilt.summary)) == rounded(summary)
    with browser.new_page(offline=True) as page:
        page.goto(Path("comparison/report.html").resolve().as_uri())
        assert page.locator(".run").count() == len(stored) == 28
        assert page.locator(".run li").count() == sum(len(row["steps"]) for row in stored)


def test_a_question_that_was_altered_is_restored_from_the_task_file():
    assert any("[hidden]" in row["question"] for row in rows("results.jsonl"))
    scores = [row["score"] for row in rows("results.jsonl")]
    rebuilt = rebuild("comparison", tasks=TASKS).rows()
    assert {row["question"] for row in rebuilt} == {task["question"] for task in TASKS}
    assert [row["score"] for row in rebuilt] == scores


def test_a_comparison_goes_on_and_loses_no_run(server):
    stored = rows("earlier.jsonl") + rows("results.jsonl")
    settings = {"model": "openai:test", "base_url": server.url, "progress": False}
    summary = compare(TASKS, agents="direct", out="comparison", **settings).summary
    assert summary["complete"] and summary["agents"]["direct"]["cost"] == pytest.approx(120e-6)
    assert rows("earlier.jsonl") == stored
    assert "earlier.jsonl" in summary["notices"][0]


def test_a_comparison_is_a_baseline_for_a_new_one(server):
    settings = {"model": "openai:test", "base_url": server.url, "progress": False}
    new = compare(TASKS, agents="direct", out="new", baseline="comparison", **settings)
    assert new.passed and new.summary["gate"]["baseline"]["direct"]["tasks"] > 0


def test_selection_results_are_used_and_not_measured_again(capsys):
    stored = Path("selection.jsonl").read_bytes()
    assert main([*SELECT.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["semantic"]["recall@1"] == 1
    assert Path("selection.jsonl").read_bytes() == stored


def test_a_tracker_keeps_its_tasks_and_takes_more():
    with closing(Tracker("tracker.sqlite")) as tracker:
        tracker.tools()[0].invoke({"text": "More"})
        assert "Купить молоко" in tracker.show(1) and "2030-01-02" in tracker.show(1)
        assert "More" in tracker.show(2)


def test_a_ledger_keeps_its_balances_payouts_and_transfers():
    with closing(Ledger("ledger.sqlite")) as ledger:
        assert ledger.balances() == {"main": 80.25, "зарплата": 20}
        assert ledger.payouts() == [("main", "Ada", 0.25)]
        {tool.name: tool for tool in ledger.tools()}["undo_transfer"].invoke({"transfer_id": 1})
        assert ledger.balances() == {"main": 100.25, "зарплата": 0}
