"""The router and the cascade that stored runs allow."""

from random import Random

import pytest

from tests.support.results import result, summary_of

TOPICS = ("Сколько стоит доставка в {}?", "Почему сломался сервер {}?")


def specialists(tasks=40, **fields):
    return [
        result(name, n, float(n % 2 == own), question=TOPICS[n % 2].format(n), **fields)
        for own, name in enumerate("ab")
        for n in range(tasks)
    ]


def cheap_and_thorough(**first_gives_up):
    """`cheap` gives up on every fourth task."""
    gave_up = {"status": "unanswered", "format": 2}
    return [
        *(result("cheap", n, 1.0, tokens=10) for n in range(40) if n % 4),
        *(result("cheap", n, 0.0, tokens=10, **gave_up) for n in range(4, 40, 4)),
        result("cheap", 0, 0.0, tokens=10, **gave_up | first_gives_up),
        *(result("thorough", n, 1.0, tokens=1000) for n in range(40)),
    ]


def test_a_router_that_is_clearly_better_is_recommended():
    summary = summary_of(specialists())
    router = summary["hybrids"]["router"]
    assert (router["score"], router["tokens"], router["wins"]) == (1, 100, "better")
    assert summary["recommendation"]["headline"] == "Use a router over a and b."


def test_a_cascade_pays_for_every_stage():
    summary = summary_of(cheap_and_thorough())
    cascade = summary["hybrids"]["cascade"]
    assert (cascade["members"], cascade["score"]) == (["cheap", "thorough"], 1)
    assert (cascade["tokens"], cascade["wins"]) == (10 + 1000 / 4, "cheaper")
    assert summary["recommendation"]["hybrid"] == "cascade"


@pytest.mark.parametrize("marks", [{"format": 2}, {"format": 1}])
def test_a_stage_that_wrote_and_gave_up_is_never_followed(marks):
    step = {"kind": "tool", "call": {"name": "pay"}} | (
        {"wrote": True} if marks["format"] > 1 else {}
    )
    hybrids = summary_of(cheap_and_thorough(steps=[step], **marks))["hybrids"]
    assert "cheap" not in hybrids["cascade"]["members"][:-1]
    assert hybrids["recommended"] is None and "cheap can only come last" in hybrids["notes"][0]


def test_neither_repeats_nor_copies_of_a_question_are_remembered():
    random, rows = Random(0), []
    for n in range(60):
        question, winner = "".join(random.choices("bcdfgh", k=9)), random.choice("ab")
        rows += [
            result(name, f"{n}{copy}", float(name == winner), question=question, repeat=repeat)
            for name in "ab"
            for copy in "xy"
            for repeat in range(2)
        ]
    hybrids = summary_of(rows)["hybrids"]
    assert hybrids["perfect_choice"] == 1 and hybrids["router"]["score"] < 0.65
    assert hybrids["recommended"] is None
    assert summary_of(random.sample(rows, len(rows)))["hybrids"]["router"][
        "score"
    ] == pytest.approx(hybrids["router"]["score"])


def test_a_hybrid_does_not_win_by_an_outage():
    rows = [
        result(r["agent"], r["task_id"], r["score"] or "error", question=r["question"])
        for r in specialists()
    ]
    assert summary_of(rows)["hybrids"]["recommended"] is None


def test_too_few_tasks_says_so():
    hybrids = summary_of(specialists(19))["hybrids"]
    assert hybrids["router"]["score"] is None and "Too few tasks" in hybrids["notes"][0]


def test_conversations_are_left_out_and_stop_a_recommendation():
    talks = [result(name, "talk", 1.0, dialogue=[]) for name in "ab"]
    hybrids = summary_of(specialists() + talks)["hybrids"]
    assert (hybrids["tasks"], hybrids["router"]["score"], hybrids["recommended"]) == (40, 1, None)
    assert "1 conversation" in hybrids["notes"][0]
