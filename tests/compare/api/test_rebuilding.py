import json
from pathlib import Path

import pytest

from archetypes.cli.main import main
from archetypes.compare import rebuild
from archetypes.errors import InputError
from tests.support.comparing import TASKS, column


def test_the_command_rebuilds_and_rescores_with_no_model_call(run, server, capsys):
    summary = run(prices="1,1").summary
    results = Path("out/results.jsonl")
    before = results.read_bytes()
    results.write_bytes(before.replace(b'"score": 0.0', b'"score": 1.0'))
    for name in ("report.html", "summary.json"):
        Path("out", name).unlink()
    assert main(["report", "out", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == summary
    assert Path("out/report.html").exists()
    assert (results.read_bytes(), len(server.requests)) == (before, 2)


def test_the_suite_is_scored_again_from_the_folder_alone(run):
    first = run(tasks=None, agents="reflex", limit=8).rows()
    assert rebuild("out").rows() == first and any(row["score"] for row in first)


def test_new_answers_a_new_scorer_and_new_prices_are_applied_and_kept(run, server):
    server.brain = "It is Velm, near Nib."
    assert column(run(), "score") == [0, 0]
    assert column(rebuild("out", scorer="contains"), "score") == [1, 1]
    rebuild("out", tasks=[TASKS[1] | {"answer": "Ink"}], prices="2,0")
    result = rebuild("out")
    assert (column(result, "score"), column(result, "cost")) == ([1, 0], [200e-6] * 2)
    assert column(rebuild("out", scorer=lambda question: "Quill" in question), "score") == [0, 1]
    assert (column(run(scorer="exact"), "score"), len(server.requests)) == ([0, 0], 2)


def test_what_the_report_command_set_holds_until_another_is_named(run, server):
    server.brain = "It is Velm, near Nib."
    run(limit=1)
    rebuild("out", scorer="contains", prices="2,0")
    for _ in range(2):
        result = run()
        assert (column(result, "score"), column(result, "cost")) == ([1, 1], [200e-6] * 2)
        assert result.summary["settings"]["scorer"] == "contains"
    result = run(scorer="exact")
    assert (column(result, "score"), len(server.requests)) == ([0, 0], 2)
    assert result.summary["notices"] == ["Runs scored again, as the answer or scorer changed: 2."]
    assert column(run(), "score") == [0, 0]


def test_scores_from_a_function_given_to_the_report_command_stay(run):
    run(limit=1)
    rebuild("out", scorer=lambda answer: 0.5)
    result = run()
    assert column(result, "score") == [0.5, None]
    assert "archetypes report --scorer" in result.summary["notices"][0]


def test_a_judges_verdict_is_kept_and_none_is_asked_for(run, server):
    server.script = ["Вельм", {"why": "The same city.", "correct": True}]
    run(scorer="judge", limit=1)
    assert column(rebuild("out"), "score") == [1]
    with pytest.raises(InputError, match="new verdict"):
        rebuild("out", tasks=[TASKS[0] | {"answer": "Ink"}])
    assert len(server.requests) == 2


def test_code_that_the_folder_names_is_not_imported(run):
    Path("marks.py").write_text("def half(answer):\n    return 0.5\n")
    run(scorer="marks.py:half")
    Path("marks.py").unlink()
    assert column(rebuild("out"), "score") == [0.5, 0.5]
    with pytest.raises(InputError, match="name it with --scorer"):
        rebuild("out", tasks=TASKS)


def test_an_answer_that_was_hidden_keeps_its_score(run, server):
    server.brain = key = "sk-abcdefgh12345678"
    run(tasks=[{"question": "Which key?", "answer": key}, {"question": "?", "answer": key + "9"}])
    assert column(rebuild("out"), "score") == [1, 0]
    assert not any(key in file.read_text("utf-8") for file in Path("out").iterdir())


def test_hidden_text_is_never_scored_again_in_place_of_the_real_text(run, server):
    server.brain = key = "sk-abcdefgh12345678"
    tasks = [{"question": "Which key?", "answer": key}, {"question": "?", "answer": key + "9"}]
    run(tasks=tasks)
    assert column(rebuild("out", scorer="contains"), "score") == [None, None]
    assert (column(run(tasks=tasks), "score"), len(server.requests)) == ([1, 0], 4)


@pytest.mark.parametrize(
    ("file", "text", "flags", "message"),
    [
        ("out/comparison.json", None, "", "holds no comparison"),
        ("out/comparison.json", '{"format": 99}', "", "newer version"),
        ("out/comparison.json", "[", "", "damaged"),
        ("new.csv", "id,question\na,Another?", "--tasks new.csv", "another question"),
        ("new.csv", "id,question\nz,Another?", "--tasks new.csv", "none of these"),
        ("new.csv", "", "--scorer number", "Velm"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(run, file, text, flags, message, capsys):
    run(limit=1)
    before = Path("out/results.jsonl").read_bytes()
    Path(file).unlink() if text is None else Path(file).write_text(text)
    assert main(["report", "out", *flags.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and Path("out/results.jsonl").read_bytes() == before
