import json
from pathlib import Path

import pytest

from benchmarks import tau_bench, tau_bench_replay
from tests.support.server import Reply, call

CHECKOUT = Path(__file__).parents[3] / "shared/data/tau-bench"
pytestmark = pytest.mark.skipif(not CHECKOUT.is_dir(), reason="needs ../shared/data/tau-bench")


def test_replayed_conversations_get_their_published_rewards():
    runs = tau_bench_replay.replay(CHECKOUT, "airline", limit=3)
    assert [run["score"] for run in runs] == [run["reward"] for run in runs]
    assert len(runs) == 12 and {run["reward"] for run in runs} == {0, 1}


def test_one_command_runs_a_model_on_it(server, tmp_path):
    [right] = tau_bench.tasks_of(CHECKOUT, "airline")[0]["expected_calls"]
    calls = [(right["tool"], right["args"]), ("transfer_to_human_agents", {"summary": "Booked."})]
    server.script = ["Book it.", *(Reply(calls=[call(*each)]) for each in calls)]
    flags = f"--limit 1 --agents react --model openai:test --base-url {server.url}"
    tau_bench.main([str(CHECKOUT), "--out", str(tmp_path), *flags.split()])
    result = json.loads((tmp_path / "results.jsonl").read_bytes())
    assert (result["score"], result["ending"]) == (1, "tool")
    assert server.requests[1]["messages"][0]["content"].startswith("# Airline Agent Policy")
