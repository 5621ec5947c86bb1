import pytest

from benchmarks import plan_growth


@pytest.mark.parametrize("shape", [plan_growth.chain, plan_growth.writes])
def test_a_thread_grows_in_step_with_its_plan(shape):
    (_, small), (_, large) = plan_growth.cost(shape, 10), plan_growth.cost(shape, 40)
    assert small < large <= 4.2 * small
