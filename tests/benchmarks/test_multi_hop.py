import json

import pytest

from archetypes.errors import InputError, ModelError
from benchmarks import multi_hop
from tests.support.pages import ROOT
from tests.support.server import refusal

PARAGRAPH = "Зорн живёт в городе Верхний Ульм."


@pytest.fixture
def folder(tmp_path):
    """Three rows a set. The sets' answers differ, so that each gets another F1."""
    answers = ["Верхний Ульм", "Ульм", "Осло"]
    for (family, name), answer in zip(multi_hop.SETS.items(), answers, strict=True):
        rows = [{"id": f"{family}{n}", "question": "Где Зорн?", "answer": answer} for n in range(3)]
        if family == "HotpotQA":
            rows = [{"_id": row.pop("id")} | row for row in rows]
        if family == "MuSiQue":
            material = {"paragraphs": [{"title": "Зорн", "paragraph_text": PARAGRAPH}]}
            text = "\n".join(json.dumps(row | material) for row in rows)
        else:
            text = json.dumps([row | {"context": [["Зорн", [PARAGRAPH]]]} for row in rows])
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_summary_ranks_by_f1_and_quotes_no_row(folder, server, capsys):
    server.brain = "Верхний Ульм"
    argv = [str(folder), "--out", str(folder / "out"), "--summary", str(folder / "f1.json")]
    argv += ["--limit", "2", "--agents", "retrieve_once", "--model", "openai:test"]
    for _ in range(2):
        multi_hop.main([*argv, "--base-url", server.url])
        assert "| retrieve_once | 6 | 0.56 | 0 |" in capsys.readouterr().out
    assert len(server.requests) == 6

    summary = json.loads((folder / "f1.json").read_text("utf-8"))
    families = summary["agents"]["retrieve_once"]["families"]
    scores = {name: each["score"] for name, each in families.items()}
    assert scores == pytest.approx({"HotpotQA": 1, "2WikiMultihopQA": 2 / 3, "MuSiQue": 0})
    assert summary["complete"]
    assert "Зорн" not in str(summary) and "Ульм" not in str(summary)


def test_rows_that_a_prompt_was_developed_on_can_be_skipped(folder):
    rows = multi_hop.first_rows(folder, limit=1, skip=2)
    assert [row.get("id") or row["_id"] for row in rows] == [f"{name}2" for name in multi_hop.SETS]


def test_one_contestant_is_measured_again_beside_the_kept_figures_of_others(folder, server, capsys):
    figures = folder / "figures.jsonl"

    def measure(agents, out, limit):
        argv = [str(folder), "--out", str(folder / out), "--summary", str(folder / "f1.json")]
        argv += ["--figures", str(figures), "--limit", limit, "--agents", agents]
        multi_hop.main([*argv, "--model", "openai:test", "--base-url", server.url])
        return capsys.readouterr().out.splitlines()[-2:]

    server.brain = "Верхний Ульм"
    measure("retrieve_once,direct", "first", "3")
    server.brain = "Осло"
    table = measure("direct", "second", "2")

    assert table == ["| retrieve_once | 6 | 0.56 | 0 |", "| direct | 6 | 0.33 | 0 |"]
    assert len(server.requests) == 18 + 6
    kept = [json.loads(line) for line in figures.read_text("utf-8").splitlines()]
    assert len(kept) == 18
    assert not any(word in str(kept) for word in ("Зорн", "Ульм", "Осло"))


def test_a_contestant_is_measured_in_parts_and_shown_once_it_has_every_row(folder, server, capsys):
    def measure(agents, out, limit):
        argv = [str(folder), "--out", str(folder / out), "--summary", str(folder / "f1.json")]
        argv += ["--figures", str(folder / "figures.jsonl"), "--missing", "--limit", limit]
        server.requests.clear()
        multi_hop.main(
            [*argv, "--agents", agents, "--model", "openai:test", "--base-url", server.url]
        )
        return len(server.requests), capsys.readouterr().out

    server.brain = "Осло"
    assert measure("direct", "first", "1")[0] == 3

    calls, printed = measure("retrieve_once", "other", "3")
    assert calls == 9
    assert "direct is left out: it has 3 of the 9 rows." in printed and "| direct" not in printed

    server.brain = "Верхний Ульм"
    for calls_needed in (6, 0):
        calls, printed = measure("direct", "rest", "3")
        assert calls == calls_needed
        assert "| direct | 9 | 0.48 | 0 |" in printed and "left out" not in printed

    assert measure(" direct, retrieve_once,", "loosely_typed", "3")[0] == 0


def test_a_cascade_is_estimated_by_f1_from_the_kept_figures():
    usage = {"model_calls": 1, "tool_calls": 1, "input_tokens": 90, "output_tokens": 10}
    same = {"family": "MuSiQue", "model": "m", "usage": usage, "cost": None, "seconds": 1}
    questions = {str(n): f"Где Зорн {n}?" for n in range(20)}
    runs = []
    for task in questions:
        gives_up = int(task) % 2
        first = {"status": "unanswered", "f1": 0} if gives_up else {"status": "answered", "f1": 0.8}
        second = {"status": "answered", "f1": 0.4}
        for agent, run in (("self_ask", first), ("retrieve_once", second)):
            runs.append(same | run | {"agent": agent, "task_id": task, "exact_match": 0})

    summary = multi_hop.by_f1(runs, questions)

    row = "| a cascade of self_ask, then retrieve_once | estimated | 0.60 | |"
    assert row in multi_hop.table(summary)
    assert summary["hybrids"]["cascade"]["tokens"] == 150
    assert "Зорн" not in str(summary)


def test_no_contestant_named_is_refused_rather_than_taken_as_nothing_missing(folder, capsys):
    argv = [str(folder), "--out", str(folder / "out"), "--summary", str(folder / "f1.json")]
    with pytest.raises(SystemExit):
        multi_hop.main([*argv, "--figures", str(folder / "f.jsonl"), "--missing", "--agents", ","])
    assert "--agents names no contestant" in capsys.readouterr().err


def test_another_kind_of_file_is_refused_as_figures_before_any_run(folder, server):
    notes = folder / "notes.txt"
    notes.write_text("keep me")
    argv = [str(folder), "--out", str(folder / "out"), "--summary", str(folder / "f1.json")]
    argv += ["--figures", str(notes), "--model", "openai:test", "--base-url", server.url]
    with pytest.raises(InputError, match=r"notes\.txt is not a file that --figures wrote"):
        multi_hop.main(argv)
    assert notes.read_text() == "keep me"
    assert not server.requests


def test_the_published_summary_follows_from_the_published_runs():
    results = ROOT / "benchmarks/results"
    published = json.loads((results / "multi_hop.json").read_bytes())
    runs = multi_hop.read_figures(results / "multi_hop_runs.jsonl")
    left_out = multi_hop.unfinished(runs, published["tasks"])
    whole = [run for run in runs if run["agent"] not in left_out]
    # The questions are not in the project, and only the hybrids' estimates need their words.
    again = multi_hop.by_f1(whole, {run["task_id"]: "" for run in whole})

    assert again["complete"] and list(again["agents"]) == list(published["agents"])
    for name, own in published["agents"].items():
        for figure in ("runs", "score", "interval", "stopped", "tokens"):
            assert again["agents"][name][figure] == pytest.approx(own[figure])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--limit", "0"], "must be 1 or more, not 0"),
        (["--limit", "-2"], "must be 1 or more, not -2"),
        (["--summary", "nowhere/f1.json"], "there is no folder nowhere"),
        (["--figures", "nowhere/runs.jsonl"], "there is no folder nowhere"),
        (["--summary", "musique"], "musique is a folder"),
    ],
)
def test_a_wrong_flag_is_refused_before_any_run(
    folder, server, capsys, monkeypatch, flags, message
):
    monkeypatch.chdir(folder)
    argv = [".", "--out", "out", "--summary", "f1.json", "--model", "openai:test"]
    with pytest.raises(SystemExit):
        multi_hop.main([*argv, "--base-url", server.url, *flags])
    assert message in capsys.readouterr().err
    assert not server.requests


@pytest.mark.parametrize("name", multi_hop.SETS.values())
@pytest.mark.parametrize("content", ['[{"question": "Где', "", "[]", "[1]"])
def test_a_set_that_is_cut_short_or_empty_is_named(folder, name, content):
    (folder / name).write_text(content, "utf-8")
    with pytest.raises(InputError, match=name):
        multi_hop.first_rows(folder, 2)


@pytest.fixture
def measure_beside_kept(folder, server):
    """Runs the benchmark on a file of figures that holds two rows a set of `direct`."""

    def measure(out, *flags):
        argv = [str(folder), "--out", str(folder / out), "--summary", str(folder / "f1.json")]
        argv += ["--figures", str(folder / "kept.jsonl"), "--agents", "direct", "--limit", "2"]
        server.requests.clear()
        multi_hop.main([*argv, "--model", "openai:test", "--base-url", server.url, *flags])

    server.brain = "Осло"
    measure("first")
    return measure


def test_missing_makes_only_the_runs_that_each_contestant_lacks(
    measure_beside_kept, folder, server
):
    kept = multi_hop.read_figures(folder / "kept.jsonl")
    server.brain = "Ульм"
    measure_beside_kept("rest", "--missing", "--agents", "direct,retrieve_once", "--limit", "3")

    assert len(server.requests) == 3 + 9
    runs = multi_hop.read_figures(folder / "kept.jsonl")
    assert len(runs) == 18 and all(run in runs for run in kept)


def test_errors_replace_no_kept_run_and_are_made_again(measure_beside_kept, folder, server):
    before = [(folder / name).read_bytes() for name in ("kept.jsonl", "f1.json")]
    server.brain = refusal("out of memory")
    with pytest.raises(ModelError, match="out of memory"):
        measure_beside_kept("second")
    assert [(folder / name).read_bytes() for name in ("kept.jsonl", "f1.json")] == before

    server.brain = "Верхний Ульм"
    measure_beside_kept("second")
    summary = json.loads((folder / "f1.json").read_bytes())
    assert summary["agents"]["direct"]["score"] == pytest.approx(5 / 9)


def test_another_models_runs_are_not_mixed_in(measure_beside_kept, server):
    with pytest.raises(InputError, match="runs of the model openai:test, not openai:other"):
        measure_beside_kept("second", "--model", "openai:other")
    assert not server.requests
