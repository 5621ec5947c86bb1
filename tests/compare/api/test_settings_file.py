from pathlib import Path

import pytest

from archetypes.cli.main import main
from archetypes.compare import Comparison
from tests.support.comparing import TOOLS, column

WHOLE = """
tasks: вопросы.csv
model: openai:test
base-url: {url}
tools: [mine.py:lookup]
docs: handbook
repeats: 2
budget: 5
prices: {{input: 1, output: 0}}
out: results
agents:
  - direct
  - name: как JSON
    archetype: react
    options: {{protocol: json, max_repeats: 4}}
  - graph: mine.py:create_agent
"""


def stored(folder):
    return Comparison(Path(folder), {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_holds_a_whole_comparison_with_paths_from_its_folder(
    users_folder, server, monkeypatch, encoding
):
    Path("job/handbook").mkdir(parents=True)
    Path("job/handbook/a.md").write_text("Velm is a city.")
    Path("job/mine.py").write_text(f"{TOOLS}\nfrom langchain.agents import create_agent")
    Path("job/вопросы.csv").write_text("question,answer\nСтолица?,Velm\n", "utf-8")
    Path("job/job.yaml").write_text(WHOLE.format(url=server.url), encoding, newline="\r\n")
    assert main(["compare", "job/job.yaml", "--repeats", "1"]) == 0
    assert column(stored("job/results"), "agent") == ["direct", "mine.py:create_agent", "как JSON"]
    assert column(stored("job/results"), "cost") == [100e-6, 200e-6, 200e-6]
    assert len(server.requests) == 5


def test_the_same_file_from_another_folder_is_the_same_comparison(run, server, monkeypatch):
    Path("job.yaml").write_text("tasks: [Capital?]\ntools: kit.py:lookup")
    run(tasks="job.yaml", out="out")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run(tasks="../job.yaml", out="../out")
    assert len(server.requests) == 1


@pytest.mark.parametrize("settings", ["", "repeats: 1\n"])
def test_tasks_in_the_file_stay_as_typed(run, settings):
    rows = "".join(f"- {{question: Code {a}, answer: {a}}}\n" for a in ("007", "1.50", "no"))
    Path("job.yml").write_text(f"{settings}tasks:\n{rows}")
    assert column(run(tasks="job.yml"), "expected") == ["007", "1.50", "no"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "tasks: [a]\nagent: react",
            "job.yaml: agent: there is no such setting; choose from agents",
        ),
        ("tasks: absent.csv", "absent.csv"),
        ("repeats: many", "job.yaml: repeats"),
        ("repeats: 1\nrepeats: 2", "twice"),
        ("format: 2\nagents: react", "newer version"),
        ("agents: [{archetype: react, graph: a.py:b}]", "either"),
        ("agents: [[react]]", "compiled graph"),
        ("agents: react\ntools: [7]\ntasks: [a]", "not a tool"),
    ],
)
def test_a_mistake_gets_one_line(users_folder, text, message, capsys):
    Path("job.yaml").write_text(text)
    assert main(["compare", "job.yaml", "--model", "openai:none"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_agents_picks_the_files_contestants_with_their_settings(users_folder, server):
    Path("job.yaml").write_text(
        f"tasks: [One, Two]\nlimit: 1\nmodel: openai:test\nbase_url: {server.url}\nout: out\n"
        "agents: [{archetype: direct, model: 'openai:large'}, react,"
        " {name: 'small, cheap', archetype: direct, model: 'openai:small'}]"
    )
    assert main(["compare", "job.yaml", "--agents", "direct,small, cheap,direct", "--all"]) == 0
    assert column(stored("out"), "model") == 2 * ["openai:large"] + 2 * ["openai:small"]


def test_report_takes_corrected_answers_from_the_file(run):
    job = "agents: direct\ntasks: [{question: Capital, answer: %s}]"
    Path("job.yaml").write_text(job % "Nib")
    assert column(run(tasks="job.yaml"), "score") == [0]
    Path("job.yaml").write_text(job % "Velm")
    assert main(["report", "out", "--tasks", "job.yaml"]) == 0
    assert column(stored("out"), "score") == [1]
