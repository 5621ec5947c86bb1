from pathlib import Path

import pytest

from archetypes.errors import InputError
from benchmarks.jobs.reflection import measure, read_recordings, read_tools, replay

CLONE = Path(__file__).with_name("tiny_tau")
AIRLINE = Path(__file__).parents[3] / "shared/data/tau-airline"
needs_data = pytest.mark.skipif(not AIRLINE.is_dir(), reason="needs ../shared/data/tau-airline")


@needs_data
def test_reflection_makes_the_recorded_calls_and_replies_at_little_more_cost():
    react, reflection = measure(AIRLINE, limit=5).values()

    assert react["alike"] == reflection["alike"] == 5
    assert react["calls"] < reflection["calls"] <= 1.5 * react["calls"]


@needs_data
def test_a_replay_that_differs_is_noticed():
    specs = [spec for spec in read_tools(AIRLINE) if spec["name"] != "get_user_details"]
    assert replay("reflection", read_recordings(AIRLINE)[0], specs)["alike"] == 0


def test_a_folder_without_the_recordings_is_named(tmp_path):
    with pytest.raises(InputError, match="has no gpt-4o-airline"):
        measure(tmp_path)


def test_a_clone_is_read_too():
    react, reflection = measure(CLONE).values()
    assert react["alike"] == reflection["alike"] == react["conversations"] == 6
