import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from types import ModuleType

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from archetypes import ModelError
from archetypes.cli.main import main
from archetypes.models import ScriptedModel
from tests.support.agents import make_tool
from tests.support.server import refusal

QUESTIONS = [
    {"id": "ru", "question": "Столица Лимонии?", "answer": "Цедра"},
    {"id": "en", "question": "Two and two?", "answer": 4},
]


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    """A user's folder with a task file, and their module `mine`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_tasks(QUESTIONS)
    module = ModuleType("mine")
    monkeypatch.setitem(sys.modules, "mine", module)
    return module


def write_tasks(tasks):
    Path("tasks.json").write_text(json.dumps(tasks))


def compare(*replies, flags=""):
    """Run `direct` on the task file, and return the exit status and the number of model calls."""
    model = sys.modules["mine"].model = ScriptedModel(replies=list(replies))
    command = f"compare tasks.json --agents direct --model mine:model --out out {flags}"
    return main(command.split()), len(model.requests)


def rows(name="results.jsonl"):
    return [json.loads(line) for line in Path("out", name).read_bytes().splitlines()]


def summary():
    return json.loads(Path("out/summary.json").read_text())


def test_a_comparison_prints_each_result_and_writes_its_three_files(capsys):
    assert compare("цедра.", "5") == (0, 2)
    assert [(row["task_id"], row["agent"], row["status"], row["score"]) for row in rows()] == [
        ("ru", "direct", "answered", 1),
        ("en", "direct", "answered", 0),
    ]
    figures = {"runs": 2, "errors": 0, "score": 0.5, "f1": 0.5, "model_calls": 1, "tokens": None}
    assert summary()["agents"]["direct"].items() >= figures.items()
    assert "Столица Лимонии?" in Path("out/report.html").read_text(encoding="utf-8")
    assert "цедра." in capsys.readouterr().out


def test_a_pipe_is_told_which_run_has_begun_before_it_ends():
    pipe = StringIO()

    def answer_once_announced(request):
        for _ in range(1000):
            if "begun: direct on ru" in pipe.getvalue():
                return "Цедра"
            time.sleep(0.01)
        return "unannounced"

    with redirect_stdout(pipe):
        compare(answer_once_announced, "4", flags="--concurrency 1")
    text = pipe.getvalue()
    assert summary()["agents"]["direct"]["score"] == 1
    assert text.index("1/2 direct") < text.index("begun: direct on en") < text.index("2/2 direct")


def test_json_is_alone_on_stdout(capsys):
    compare("Цедра", "4", flags="--json")
    assert json.loads(capsys.readouterr().out) == summary()


def test_an_error_is_counted_apart_and_only_it_is_run_again():
    assert compare(ModelError("down"), "4") == (0, 2)
    assert summary()["agents"]["direct"].items() >= {"errors": 1, "score": 1}.items()
    assert compare("Цедра") == (0, 1)
    assert [row["score"] for row in rows()] == [1, 1]
    assert [row["reason"] for row in rows("earlier.jsonl")] == ["ModelError: down"]


def test_the_job_fails_when_every_run_on_the_model_does(capsys):
    assert compare(ModelError("down"), ModelError("down"), flags="--agents reflex,direct")[0] == 1
    assert "ModelError: down" in capsys.readouterr().err


def test_a_refused_key_ends_the_job_with_one_line(server, capsys):
    server.brain = refusal("Неверный ключ", 401)
    assert main(f"compare --model openai:x --base-url {server.url} --out out --json".split()) == 1
    printed, errors = capsys.readouterr()
    [line] = [line for line in errors.splitlines() if line.startswith("archetypes:")]
    assert all(part in line for part in ("openai:x", server.url, "Неверный ключ", "--out out"))
    assert json.loads(printed) == summary()
    assert [row["agent"] for row in rows()] == ["reflex", "react"]


def test_a_finished_comparison_loads_no_model(monkeypatch):
    command = ["compare", "tasks.json", "--agents", "direct", "--model", "openai:x", "--out", "out"]
    models = [ScriptedModel(replies=["Цедра", "4"])]
    monkeypatch.setattr("archetypes.models.resolve", lambda *_: models.pop())
    assert (main(command), main(command), len(rows())) == (0, 0, 2)


def test_a_changed_task_is_run_again_and_the_old_result_is_kept():
    compare("Цедра", "4")
    write_tasks([QUESTIONS[0], {**QUESTIONS[1], "question": "Two and three?"}])
    assert compare("5") == (0, 1)
    assert [row["answer"] for row in rows()] == ["Цедра", "5"]
    write_tasks(QUESTIONS)
    assert compare() == (0, 0)
    assert [row["answer"] for row in rows()] == ["Цедра", "4"]


def test_another_model_or_changed_documents_are_run_again(mine):
    Path("docs").mkdir()
    for text in ["old", "new"]:
        Path("docs/note.txt").write_text(text)
        assert compare("a", "b", flags="--docs docs") == (0, 2)
    mine.other = ScriptedModel(replies=["c", "d"])
    compare(flags="--docs docs --model mine:other")
    assert [row["answer"] for row in rows()] == ["c", "d"]


def test_a_line_cut_by_a_kill_is_run_again():
    compare("Цедра", "4")
    results = Path("out/results.jsonl")
    results.write_bytes(results.read_bytes()[:-30])
    assert compare("4") == (0, 1)
    assert len(rows()) == 2


def test_results_of_a_newer_version_are_left_alone():
    Path("out").mkdir()
    Path("out/results.jsonl").write_text('{"format": 99}\n')
    assert compare() == (2, 0)
    assert rows() == [{"format": 99}]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_writes_the_summary_of_what_finished(name):
    Path("slow.py").write_text(
        "import threading\n"
        "from archetypes.models import ScriptedModel\n"
        "def hang(_):\n"
        "    print('waiting', flush=True)\n"
        "    threading.Event().wait()\n"
        "model = ScriptedModel(replies=['first', hang])\n"
    )
    command = "-m archetypes compare tasks.json --agents direct --model slow.py:model --out out"
    with subprocess.Popen([sys.executable, *command.split()], stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()
        next(line for line in process.stdout if b"waiting" in line)
        process.send_signal(getattr(signal, name))
        printed = process.stdout.read()
        watchdog.cancel()
    assert (process.returncode, b"--out out" in printed) == (130, True)
    assert (summary()["complete"], summary()["agents"]["direct"]["runs"]) == (False, 1)


def test_text_stays_text_and_secrets_are_never_written(capsys, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-made-up-key")
    failure = ModelError("http://me:hunter2@localhost refused a-made-up-key")
    compare("<script>x</script> [red]\x1b[2J \ud800", failure)
    printed = capsys.readouterr().out
    assert "[red]" in printed and "\x1b" not in printed
    assert "&lt;script&gt;x" in Path("out/report.html").read_text(encoding="utf-8")
    everything = printed + "".join(f.read_text(encoding="utf-8") for f in Path("out").iterdir())
    assert "hunter2" not in everything and "a-made-up-key" not in everything


def test_tools_that_may_write_are_refused_until_marked(mine, capsys):
    @tool
    def look_up(query: str) -> str:
        """Look something up."""
        return "found"

    mine.look_up = look_up
    flags = "--tools mine:look_up --agents retrieve_once"
    assert compare(flags=flags) == (2, 0)
    error = capsys.readouterr().err
    assert "look_up" in error and "--read-only" in error
    assert compare("a", "b", flags=f"{flags} --read-only look_up") == (0, 2)
    assert rows()[0]["steps"][0]["result"] == "found"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agents nobody", "retrieve_once"),
        ("--limit 0", "--limit"),
        ("--concurrency 0", "--concurrency"),
        ("absent.json", "absent.json"),
        ("--repeats 0", "--repeats"),
        ("--budget lots", "--budget"),
        ("--budget nan", "--budget"),
        ("--prices 3", "IN,OUT"),
        ("--prices 3,-1", "--prices"),
        ("--scorer exact", "own scorers"),
        ("tasks.json --scorer vibes", "unknown scorer"),
        ("tasks.json --judge openai:x", "--scorer judge"),
        ("tasks.json --world mine:__name__", "--world"),
        ("tasks.json --read-only nothing", "no tool is named"),
        ("--agents direct --select standard", "--select"),
        ("--agents mine:__name__", "compiled graph"),
        ("--ray auto", "--base-url"),
        ("--files .", "brings its own tools"),
        ("--tracker tasks.db", "brings its own tools"),
        ("--mcp tasks.json", "brings its own tools"),
        ("--tools calculator", "brings its own tools"),
        ("--rules absent.yaml", "absent.yaml"),
        ("--agents direct --out tasks.json", "not a folder"),
    ],
)
def test_bad_input_gets_one_line_before_a_model_is_loaded(arguments, message, capsys, monkeypatch):
    monkeypatch.setattr("archetypes.models.resolve", lambda *_: pytest.fail("a model was loaded"))
    assert main(["compare", "--model", "local:absent", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("comparisons").exists()


def test_the_reflex_alone_runs_the_whole_suite_with_no_model(capsys):
    assert main(["compare", "--agents", "reflex", "--model", "local:absent", "--json"]) == 0
    reflex = json.loads(capsys.readouterr().out)["agents"]["reflex"]
    assert (reflex["runs"], reflex["errors"], reflex["model_calls"]) == (40, 0, 0)
    assert {name: f["score"] for name, f in reflex["families"].items() if f["score"]} == {
        "lookup": 0.8
    }
    assert len(list(Path("comparisons").glob("*/report.html"))) == 1


@pytest.mark.parametrize(
    ("flags", "runs"),
    [("", 1), ("--all", 40), ("--limit 6", 6), ("--model openai:any", 40)],
)
def test_only_the_embedded_model_defaults_to_one_task(flags, runs, monkeypatch, capsys):
    monkeypatch.setattr("archetypes.models.resolve", lambda *_: ScriptedModel(replies=["x"] * 50))
    assert main(f"compare --agents direct --out out {flags}".split()) == 0
    assert len(rows()) == runs
    assert ("--all" in capsys.readouterr().out) == (runs == 1)


def test_the_flags_for_a_world_selection_repeats_a_judge_and_prices(mine):
    mine.world = lambda: [make_tool("write", name=name)[0] for name in ("one", "two")]
    mine.judge = ScriptedModel(replies=[{"why": "The same.", "correct": True}] * 2)
    flags = (
        "--agents create_agent --limit 1 --repeats 2 --world mine:world --select standard "
        "--top-k 1 --scorer judge --judge mine:judge --prices mine:model=2,0"
    )
    usage = {"input_tokens": 500, "output_tokens": 1, "total_tokens": 501}
    replies = [AIMessage(text, usage_metadata=usage) for text in ('{"tools": ["two"]}', "Zest")]
    assert compare(*replies * 2, flags=flags) == (0, 4)
    assert [(row["repeat"], row["scorer"], row["score"], row["cost"]) for row in rows()] == [
        (0, "judge", 1, 0.002),
        (1, "judge", 1, 0.002),
    ]
