"""Tasks that belong together, such as the turns of one conversation, are one observation."""

from tests.support.results import result, summary_of


def turns(agent, score, conversations, each):
    return [
        result(agent, f"{c}/{n}", score, group=f"talk {c}")
        for c in range(conversations)
        for n in range(each)
    ]


def test_more_turns_of_the_same_conversations_are_no_more_evidence():
    few, many = (summary_of(turns("a", 1, 3, each) + turns("b", 0, 3, each)) for each in (1, 20))
    assert many["agents"]["a"]["interval"] == few["agents"]["a"]["interval"]
    assert many["recommendation"]["differences"] == few["recommendation"]["differences"]
    assert many["recommendation"]["clearly_worse"] == []
    assert many["recommendation"]["tasks_needed"] > 60


def test_more_conversations_are():
    summary = summary_of(turns("a", 1, 30, 2) + turns("b", 0, 30, 2))
    assert summary["recommendation"]["clearly_worse"] == ["b"]
