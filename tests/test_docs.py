"""Runs the README and the docs as a reader would, with loopback servers for the providers."""

# ruff: noqa: F811

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from archetypes import Limits
from archetypes.cli.main import main
from archetypes.compare import Comparison
from archetypes.loading import load_object
from benchmarks.jobs.__main__ import NAMES, job_named
from benchmarks.jobs.job import recording_of, run
from shared_tools.calculator import calculator
from tests.support.agents import brain
from tests.support.comparing import column, users_folder  # noqa: F401
from tests.support.pages import PAGES, ROOT, blocks, lay_out
from tests.support.reader import install_the_vote, providers, run_page  # noqa: F401

WITH_PYTHON = [
    page
    for page in PAGES
    if any(block.language == "python" for block in blocks(page.read_text("utf-8")))
]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_python_example_runs(page, providers, monkeypatch, capsys):
    run_page(page, providers, monkeypatch)
    assert not re.search(r"^stopped\b", capsys.readouterr().out, re.M)


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_python_example_defines_its_names_as_it_is_copied(page, tmp_path):
    examples = [block for block in blocks(page.read_text("utf-8")) if block.language == "python"]
    copied = tmp_path / "copied"
    copied.mkdir()
    for block in examples:
        start = examples[0].code if block.code.startswith("# continued") else ""
        (copied / f"line_{block.line}.py").write_text(start + block.code, "utf-8")
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821", copied]
    found = subprocess.run(ruff, capture_output=True, text=True, check=False)
    assert found.returncode == 0, found.stdout


def skipped_python(markdown):
    """The lines on which Python stands in a block that `run_page` would not run."""
    run = {block.line for block in blocks(markdown) if block.language == "python"}
    named = [
        number
        for number, line in enumerate(markdown.splitlines(), 1)
        if re.match(r"[\s>]*(```|~~~)+[ {.]*i?py", line, re.I)
    ]
    unnamed = [
        block.line
        for block in blocks(markdown)
        if re.search(r"^(>>> |import \w+$|from [\w.]+ import )", block.code, re.M)
    ]
    return sorted({*named, *unnamed} - run)


def test_no_python_example_is_skipped():
    skipped = {page.name: skipped_python(page.read_text("utf-8")) for page in PAGES}
    assert {name: lines for name, lines in skipped.items() if lines} == {}


@pytest.mark.parametrize(
    "markdown",
    ["```py\nx\n```", "~~~ Python3\nx\n~~~", "> ```python\n> x\n> ```", "```\nimport os\n```"],
)
def test_a_skipped_example_is_noticed(markdown):
    assert skipped_python(markdown) == [1]


def test_the_comparison_guide_leads_to_a_recommendation(providers, capsys):
    providers.brain = brain("find_order", {"number": "1001"}, "Leeds")
    runs = []
    for command in lay_out("docs/guides/compare.md"):
        assert main(command) == 0
        assert "Too few tasks to tell" in capsys.readouterr().out
        stored = Comparison(Path("results"), {})
        assert "error" not in column(stored, "status") and None not in column(stored, "cost")
        runs.append(len(stored.rows()))
    assert runs == [2 * 10, 4 * 10 * 3, 4 * 10 * 3, 4 * 3 * 3]


def test_the_race_guide_ships_a_combination(providers):
    lay_out("docs/guides/compare.md")
    providers.brain = brain("find_order", {"number": "1001"}, "Leeds")
    assert [main(command) for command in lay_out("docs/guides/race.md")] == [0, 0]
    assert "'critic': {'model': " in Path("agent.py").read_text("utf-8")


@pytest.mark.parametrize(
    ("guide", "printed"),
    [("write-tools", "now in Leeds"), ("select-tools", "semantic"), ("roles", "answered")],
)
def test_a_guides_command_runs_on_its_files(guide, printed, providers, capsys):
    [command] = lay_out(f"docs/guides/{guide}.md")
    assert main(command) == 0
    assert printed in capsys.readouterr().out


def test_the_start_pages_command_runs(providers, capsys):
    [command] = lay_out("docs/install.md")
    assert main(command) == 0
    assert "answered" in capsys.readouterr().out


def test_deep_researchs_command_writes_a_report_in_a_clone(providers):
    shutil.copytree(ROOT / "docs/archetypes", "docs/archetypes")
    [command] = lay_out("docs/archetypes/deep_research.md")
    assert main(command) == 0
    assert Path("report.md").read_text("utf-8").strip()


def test_an_added_archetype_works_in_every_command(providers, capsys, request):
    commands = lay_out("docs/guides/add-an-archetype.md")
    install_the_vote(request)

    printed = {}
    for command in commands:
        assert main(command) == 0
        printed[command[0]] = capsys.readouterr().out
    assert "most runs agree" in printed["list"] and "poll -> count" in printed["show"]
    assert "answered (model calls: 6, tool calls: 3" in printed["run"]
    stored = Comparison(next(Path("comparisons").iterdir()), {})
    assert column(stored, "status", "vote") == ["answered"] * 2
    assert column(stored, "model_calls", "vote") == [
        3 * calls for calls in column(stored, "model_calls", "react")
    ]


def test_the_voters_share_one_budget(providers):
    lay_out("docs/guides/add-an-archetype.md")
    agent = load_object("vote.py:build")("openai:any", [calculator], limits=Limits(model_calls=4))
    out = agent.invoke({"messages": ["What is 17 * 23?"]})
    assert out["status"] != "answered"
    assert out["usage"]["model_calls"] == len(providers.requests) == 4


@pytest.mark.parametrize("name", NAMES)
def test_the_readmes_figures_are_those_of_the_jobs(name):
    job = job_named(name)
    ours, reacts = (
        run(job, agent, recording_of(name, agent), job.seed)["Dollars"]
        for agent in (job.archetype, "react")
    )
    [row] = re.findall(rf"^\| \[`{job.archetype}`.*", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert row.endswith(f" {ours / reacts:.0%} of the dollars |")
