"""A write runs at most once for each decision that was given for it, and never without one."""

import sys
from itertools import product
from pprint import pformat

import pytest

from tests.support.schedules import play

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")


@pytest.mark.parametrize(
    ("agent", "number"), [*product(["react"], range(12)), *product(["code_act"], range(4))]
)
def test_under_any_schedule_of_approvals_and_kills(agent, number, database, tmp_path):
    seed = number + (100 if "://" in database else 0)
    fault, story = play(seed, database, tmp_path / "run", agent)
    assert fault is None, pformat(story, width=160)
