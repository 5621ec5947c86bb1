"""The adapter and the replay, on a made-up domain. Its recordings were written by hand."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from archetypes.errors import InputError
from benchmarks import tau_bench, tau_bench_replay
from tests.support.server import Reply, call

CLONE = Path(__file__).with_name("tiny_tau")
MOVE = {"code": "B1", "changes": {"day": "Sunday"}}


@pytest.fixture(autouse=True)
def forget_the_clone():
    yield
    for name in [name for name in sys.modules if name.split(".")[0] == "tau_bench"]:
        del sys.modules[name]


def opened():
    world = tau_bench.fresh_world(CLONE, "airline")
    return {tool.name: tool for tool in world.tools}, world.end_state


def test_a_task_has_the_policy_and_only_the_calls_that_change_its_data():
    move, day, refund = tau_bench.tasks_of(CLONE, "airline")

    assert move["user"] == "You want B1 moved to Sunday."
    assert move["system_prompt"].startswith("# Balloon rides")
    assert move["expected_calls"][-1] == {"tool": "change_booking", "args": MOVE}
    assert (day["must_say"], refund["expected_calls"]) == (["Friday"], [])


def test_each_world_is_fresh_and_its_end_state_is_what_changed():
    tools, end_state = opened()
    riders = ["Tom", "Ada"]
    tools["change_booking"].invoke({"code": "B1", "changes": {"riders": riders}})

    assert end_state() == {"bookings": {"B1": {"day": "Monday", "riders": ["Ada", "Tom"]}}}
    assert riders == ["Tom", "Ada"]
    assert opened()[1]() == {"bookings": {}}


def test_tools_are_marked_by_their_names_and_return_their_errors():
    tools, _ = opened()
    assert [tool.metadata["effect"] for tool in tools.values()] == ["read", "write", "read"]
    assert tools["get_booking"].invoke({"code": "B9"}) == "Error: 'B9'"


@pytest.mark.parametrize(("code", "score"), [("B1", 1), ("B2", 0)])
def test_one_command_runs_a_model_on_it(code, score, server, tmp_path):
    calls = [
        call("change_booking", MOVE | {"code": code}),
        call("transfer_to_human_agents", {"summary": "Moved."}),
    ]
    server.script = ["Move it.", *(Reply(calls=[each]) for each in calls)]
    flags = f"--limit 1 --agents react --model openai:test --base-url {server.url}"
    tau_bench.main([str(CLONE), "--out", str(tmp_path), *flags.split()])

    result = json.loads((tmp_path / "results.jsonl").read_bytes())
    assert (result["score"], result["ending"]) == (score, "tool")
    assert server.requests[1]["messages"][0]["content"].startswith("# Balloon rides")


def test_a_replay_scores_each_recording_and_explains_where_it_differs(capsys):
    tau_bench_replay.main([str(CLONE)])
    printed = capsys.readouterr().out

    assert "equals the published reward in 5 of 6" in printed
    assert "Task 2, trial 1: 1 here" in printed and "The benchmark cut it off" in printed
    assert printed.splitlines()[-3:] == [
        "| The published rewards | 0.500 | 0.000 |",
        "| This scorer | 0.667 | 0.333 |",
        "| With 0 if cut off | 0.500 | 0.000 |",
    ]


def test_recordings_that_lack_a_trial_are_refused(tmp_path):
    clone = shutil.copytree(CLONE, tmp_path / "clone")
    file = clone / "historical_trajectories/gpt-4o-airline.json"
    file.write_text(json.dumps(json.loads(file.read_bytes())[1:]))
    with pytest.raises(InputError, match="same trials of every task"):
        tau_bench_replay.replay(clone, "airline")


def test_a_folder_that_is_no_clone_is_named(tmp_path):
    with pytest.raises(InputError, match="has no tau_bench/envs/airline"):
        tau_bench_replay.replay(tmp_path, "airline")
