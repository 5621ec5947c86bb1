"""Whatever a world's state is made of, the run is scored by its values."""

import threading
from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from types import SimpleNamespace

import pytest
from langchain_core.tools import tool
from pydantic import BaseModel

from archetypes.compare import World, rebuild
from archetypes.errors import InputError
from tests.support.comparing import cancel, clerk, column, fresh_shop
from tests.support.server import Reply, call


@pytest.fixture
def shop(run, server):
    server.brain = clerk
    return partial(run, agents="react", world=fresh_shop)


def world_of(make, act):
    def fresh():
        state = make()

        def cancel_order(number: str, refund: bool = True) -> str:
            """Cancel an order."""
            act(state, number if refund else f"{number} kept")
            return "Cancelled."

        return World([cancel_order], lambda: state)

    return fresh


class Plain:
    def __init__(self, status):
        self.status = status

    def __repr__(self):
        return "<Order>"


class Slotted:
    __slots__ = ("status",)
    __init__, __repr__ = Plain.__init__, Plain.__repr__


@dataclass
class Data:
    status: str
    __repr__ = Plain.__repr__


class Model(BaseModel):
    status: str
    __str__ = Plain.__repr__


@pytest.mark.parametrize("kind", [Plain, Slotted, Data, Model, SimpleNamespace])
def test_objects_are_compared_by_their_fields(shop, kind):
    world = world_of(
        lambda: deque([kind(status="open"), kind(status="open")]),
        lambda orders, number: setattr(orders[int(number)], "status", "cancelled"),
    )
    tasks = [{"question": f"cancel {n}", "expected_calls": cancel("0")} for n in "01"]
    result = shop(tasks=tasks, world=world)
    assert (column(result, "score"), column(result, "unwanted_writes")) == ([1, 0], [0, 1])


def circle():
    order = Plain("open")
    order.status = order
    return order


@pytest.mark.parametrize("make", [threading.Lock, object, circle, lambda: {1: "a", "1": "b"}])
def test_a_state_that_cannot_be_compared_is_refused(shop, server, make):
    with pytest.raises(InputError, match="end_state cannot be compared"):
        shop(world=world_of(lambda: [make()], list.append))
    assert not server.requests


def test_a_decimal_is_its_value(shop):
    world = world_of(list, lambda paid, amount: paid.append(Decimal(amount)))
    tasks = [{"question": f"cancel {n}", "expected_calls": cancel("5")} for n in ("5.00", "5.01")]
    assert column(shop(tasks=tasks, world=world), "score") == [1, 0]


@pytest.mark.parametrize("right", [{"expected_calls": cancel("5")}, {"end_state": ["5"]}])
@pytest.mark.parametrize(("make", "act"), [(set, set.add), (list, list.append)])
def test_a_stray_item_does_not_make_the_right_one_wrong(shop, make, act, right):
    tasks = [{"turns": ["cancel 1", "cancel 5"], **right}]
    [result] = shop(tasks=tasks, world=world_of(make, act)).results()
    assert result["differences"] == ['state[0] was added: "1", which the task did not ask for']
    assert [result["steps"][n]["call"]["args"] for n in result["unwanted_steps"]] == [
        {"number": "1"}
    ]


def test_a_set_has_no_order_and_a_list_has(shop):
    tasks = [{"turns": ["cancel 10", "cancel 9"], "end_state": [9, 10]}]
    assert column(shop(tasks=tasks, world=world_of(set, set.add)), "score") == [1]
    assert column(rebuild("out"), "score") == [1]
    [result] = shop(tasks=tasks, world=world_of(list, list.append)).results()
    assert (result["score"], result["unwanted_writes"]) == (0, 0)


@pytest.mark.parametrize("amounts", [(10, 50), (50, 10), (50, 50)])
def test_of_two_changes_to_one_number_only_the_stray_one_counts(shop, amounts):
    world = world_of(lambda: {"paid": 0}, lambda s, n: s.update(paid=s["paid"] + int(n)))
    tasks = [{"turns": [f"cancel {n}" for n in amounts], "end_state": {"paid": 50}}]
    [result] = shop(tasks=tasks, world=world).results()
    [step] = [result["steps"][n] for n in result["unwanted_steps"]]
    assert step["call"]["args"] == {"number": str(min(amounts))}


@pytest.mark.parametrize("make", [list, lambda: ["old"]])
def test_of_two_long_values_the_part_that_differs_is_shown(shop, make):
    long = "я" * 6000
    tasks = [{"question": f"cancel {long}Tuesday", "expected_calls": cancel(f"{long}Monday")}]
    world = world_of(make, lambda notes, text: notes.__setitem__(slice(None), [text]))
    [result] = shop(tasks=tasks, world=world).results()
    said = " ".join(result["differences"])
    assert "Tuesday" in said and "Monday" in said and len(said) < 300


@pytest.mark.parametrize("agent", ["react", "create_agent"])
def test_an_argument_that_was_to_be_left_out_makes_a_write_unwanted(shop, server, agent):
    server.script = [Reply(calls=[call("cancel_order", {"number": "1", "refund": False})])]
    tasks = [{"question": "cancel 1", "expected_calls": cancel("1")}]
    result = shop(tasks=tasks, agents=agent, world=world_of(list, list.append))
    assert (column(result, "score"), column(result, "unwanted_writes")) == ([0], [1])


def answering(text):
    @tool
    def cancel_order(number: str) -> str:
        """Cancel an order."""
        return text

    return lambda: World([cancel_order], dict)


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("Error: no such order", "failed: Error: no such order"),
        ('{"error": "locked"}', "failed: .*locked"),
        ("Нет такого заказа.", "changes nothing.*Нет такого"),
    ],
)
def test_an_expected_call_that_does_nothing_is_refused(shop, server, said, cause):
    with pytest.raises(InputError, match=f"task 1: .*cancel_order {cause}"):
        shop(tasks=[{"question": "q", "expected_calls": cancel("9")}], world=answering(said))
    assert not server.requests


@pytest.mark.parametrize(
    ("due", "right"),
    [
        ({"tool": "hand_over"}, "human"),
        ({"tool": "find_order", "args": {"number": "1"}}, "find 1"),
    ],
)
def test_a_call_that_no_state_shows_must_itself_be_made(shop, due, right):
    tasks = [{"question": each, "expected_calls": [due]} for each in (right, "find 2", "hello")]
    result = shop(tasks=tasks, read_only="find_order")
    assert column(result, "score") == column(rebuild("out", tasks=tasks), "score") == [1, 0, 0]
    assert f"did not call {due['tool']}" in column(result, "explanation")[2]
