from contextlib import closing

import pytest

from archetypes.models import NotRecorded
from benchmarks.jobs.job import Job, Outcome, run
from tests.support.agents import QUESTION, brain, make_tool
from tests.support.server import Server


def ask(build, seed):
    lookup, runs = make_tool()
    out = build([lookup], system_prompt=f"You are desk {seed}.").invoke(QUESTION)
    return Outcome([out], {"Look-ups": len(runs)})


def test_a_job_replays_as_it_was_recorded_and_a_small_role_costs_less(tmp_path):
    plain, mixed = Job("reflection", ask, 1), Job("reflection", ask, 1, small_roles=("critic",))
    with closing(Server()) as server:
        server.brain = brain()
        dear = run(plain, "reflection", tmp_path / "plain.jsonl", 1, server.url)
        cheap = run(mixed, "reflection", tmp_path / "mixed.jsonl", 1, server.url)

    assert run(mixed, "reflection", tmp_path / "mixed.jsonl", 1) == cheap
    assert cheap["Look-ups"] == 1
    assert cheap["Tokens"] == dear["Tokens"]
    assert cheap["Dollars"] < dear["Dollars"]
    with pytest.raises(NotRecorded):
        run(mixed, "reflection", tmp_path / "mixed.jsonl", 2)
