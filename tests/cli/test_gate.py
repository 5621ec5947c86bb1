"""`--fail-under`, `--baseline`, `--rank-by` and the summary for a pull request."""

import json
from collections import Counter
from pathlib import Path

import pytest

from archetypes.cli.main import main
from tests.support.comparing import cancel, fresh_shop, run, users_folder  # noqa: F401
from tests.support.pages import lay_out
from tests.support.server import Reply, call, refusal

GUIDE = "docs/guides/ci-gate.md"


@pytest.fixture
def gate(server, tmp_path, monkeypatch):
    """Runs `direct` on ten tasks, of which it gets those in `wrong` wrong."""
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("id,question,answer\n" + "".join(f"t{n},{n},ok\n" for n in range(10)))

    def compare(flags, wrong=()):
        if wrong is not None:
            server.brain = lambda r: "no" if int(r["messages"][-1]["content"]) in wrong else "ok"
        model = f"--model openai:test --base-url {server.url}"
        return main(f"compare t.csv --agents direct {model} {flags}".split())

    return compare


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_bytes())


def test_a_score_under_the_floor_fails_also_from_the_stored_runs(gate, capsys):
    assert gate("--out a --fail-under 0.7", wrong=range(3)) == 0
    assert gate("--out a --fail-under 0.71") == 1
    assert "direct has a score of 0.700, which is under 0.71" in capsys.readouterr().err
    assert "the gate failed" in Path("a/summary.md").read_text("utf-8")
    assert [main(f"report a {flag}".split()) for flag in ("--fail-under 0.8", "")] == [1, 0]


def test_only_a_clear_loss_fails_and_the_lost_tasks_are_named(gate, capsys):
    assert gate("--out old", wrong=[9]) == gate("--out near --baseline old", wrong=[3, 9]) == 0
    assert "direct lost t3, but is not clearly worse" in capsys.readouterr().out
    assert gate("--out far --baseline old", wrong=range(8)) == 1
    assert "It lost t0, t1, t2, t3, t4, t5, t6 and t7." in capsys.readouterr().err
    assert summary("far")["gate"]["baseline"]["direct"]["gained"] == ["t9"]
    assert "| direct | 0.20 | -0.70 | 8 | 1 |" in Path("far/summary.md").read_text("utf-8")
    assert main(["report", "old", "--baseline", "far"]) == 0


def test_tasks_are_paired_by_their_question_when_their_ids_move(gate):
    gate("--out old", wrong=range(5))
    Path("t.csv").write_text("question,answer\n" + "".join(f"{9 - n},ok\n" for n in range(10)))
    assert gate("--out new --baseline old", wrong=range(5)) == 0
    assert summary("new")["gate"]["baseline"]["direct"]["lost"] == []
    Path("t.csv").write_text("question,answer\n77,ok\n")
    assert gate("--out other --baseline old") == 1


def test_what_is_unfinished_or_unscored_fails(gate, server):
    assert gate("--out a --fail-under 0 --budget 200tokens") == 1
    server.script = ["ok", refusal("Broken", 410)]
    assert gate("--out b --fail-under 0") == 1
    assert summary("b")["gate"]["failures"] == ["1 run ended in an error."]
    assert gate("--out c --fail-under 0 --scorer none") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--baseline absent", "no results.jsonl"),
        ("--baseline a --out a", "not this one's"),
        ("--fail-under 80", "less than or equal to 1"),
        ("--rank-by pass^k", "needs --repeats"),
        ("--max-cost-rise 20", "such as 20%"),
        ("--max-cost-rise 20%", "need --baseline"),
        ("--allow-unwanted-writes -1", "greater than or equal to 0"),
        ("--rank-by speed", "pass^k"),
    ],
)
def test_a_wrong_flag_costs_no_run(gate, server, capsys, flags, message):
    assert (gate(flags), server.requests) == (2, [])
    assert message in capsys.readouterr().err


def test_pass_k_ranks_the_steady_contestant_over_the_one_with_the_higher_mean(gate, server):
    asked = Counter()

    def brain(request):
        asked[key := (request["model"], int(request["messages"][-1]["content"]))] += 1
        return "ok" if (key[1] < 6 if key[0] == "steady" else asked[key] < 3) else "no"

    server.brain = brain
    Path("c.yaml").write_text(
        f"tasks: t.csv\nrepeats: 3\nmodel: openai:flaky\nbase_url: {server.url}\nout: a\n"
        "agents: {flaky: direct, steady: {archetype: direct, model: 'openai:steady'}}"
    )
    for command, best in [
        ("compare c.yaml", "flaky"),
        ("report a --rank-by pass^k", "steady"),
        ("compare c.yaml", "steady"),
        ("compare c.yaml --rank-by score", "flaky"),
    ]:
        assert (main(command.split()), summary("a")["recommendation"]["best"]) == (0, best)
    assert main(["report", "a", "--rank-by", "pass^k", "--fail-under", "0.5"]) == 1
    assert "flaky has a pass^3 of 0.000" in summary("a")["gate"]["failures"][0]


def test_a_tasks_id_stays_text_in_the_markdown_and_a_users_own_file_is_kept(gate):
    Path("t.csv").write_text("id,question,answer\n@ada <img> [x](https://a.example) |,1,ok\n")
    gate("--out old")
    gate("--out new --baseline old", wrong=[1])
    written = Path("new/summary.md").read_text("utf-8")
    assert r"\<img\> \[x\]" in written and "@ada" not in written and "://" not in written
    Path("old/summary.md").write_text("Mine")
    gate("--out old")
    assert Path("old/summary.md").read_text() == "Mine"


def test_times_are_shown_only_if_every_run_was_made_alone(gate, capsys):
    gate("--out alone")
    assert "median" in capsys.readouterr().out
    gate("--out shared --concurrency 4")
    gate("--out shared")
    assert "median" not in capsys.readouterr().out
    assert "median" not in Path("shared/report.html").read_text("utf-8")
    assert [summary(name)["timed_alone"] for name in ("alone", "shared")] == [True, False]


def test_more_unwanted_writes_fail_unless_they_are_allowed(run, server):  # noqa: F811
    tasks = [{"id": f"t{n}", "question": f"{n} 1", "expected_calls": cancel("1")} for n in range(8)]

    def gate(out, careless, **settings):
        def brain(request):
            last = request["messages"][-1]
            if last["role"] == "tool":
                return "Done."
            numbers = "12" if int(last["content"][0]) in careless else "1"
            return Reply(calls=[call("cancel_order", {"number": each}) for each in numbers])

        server.brain = brain
        return run(tasks=tasks, agents="react", world=fresh_shop, out=out, **settings)

    gate("old", [0])
    assert gate("same", [0], baseline="old", repeats=2).passed
    assert gate("new", [0, 3, 4], baseline="old").summary["gate"]["failures"] == [
        "react made 3 unwanted writes, against the baseline's 1. It made more on t3 and t4."
    ]
    assert [gate("new", [], baseline="old", allow_unwanted_writes=n).passed for n in (1, 2)] == [
        0,
        1,
    ]
    tasks.append(tasks[0] | {"id": "added", "question": "9 1"})
    assert not gate("more", [0, 9], baseline="old").passed


def test_a_rise_in_cost_fails_past_its_limit(gate, server, capsys):
    gate("--out old --prices 1,4")
    dearer = "--out new --baseline old --prices 1.5,6"
    assert gate(dearer) == gate(f"{dearer} --max-cost-rise 50%") == 0
    assert gate(f"{dearer} --max-cost-rise 0.49") == 1
    assert "costs $0.00021 a run, against the baseline's $0.00014" in capsys.readouterr().err
    assert main(["report", "new", "--baseline", "old", "--max-cost-rise", "49%"]) == 1
    assert gate("--out unpriced --baseline old --max-cost-rise 0") == 0
    assert summary("unpriced")["gate"]["baseline"]["direct"]["cost"]["measure"] == "tokens"
    server.brain = Reply("ok", usage=False)
    assert gate("--out unknown --baseline old --max-cost-rise 20%", wrong=None) == 1
    assert "no known cost" in capsys.readouterr().err


def test_the_guide_runs_as_it_is_written(server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    record, in_ci, record_again = lay_out(GUIDE)
    live, settings = ["--base-url", server.url], Path("gate.yaml")
    server.brain = lambda request: "1440" if "seats" in str(request["messages"]) else "1224"
    assert main(record + live) == main(in_ci) == 0 and len(server.requests) == 2

    settings.write_text(settings.read_text().replace("Be brief", "Будь краток"), "utf-8")
    assert main([*in_ci, "--recording", str(tmp_path / "calls.jsonl")]) == 1
    for text in (capsys.readouterr().err, Path("candidate/summary.md").read_text("utf-8")):
        assert "the actor's request is not in the recording calls.jsonl." in text
        assert "Будь краток" in text
    server.brain = "7"
    assert main(record_again + live) == main(in_ci) == 1
    assert "react has a score of 0.000" in summary("candidate")["gate"]["failures"][0]
