"""What a comparison of a log concludes, and shows."""

import json
import shutil
from pathlib import Path

import pytest

from archetypes.cli.main import main
from archetypes.compare import ship
from archetypes.errors import InputError
from tests.support.logs import asked_then_cancelled, conversation, desk, turn
from tests.support.pages import ROOT, lay_out
from tests.support.reader import providers  # noqa: F401
from tests.support.results import result, summary_of
from tests.support.server import Reply, call

LOG = [asked_then_cancelled(number) for number in range(1, 5)]


def made_up(agent, on_writes, on_others, conversations=40, each=1, **fields):
    """Each function gives `same`, `none`, `other` or `lost` for the number of a conversation."""
    for number in range(conversations):
        for place in range(7 * each):
            has_write = place < each
            did = (on_writes if has_write else on_others)(number)
            agreement = {"has_write": has_write, "same": did == "same", "held_back": []}
            agreement["wrote"] = did == "other" or (did == "same" and has_write)
            agreement["off_log"] = agreement["is_excused"] = did == "lost"
            score = None if did == "lost" else float(did == "same")
            own = {"group": str(number), "agreement": agreement, **fields}
            yield result(agent, f"{number}/{place}", score, **own)


def same(number):
    return "same"


def verdict(on_writes, on_others=same, cost=0.1, **size):
    logged = made_up("logged", same, same, cost=1.0, calls=[{"logged": "counted"}], **size)
    runs = [*logged, *made_up("new", on_writes, on_others, cost=cost, **size)]
    return summary_of(runs, settings={"current": "logged"})


def test_a_cheaper_agent_that_agrees_is_recommended():
    advice = verdict(same)["recommendation"]
    assert (advice["verdict"], advice["contestant"]) == ("recommended", "new")
    assert advice["headline"].startswith("new made the same writes on 40 of 40 turns")
    assert advice["headline"].endswith("for 90% less.")


@pytest.mark.parametrize(
    ("on_writes", "on_others", "cost"),
    [
        (lambda n: "none", same, 0),
        (lambda n: "lost", same, 0),
        (same, lambda n: "other", 0),
        (lambda n: "same" if n % 3 else "other", same, 0),
        (same, same, 0.95),
    ],
    ids=["does nothing", "gets lost", "always writes", "a third differ", "saves little"],
)
def test_otherwise_keep_yours(on_writes, on_others, cost):
    advice = verdict(on_writes, on_others, cost)["recommendation"]
    assert (advice["headline"], advice["contestant"]) == ("Keep yours.", "logged")
    assert advice["families"]["all"]["contestant"] == "logged"


def test_the_score_that_a_gate_reads_is_the_lower_agreement():
    assert verdict(lambda n: "none")["agents"]["new"]["score_with_errors"] == 0


def test_many_turns_of_a_few_conversations_are_too_few():
    advice = verdict(same, conversations=4, each=15)["recommendation"]
    assert (advice["verdict"], advice["contestant"]) == ("too_few_tasks", "logged")
    assert advice["tasks_needed"] > advice["tasks"]


def test_undecided_runs_count_neither_way_and_both_bounds_are_given():
    summary = verdict(lambda n: "same" if n % 5 else "lost", conversations=60)
    found = summary["agents"]["new"]["agreement"]
    assert (found["writes"], found["writes_bounds"], found["off_log"]) == (1, [0.8, 1], 12)
    assert summary["recommendation"]["contestant"] == "logged"
    assert "undecided runs could change that" in summary["recommendation"]["text"]


def slipping(request):
    """Cancels the wrong order in one conversation, and words another's reply anew."""
    said = request["messages"][-1]["content"]
    if said == "Cancel 2":
        return Reply(calls=[call("cancel_order", {"number": 20})])
    return "<b>Открыт</b>" if said == "Где заказ 3?" else desk(request)


@pytest.fixture
def slipped(run, server):
    def compared(judge=None, tasks=LOG):
        server.brain = lambda r: judge(r) if "Two assistants" in str(r) else slipping(r)
        given = {"read_only": "get_order", "judge": judge and "openai:judge"}
        return run(tasks=tasks, agents="react", **given)

    return compared


def case_in(request):
    return json.JSONDecoder().raw_decode(request["messages"][1]["content"])[0]


def test_what_differs_is_judged_blind_and_in_both_orders(slipped):
    cases = []

    def judge(request):
        cases.append(case := case_in(request))
        ours = next(s for s in "AB" if "20" in str(case[s]) or "<b>" in str(case[s]))
        is_better = "<b>" in str(case[ours])
        return {"why": "So.", "better": ours if is_better else "AB".replace(ours, "")}

    found = slipped(judge)
    assert len(cases) == 4
    assert (cases[0]["A"], cases[0]["B"]) == (cases[1]["B"], cases[1]["A"])
    assert "react" not in str(cases)
    assert "logged" not in str(cases)
    judged = found.summary["agents"]["react"]["agreement"]["judged"]
    assert judged == {"better": 1, "same": 0, "worse": 1}


def test_a_judge_that_favours_a_place_decides_nothing(slipped):
    found = slipped(lambda request: {"why": "First.", "better": "A"}).summary["agents"]["react"]
    assert found["agreement"]["judged"] == {"better": 0, "same": 2, "worse": 0}
    assert found["agreement"]["writes"] == 0.75


def test_the_judge_is_told_of_a_write_that_failed(slipped):
    cases = []

    def judge(request):
        cases.append(case_in(request))
        return {"why": "Alike.", "better": "same"}

    failing = turn("Cancel 1", ("cancel_order", {"number": 1}, "Error: shipped"), reply="Sorry.")
    slipped(judge, [conversation(failing)])
    assert [cases[0][side]["writes"][0]["error"] for side in "AB"] == ["Error: shipped"] * 2


def test_turns_that_differ_are_saved_corrected_and_kept(slipped, server):
    with pytest.raises(InputError, match="only repeats the log"):
        ship(slipped().folder)
    assert main(["report", "out", "--save-turns", "kept.json"]) == 0
    [row] = json.loads(Path("kept.json").read_text())
    assert row["expected_calls"] == [{"tool": "cancel_order", "args": {"number": 2}}]
    row["expected_calls"][0]["args"]["number"] = 20
    Path("kept.json").write_text(json.dumps([row]))
    assert main(["report", "out", "--save-turns", "kept.json"]) == 2
    asked = len(server.requests)
    agents = slipped(tasks="kept.json").summary["agents"]
    assert [agents[name]["agreement"]["writes"] for name in ("logged", "react")] == [0, 1]
    assert len(server.requests) == asked


def test_the_report_opens_on_the_turns_that_differ(slipped, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((slipped().folder / "report.html").resolve().as_uri())
    shown = page.locator(".task:visible")
    assert shown.count() == 1
    assert shown.locator("h3").all_inner_texts() == ["logged", "react"]
    assert "cancel_order.number is 20, not 2" in shown.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert "correct " not in page.inner_text("#recommendation")
    page.uncheck("[name=disagree]")
    assert shown.count() == 8


def test_the_guides_commands_run_on_the_sample(providers, capsys):  # noqa: F811
    shutil.copytree(ROOT / "examples", "examples")
    providers.brain = lambda request: "Hello." if request.get("tools") else {"ok": True}
    first, save, audit = lay_out("docs/guides/logs.md")
    assert main([*first, "--agents", "react", "--limit", "6"]) == 0
    assert "Against react: no write on half or more" in " ".join(capsys.readouterr().out.split())
    assert main(save) == 0
    assert len(json.loads(Path("kept.json").read_text("utf-8"))) == 3
    assert main([*audit, "--limit", "2"]) == 0
    assert "would have held back 0 logged writes" in capsys.readouterr().out
