"""The code on each release's pages still runs. Its `examples` has each page's blocks, unchanged.

A page whose blocks a later release did not change is kept once. In c2895d1, reflection's scripted
roll-back runs, but its first reply is now read as the answer, so it rolls nothing back.
CHANGELOG.md has the upgrade step.
"""

# ruff: noqa: F811

import runpy
import sys
from pathlib import Path

import pytest

from archetypes.cli.main import main
from tests.support.agents import RELEASED, ask, brain
from tests.support.comparing import users_folder  # noqa: F401
from tests.support.pages import lay_out
from tests.support.reader import install_the_vote, providers, run_page  # noqa: F401

HERE = Path(__file__).parent
PAGES = sorted(HERE.glob("commit_*/examples/*.txt"))
PROGRAMS = HERE / "commit_6d34ba8/programs"  # its folder `examples`, which users copy from


def on_pages(*names):
    pages = [page for page in PAGES if not names or page.stem in names]
    return pytest.mark.parametrize("page", pages, ids=lambda p: f"{p.parts[-3][-7:]}-{p.stem}")


@on_pages()
def test_a_released_page_runs(page, providers, monkeypatch, capsys):
    if page == HERE / "commit_6d34ba8/examples/archetypes-planner_executor.txt":
        # Its scripted plan has a filter, and is sent back. CHANGELOG.md has the upgrade step.
        with pytest.raises(AssertionError):
            run_page(page, providers, monkeypatch)
        return
    run_page(page, providers, monkeypatch)
    assert not any(line.startswith("stopped") for line in capsys.readouterr().out.splitlines())


@on_pages("guides-add-an-archetype")
def test_the_released_vote_works_in_every_command(page, providers, capsys, request):
    commands = lay_out(page)
    install_the_vote(request)
    assert [main(command) for command in commands] == [0] * 4
    assert "answered (model calls: 6, tool calls: 3" in capsys.readouterr().out


@on_pages("guides-compare", "guides-write-tools")
def test_a_released_guides_first_command_runs(page, providers):
    providers.brain = brain("find_order", {"number": "1001"}, "Leeds")
    assert main(lay_out(page)[0]) == 0
    assert "now in Leeds" in str(providers.requests)  # the page's own tool ran


@on_pages("guides-roles", "install")
def test_a_released_pages_question_is_answered(page, providers, capsys):
    [command] = lay_out(page)
    assert main(command) == 0
    assert "answered" in capsys.readouterr().out


@on_pages("guides-ci-gate")
@pytest.mark.parametrize(("answer", "status"), [("1440", 0), ("7", 1)])
def test_the_released_gate_passes_and_fails(page, answer, status, providers):
    baseline, candidate = lay_out(page)
    providers.brain = "1440"
    assert main(baseline) == 0
    providers.brain = answer
    assert main(candidate) == status


@pytest.mark.parametrize(
    ("program", "words", "call", "printed"),
    [
        ("support_agent", ["Refund."], ("refund", {"order_id": "1002", "amount": 450}), "450.0"),
        (
            "task_tracker",
            ["react", "Add one.", "--mode", "apply"],
            ("create_task", {"text": "Молоко"}),
            "Outcome",
        ),
        ("log_to_wiki", ["."], ("search_logs", {"query": "disk"}), "disk is full"),
    ],
)
def test_a_released_program_runs(program, words, call, printed, providers, monkeypatch, capsys):
    Path("service.log").write_text("2024-05-01 12:00:00 ERROR node7: the disk is full\n")
    play, typed = brain(*call), '{"summary": "Outcome", "task_ids": [1]}'
    providers.brain = lambda r: typed if "follows this schema" in str(r) else play(r)
    monkeypatch.setattr(sys, "argv", ["", *words, "--model", "openai:test"])
    monkeypatch.setattr("builtins.input", lambda question: "y")
    runpy.run_path(str(PROGRAMS / f"{program}.py.txt"), run_name="__main__")

    out = capsys.readouterr().out
    assert f"{call[0]}(" in out and printed in out and "Error" not in out


def test_the_released_served_graphs_run(providers, monkeypatch):
    monkeypatch.setenv("ARCHETYPES_MODEL", "openai:test")
    providers.brain = brain("search", {"query": "rules"})
    served = runpy.run_path(str(PROGRAMS / "served.py.txt"))
    assert [ask(served[name])["usage"]["tool_calls"] for name in RELEASED] == [1] * 6
