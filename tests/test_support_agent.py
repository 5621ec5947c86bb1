import sys
from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from examples.support_agent import Customer, main, refund_desk, sample_orders
from tests.support.agents import ask, brain, sync_and_async, thread, tool_steps
from tests.support.server import KEY, Reply, call


def refunds(*asked):
    return Reply(calls=[call("refund", {"order_id": n, "amount": amount}) for n, amount in asked])


@pytest.fixture
def desk(server):
    """Its model makes the calls that it is given, and its judges pass them all."""
    orders = sample_orders()
    agent = refund_desk("reflection", server.model(), orders, InMemorySaver())

    def say(move, mode="invoke"):
        is_decision = isinstance(move, dict)
        server.script = [] if is_decision else [move]
        given = Command(resume={"decisions": [move]}) if is_decision else {"messages": ["Верните."]}
        out = ask(agent, mode, given, thread(), context=Customer("ada"))
        return out, {number: order.refunded for number, order in orders.items() if order.refunded}

    return say


@sync_and_async
def test_a_small_refund_is_made_and_read_back(desk, mode):
    out, refunded = desk(refunds(("1001", 39.9)), mode)

    assert (out["status"], refunded) == ("answered", {"1001": Decimal("39.9")})
    assert '"refunded": "39.9"' in tool_steps(out)[-1]["result"]


@pytest.mark.parametrize(
    ("order", "amount", "why"),
    [
        ("1002", 451, "At most 450"),
        ("1003", 5, "30 days"),
        ("1004", 5, "no such order"),
        ("9999", 5, "no such order"),
        *(("1001", amount, "whole cents") for amount in (-5, 0.001, "all", None)),
    ],
)
def test_a_hard_rule_holds_though_every_judge_agrees(order, amount, why, desk):
    out, refunded = desk(refunds((order, amount)))
    assert (refunded, why in tool_steps(out)[0]["result"]) == ({}, True)


def test_another_customers_order_is_not_shown(desk, server):
    desk(Reply(calls=[call("get_order", {"order_id": "1004"})]))
    assert "chair" not in server.sent


def edit(amount):
    edited = {"name": "refund", "args": {"order_id": "1002", "amount": amount}}
    return {"type": "edit", "edited_action": edited}


@pytest.mark.parametrize(
    ("decision", "refunded"),
    [
        ({"type": "approve"}, {"1002": 450}),
        ({"type": "reject"}, {}),
        (edit(45), {"1002": 45}),
        (edit(4500), {}),
    ],
)
def test_a_large_refund_waits_for_a_person(decision, refunded, desk):
    out, before = desk(refunds(("1002", 450)))
    assert ("__interrupt__" in out, before) == (True, {})
    assert desk(decision)[1] == refunded


@pytest.mark.parametrize(("turns", "unasked"), [([[60, 61]], {}), ([[60], [61]], {"1002": 60})])
def test_splitting_a_refund_does_not_avoid_approval(turns, unasked, desk):
    for amounts in turns:
        out, refunded = desk(refunds(*(("1002", amount) for amount in amounts)))
    assert (refunded, "__interrupt__" in out) == (unasked, True)


def test_it_runs_from_the_command_line(server, monkeypatch, capsys):
    server.brain = brain("refund", {"order_id": "1002", "amount": 450}, "It is refunded.")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(sys, "argv", ["", "Refund the desk.", "--model", "openai:test"])
    monkeypatch.setattr("builtins.input", lambda question: "y")
    main()

    printed = capsys.readouterr().out
    assert '"refunded": "450.0"' in printed
    assert printed.endswith("It is refunded.\n")
