import json
from pathlib import Path

import pytest

from archetypes import Limits
from archetypes.models import ScriptedModel
from archetypes.planner_executor import build
from benchmarks.jobs.__main__ import table
from benchmarks.jobs.job import recording_of, run
from benchmarks.jobs.triage import JOB, POLICY, REQUEST, Inbox
from tests.support.agents import action

PAGE = Path(__file__).parents[2] / "docs/archetypes/planner_executor.md"


def test_the_recorded_planner_routes_all_for_half_of_reacts_dollars():
    agents = "planner_executor", "react"
    rows = {agent: run(JOB, agent, recording_of("triage", agent), JOB.seed) for agent in agents}
    assert table(rows) in PAGE.read_text("utf-8")
    for row in rows.values():
        assert (row["Routed right"], row["Wrong moves"]) == ("37 of 37", 0)
        assert row["Names the locked one"]
    assert rows["planner_executor"]["Dollars"] <= rows["react"]["Dollars"] / 2


def test_the_score_counts_a_wrong_queue_and_a_moved_automatic_reply():
    inbox = Inbox(1)
    for id in inbox.right:
        inbox.tools()[1].invoke({"id": id, "queue": "bugs"})
    bugs = sum(queue == "bugs" and id != inbox.locked for id, queue in inbox.right.items())
    assert [*inbox.checks("Done.").values()] == [f"{bugs} of 37", 39 - bugs, False]


def scripted_run(size, limits):
    """The inbox, the turn, and the characters sent to the large model and to the small one."""
    inbox = Inbox(1, size)

    def judge(request):
        ticket = json.loads(next(message for message in request if message.type == "tool").text)
        queue = inbox.right[ticket["id"]]
        return {"call": queue and action("move_ticket", queue=queue), "note": "A few words."}

    each = action("move_ticket", id="#item.id") | {"for_each": "#E1", "instruction": "Route it."}
    large = ScriptedModel(replies=[{"steps": [action("list_tickets"), each]}, "Done."])
    small = ScriptedModel(replies=[judge] * size)
    agent = build(large, inbox.tools(), executor_model=small, system_prompt=POLICY, limits=limits)
    out = agent.invoke({"messages": [REQUEST]})
    sent = [sum(len(m.text) for each in model.requests for m in each) for model in (large, small)]
    return inbox, out, sent


def test_ten_times_the_tickets_cost_at_most_ten_times_as_much():
    *_, few = scripted_run(40, Limits())
    inbox, out, many = scripted_run(400, Limits(model_calls=402))
    assert [*inbox.checks(out["messages"][-1].text).values()] == ["379 of 379", 0, True]
    assert many[0] < 10 * few[0]
    assert many[1] == pytest.approx(10 * few[1], rel=0.02)


def test_400_tickets_are_not_begun_under_the_default_limits():
    inbox, out, (_, to_executor) = scripted_run(400, Limits())
    assert (inbox.moves, to_executor, out["status"]) == ([], 0, "stopped")
    assert out["reason"] == "the plan needs 401 more calls, and the limit model_calls leaves 49"
