from pathlib import Path

import pytest

from archetypes.errors import InputError
from benchmarks.jobs.reflection import measure, read_recordings, read_tools, replay

TAU_BENCH = Path(__file__).parents[3] / "shared/data/tau-bench"
needs_data = pytest.mark.skipif(not TAU_BENCH.is_dir(), reason="τ-bench is not in ../shared/data")


@needs_data
def test_reflection_makes_the_recorded_calls_and_replies_at_little_more_cost():
    react, reflection = measure(TAU_BENCH, limit=5).values()

    assert react["alike"] == reflection["alike"] == 5
    assert react["calls"] < reflection["calls"] <= 1.5 * react["calls"]


@needs_data
def test_a_replay_that_differs_is_noticed():
    specs = [spec for spec in read_tools(TAU_BENCH) if spec["name"] != "get_user_details"]
    assert replay("reflection", read_recordings(TAU_BENCH)[0], specs)["alike"] == 0


def test_a_folder_without_the_recordings_is_named(tmp_path):
    with pytest.raises(InputError, match="has no historical_trajectories"):
        measure(tmp_path)
