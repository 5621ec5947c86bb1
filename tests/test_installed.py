"""The installed command, away from the checkout. In CI it has only the extra `compare`."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.support.agents import ALL, brain

COMMAND = os.environ.get("ARCHETYPES_COMMAND", Path(sysconfig.get_path("scripts"), "archetypes"))


def test_compare_runs_every_contestant_on_a_server(server, tmp_path):
    server.brain = brain("search", {"query": "ship"})
    model = ["--model", "openai:test", "--base-url", server.url]
    subprocess.run([COMMAND, "compare", *model, "--out", "out"], cwd=tmp_path, check=True)

    agents = json.loads((tmp_path / "out/summary.json").read_text())["agents"]
    has_code = bool(shutil.which("monty", path=Path(COMMAND).parent))
    installed = ALL if has_code else ALL[:-1]
    assert list(agents) == [*installed, "direct", "retrieve_once", "create_agent"]
    assert {(agent["runs"], agent["errors"]) for agent in agents.values()} == {(40, 0)}
    runs = map(json.loads, (tmp_path / "out/results.jsonl").read_bytes().splitlines())
    # Two families have tools of their own, and no search.
    searching = (
        r for r in runs if r["agent"] in ALL[1:] and r["family"] not in ("policy", "batches")
    )
    assert [run["usage"]["tool_calls"] for run in searching] == [1] * 30 * len(installed[1:])
    assert "deep_research" in (tmp_path / "out/report.html").read_text()
