"""What an importer ships: the wheel with no extras, away from the checkout."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import ALL, brain

BASE = Path(os.environ.get("ARCHETYPES_TEST_BASE", ""))
pytestmark = pytest.mark.skipif(
    not BASE.name, reason="set ARCHETYPES_TEST_BASE to such an environment, as .ci/run does"
)
EVERY_ARCHETYPE = """
import sys
from archetypes import registry
from archetypes.models import resolve
from archetypes.selection import ToolSelection
from shared_tools.documents import document_search

search = document_search(["The ship is at sea."])
for name in sys.argv[2:]:
    agent = registry.get(name).build(resolve("openai:test", sys.argv[1]), [search])
    print(agent.invoke({"messages": [("user", "Where is the ship?")]})["usage"]["tool_calls"])
"""


@pytest.fixture
def run(tmp_path):
    def run(program, *args, status=0):
        done = subprocess.run(
            [BASE / "bin" / program, *args],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": ""},
            input="Where is the ship?\n",
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


def test_it_takes_under_150_mb():
    [site] = BASE.glob("lib/*/site-packages")
    installer = ("pip", "setuptools", "pkg_resources")
    parts = [part for part in site.iterdir() if part.name not in installer]
    assert sum(file.stat().st_size for part in parts for file in [part, *part.rglob("*")]) < 150e6


def test_every_archetype_runs_with_the_document_search(run, server):
    server.brain = brain("search", {"query": "ship"})
    assert run("python", "-c", EVERY_ARCHETYPE, server.url, *ALL[1:-1]).split() == ["1"] * 5


def test_the_commands_for_one_agent_work(run, server):
    server.brain = brain("search", {"query": "ship"})
    model = ["--model", "openai:test", "--base-url", server.url]
    assert "self_ask" in run("archetypes", "list")
    assert "planner" in run("archetypes", "show", "planner_executor")
    assert "send_slack_message" in run("archetypes", "tools")
    assert json.loads(run("archetypes", "run", "reflex", "Hello", "--json"))["status"]
    assert "answered" in run("archetypes", "chat", "react", *model, "--db", "threads.db")


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("compare", "compare"),
        ("report out", "compare"),
        ("run react Hello", "local"),
        ("show code_act", "code"),
        ("tools --mcp tools.json", "mcp"),
        ("select tools.json queries.csv --strategy semantic", "semantic"),
        ("select tools.json queries.xlsx --strategy standard", "compare"),
    ],
)
def test_what_needs_an_extra_names_it(run, tmp_path, command, extra):
    (tmp_path / "tools.json").write_text('{"find": "Find an order."}')
    (tmp_path / "queries.csv").write_text("query,tool\nWhere is it?,find\n")
    (tmp_path / "queries.xlsx").write_bytes(b"PK\x03\x04")
    error = run("archetypes", *command.split(), status=2)
    assert f'pip install ".[{extra}]"' in error.splitlines()[-1]
    assert "Traceback" not in error
