import importlib
import shutil
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import pytest

from archetypes.compare import fingerprints
from archetypes.compare.fingerprints import digests
from archetypes.errors import InputError
from tests.support.agents import make_tool
from tests.support.comparing import TASKS, TOOLS, column
from tests.support.server import refusal

REACT = {"archetype": "react"}


@pytest.mark.parametrize(
    "change",
    [
        {"model": "openai:other"},
        {"agents": [REACT | {"options": {"max_repeats": 4}}]},
        {"agents": [REACT | {"limits": {"tool_calls": 9}}]},
        {"agents": [REACT | {"model": "openai:other"}]},
        {"limits": {"seconds": 60}},
        {"select": "standard"},
        {"system_prompt": "Be kind."},
        {"tools": "kit:lookup,calculator"},
        {"tasks": [TASKS[0] | {"question": "Столица Зорна сейчас?"}]},
    ],
)
def test_a_change_is_never_served_an_old_result(run, server, change):
    same = {"agents": "react", "tools": "kit:lookup", "limit": 1}
    run(**same)
    assert len(run(**same | change).rows()) == 1
    assert len(server.requests) == 4
    run(**same)
    assert len(server.requests) == 4


def test_what_a_run_does_not_depend_on_does_not_run_it_again(run, server):
    assert column(run(), "score") == [1, 0]
    corrected = [TASKS[1] | {"answer": "Velm"}, TASKS[0] | {"family": "cities"}]
    result = run(tasks=corrected, prices="1,0", concurrency=2)
    assert (column(result, "score"), column(result, "cost")) == ([1, 1], [100e-6] * 2)
    assert (column(result, "family")[0], len(server.requests)) == ("cities", 2)
    assert len(run(repeats=2).rows()) == len(server.requests) == 4


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("kit.py", {"tools": "kit:lookup"}),
        ("neighbour.py", {"tools": "kit.py:lookup"}),
        ("notes/a.md", {"files": "notes", "tools": "read_file"}),
        ("app.log", {"logs": "app.log"}),
    ],
)
def test_a_changed_file_behind_a_tool_runs_it_again(run, server, file, settings):
    Path("kit.py").write_text(f"import neighbour\n{TOOLS}")
    Path("notes").mkdir()
    for name in ("neighbour.py", "notes/a.md", "app.log"):
        Path(name).write_text("pass\n")
    run(limit=1, **settings)
    run(limit=1, **settings)
    assert len(server.requests) == 1
    Path(file).write_text(Path(file).read_text() + "# more\n")
    run(limit=1, **settings)
    assert len(server.requests) == 2


def test_an_installed_tool_depends_on_its_own_package_and_no_other(run, server):
    site = Path("site-packages").resolve()
    (site / "shop").mkdir(parents=True)
    (site / "shop/__init__.py").write_text(f"import library, shop.orders\n{TOOLS}")
    for name in ("library.py", "shop/orders.py"):
        (site / name).touch()
    sys.path.append(str(site))
    run(limit=1, tools="shop:lookup")
    for edited, requests in [("library.py", 1), ("shop/orders.py", 2)]:
        (site / edited).write_text("# more")
        run(limit=1, tools="shop:lookup")
        assert len(server.requests) == requests


def test_a_module_that_is_edited_and_then_reloaded_is_run_again(run):
    def found():
        [result] = run(agents="retrieve_once", tools="kit:lookup", limit=1).results()
        return result["steps"][0]["result"]

    found()
    Path("kit.py").write_text(TOOLS.replace("Velm", "Вельм"), "utf-8")
    assert "Velm" in found()
    importlib.reload(sys.modules["kit"])
    assert "Вельм" in found()


def test_the_server_that_the_environment_names_is_part_of_the_model(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    for path in ("", "", "/other"):
        monkeypatch.setenv("OPENAI_BASE_URL", server.url + path)
        run(base_url=None, limit=1)
    assert len(server.requests) == 2


def test_live_objects_are_told_apart_by_what_they_hold(run, server):
    def calls(model, fact):
        before = len(server.requests)
        run(model=model, base_url=None, tools=[make_tool(does=lambda _: fact)[0]], limit=1)
        return len(server.requests) - before

    model = server.model()
    assert [calls(model, "old"), calls(model, "old"), calls(server.model(), "old")] == [1, 0, 0]
    assert [calls(model, "new"), calls(server.model(temperature=1), "new")] == [1, 1]


@pytest.mark.parametrize("file", ["secrets.py", "compare/contestants/baselines.py"])
def test_an_edit_to_the_package_runs_it_again(run, server, file, tmp_path, monkeypatch):
    package, tools = digests.PACKAGES
    copy = shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pyc"))
    run(limit=1)
    monkeypatch.setattr(digests, "PACKAGES", (copy, tools))
    monkeypatch.setattr(fingerprints, "of_code", cache(fingerprints.of_code.__wrapped__))
    run(limit=1)
    assert len(server.requests) == 1
    (copy / file).write_text("# edited")
    fingerprints.of_code.cache_clear()
    run(limit=1)
    assert len(server.requests) == 2


def test_a_smaller_command_drops_nothing(run, server):
    server.script = ["Velm", refusal("Broken", 410)]
    whole = run(repeats=2)
    for _ in range(2):
        again = run(limit=1)
        assert (again.rows(), again.summary["agents"]) == (whole.rows(), whole.summary["agents"])
        assert (again.summary["complete"], len(server.requests)) == (True, 4)
    wider = run(limit=1, agents="direct,react")
    assert "Unfinished: 5 of 8" in wider.summary["recommendation"]["caveats"][0]
    assert "left out: 3" in run(limit=1, agents="react").summary["notices"][0]


def test_after_a_kill_the_same_comparison_goes_on(run, server):
    Path("tasks.csv").write_text("question,answer\none?,Velm\ntwo?,Velm\nthree?,Velm\n")
    run(tasks="tasks.csv", limit=1)
    reached = threading.Event()
    server.script = ["Velm", lambda request: reached.set() or server.hang(request)]
    command = (
        f"compare tasks.csv --agents direct --out out --model openai:test --base-url {server.url}"
    )
    with subprocess.Popen([sys.executable, "-m", "archetypes", *command.split()]) as process:
        assert reached.wait(120)
        process.kill()
    assert "still running, or was killed" in Path("out/report.html").read_text("utf-8")
    assert not Path("out/summary.json").exists() and not Path("out/results.csv").exists()
    result = run(tasks="tasks.csv")
    assert (column(result, "score"), len(server.requests)) == ([1, 1, 1], 4)


@pytest.mark.parametrize(
    "name", ["results.csv", "report.html", "summary.json", "comparison.json", "scoring.jsonl"]
)
def test_a_file_of_the_users_own_is_not_replaced(run, server, name):
    Path(name).write_text('["mine"]')
    with pytest.raises(InputError, match=f"would replace its {name}"):
        run(out=".")
    assert Path(name).read_text() == '["mine"]'
    assert not server.requests
