"""Strict scoring: the whole end state, what must be said, and being right every time."""

import json
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archetypes.compare import World, rebuild
from archetypes.compare.common.states import changes_between
from archetypes.errors import InputError
from tests.support.agents import make_tool
from tests.support.comparing import cancel, clerk, column, fresh_shop
from tests.support.server import Reply, call

ONE_CANCELLED = {"orders": {"1": {"status": "cancelled"}}}


@pytest.fixture
def shop(run, server):
    server.brain = clerk
    return partial(run, agents="react", world=fresh_shop)


@pytest.mark.parametrize("agent", ["react", "create_agent"])
@pytest.mark.parametrize("right", [{"expected_calls": cancel("1")}, {"end_state": ONE_CANCELLED}])
def test_only_the_change_that_was_asked_for_scores(shop, agent, right):
    said = ["cancel 1", "cancel 1 2 3", "cancel 2", "find 1 2", "cancel 9 1"]
    result = shop(tasks=[{"question": each, **right} for each in said], agents=agent)
    assert column(result, "score") == [1, 0, 0, 0, 1]
    assert column(result, "unwanted_writes") == [0, 2, 1, 0, 0]
    assert result.summary["agents"][agent]["unwanted_writes"] == 3
    assert rebuild("out").rows() == result.rows()


def test_an_empty_list_allows_no_change_whatever_the_scorer(shop):
    tasks = [
        {"question": q, "answer": "Done", "expected_calls": []} for q in ("find 1", "cancel 1")
    ]
    assert column(shop(tasks=tasks), "score") == [1, 0]
    assert column(shop(tasks=tasks, scorer=lambda answer: 1), "score") == [1, 0]
    assert column(rebuild("out", scorer="contains"), "score") == [1, 0]
    assert column(shop(tasks=tasks, limits={"model_calls": 0}, scorer="none"), "score") == [0, 0]


def test_an_end_state_beside_an_answer_counts_too(shop):
    task = {"question": "cancel 2", "answer": "Done", "end_state": ONE_CANCELLED}
    assert column(shop(tasks=[task]), "score") == [0]


@pytest.mark.parametrize(
    ("must_say", "score"), [(["1000", "ВОЗВРАТ"], 1), (["1000", "refund"], 0), (["100"], 0)]
)
def test_each_text_must_be_said_in_some_reply(shop, must_say, score):
    task = {"turns": ["$1,000.00", "Возврат", "bye"], "must_say": must_say}
    assert column(shop(tasks=[task]), "score") == [score]


def test_corrected_calls_are_scored_again_with_no_new_run(shop, server):
    wrong, right = ([{"question": "cancel 1", "expected_calls": cancel(n)}] for n in "21")
    assert column(shop(tasks=wrong), "score") == column(rebuild("out", tasks=wrong), "score") == [0]
    with pytest.raises(InputError, match="need the world"):
        rebuild("out", tasks=right)
    assert (column(shop(tasks=right), "score"), len(server.requests)) == ([1], 2)


def bookings():
    made = []

    def book(code: str, seats: int, extras: list[dict[str, Any]]) -> str:
        """Book."""
        made.append([code, seats, extras])
        return "Booked."

    return World([book], lambda: made)


CALLS = (
    '[{"tool": "book", "args": {"code": 1.50, "seats": "2", "extras": [{"kg": 20, "no": "7"}]}}]'
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", f'[{{"question": "q", "expected_calls": {CALLS}}}]'),
        ("t.yaml", f"- question: q\n  expected_calls: {CALLS}"),
        ("whole.yaml", f"repeats: 1\ntasks:\n- question: q\n  expected_calls: {CALLS}"),
        ("t.csv", 'question,Expected calls\nq,"{}"'.format(CALLS.replace('"', '""'))),
    ],
)
def test_arguments_from_a_file_have_their_types(run, server, name, content):
    Path(name).write_text(content)
    booked = {"code": "1.50", "seats": 2, "extras": [{"kg": 20, "no": "7"}]}
    server.script = [Reply(calls=[call("book", booked)])]
    assert column(run(tasks=name, agents="react", world=bookings), "score") == [1]


def stamping(ticks=count()):  # noqa: B008
    stamps = []
    tool, _ = make_tool("write", lambda topic: stamps.append(next(ticks)) or "Done", "stamp")
    return World([tool], lambda: stamps)


@pytest.mark.parametrize(
    ("settings", "calls", "message"),
    [
        ({}, [{"tool": "cancel"}], "no tool 'cancel'"),
        ({}, [{"tool": "cancel_order", "args": {"id": "1"}}], "no argument 'id'"),
        ({}, [{"tool": "cancel_order"}], "cancel_order failed"),
        ({"world": None}, [], "needs a --world"),
        ({"world": stamping}, [{"tool": "stamp", "args": {"topic": "a"}}], "random ids"),
    ],
)
def test_calls_that_give_no_right_state_are_refused_first(shop, server, settings, calls, message):
    with pytest.raises(InputError, match=f"task 1: `expected_calls`: .*{message}"):
        shop(tasks=[{"question": "q", "expected_calls": calls}], **settings)
    assert not server.requests


def test_an_expected_call_is_never_made_for_real(shop):
    tool, made = make_tool("write")
    tasks = [{"question": "q", "expected_calls": [{"tool": "lookup", "args": {"topic": "a"}}]}]
    with pytest.raises(InputError, match="would write for real"):
        shop(tasks=tasks, tools=[tool], allow_writes=True)
    assert not made


def test_a_record_in_a_list_is_known_when_others_come_or_go():
    before = [{"id": 1, "paid": 0}, {"id": 2, "paid": 0}, {"id": 3, "paid": 0.3}]
    after = [{"id": 2, "paid": 5}, {"id": 3, "paid": 0.1 + 0.2}]
    assert list(changes_between(before, after)) == [
        {"path": [0], "before": {"id": 1, "paid": 0}},
        {"path": [0, "paid"], "before": 0, "after": 5},
    ]


states = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["a", "я"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=8,
)


@given(states, states)
def test_states_have_changes_exactly_if_they_differ(before, after):
    changes = list(changes_between(before, after))
    assert bool(changes) == (before != after)
    assert json.loads(json.dumps(changes)) == changes
