"""A race's choices and verdicts on invented grids, with no model."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archetypes.compare.analysis.race import choosing
from archetypes.compare.analysis.race.table import Table
from benchmarks import race as replay

GRIDS = Path(__file__).parents[4] / "shared" / "data" / "agentopt"


def race_of(scores, done, kinship=None, costs=1.0, **more):
    scores, done = np.array(scores, dtype=float), np.array(done)
    ran = np.arange(done.max()) < done[:, None]
    costs = np.where(ran, costs, np.nan)
    kinship = np.eye(len(done)) if kinship is None else np.array(kinship)
    table = np.where(ran, scores[:, : done.max()], np.nan)
    return choosing.Race(
        table, costs, costs, done, scores.shape[1], kinship, **{"margin": 0.1} | more
    )


def test_a_score_allows_for_how_hard_its_tasks_were():
    hard_then_easy = [0, 1, 0, 0] * 5 + [1] * 80
    early, whole, _ = choosing.believe(race_of([hard_then_easy] * 3, [20, 100, 100])).scores
    assert early == pytest.approx(whole, abs=0.1) and whole > 0.7


def test_a_combination_that_has_not_run_is_judged_and_priced_by_its_kin():
    roles = np.array([[0, 0], [1, 1], [0, 2], [1, 2]])
    kinship = (roles[:, None] == roles).mean(axis=2)
    race = race_of([[1] * 30, [0] * 30] * 2, [30, 30, 0, 0], kinship, np.array([[1], [9]] * 2))
    belief = choosing.believe(race)
    assert belief.scores[2] > belief.scores[3] + 0.2 and belief.prices[2] < belief.prices[3]


def test_of_two_in_equal_doubt_the_cheaper_is_run():
    scores = np.random.default_rng(0).random((2, 100)) < 0.7
    race = race_of(scores[[0, 1, 1]], [40, 6, 6], costs=np.array([[1], [2], [200]]), margin=0)
    _, cheap, dear = choosing.next_runs(race)
    assert cheap and not dear


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from([0, 0.1, 0.9]), st.sampled_from([None, 0, 1]), st.integers(0, 99))
def test_any_state_gets_runs_that_exist_and_fit_the_budget(data, margin, current, seed):
    random = np.random.default_rng(seed)
    done = data.draw(st.lists(st.integers(0, 12), min_size=2, max_size=6).filter(any))
    scores = random.choice(
        data.draw(st.sampled_from([[1], [0], [0, 0.5, 1, np.nan]])), (len(done), 12)
    )
    costs = random.choice([0, 1e-6, 1, 50], (len(done), 1))
    race = race_of(scores, done, costs=costs, margin=margin, current=current)
    more = choosing.next_runs(race, budget := data.draw(st.sampled_from([0, 3, 1e4])))
    assert (more >= 0).all() and (race.done + more <= 12).all()
    assert (more == choosing.next_runs(race, budget)).all()
    if current is None or done[current]:
        assert more @ choosing.believe(race).bills <= budget


def test_a_lucky_one_among_many_is_seldom_proven_however_often_one_looks():
    random, wrong = np.random.default_rng(0), 0
    for _ in range(200):
        scores = random.random((9, 120)) < np.array([[1], *[[0.899]] * 8])
        race = race_of(scores, [120] * 9)  # the proof looks after every task
        wrong += any(not choosing.unproven(race, choice).any() for choice in range(1, 9))
    assert 0 < wrong <= 10


def test_the_intervals_hold_together_when_each_stops_at_its_peak():
    random, missed = np.random.default_rng(0), 0
    for _ in range(200):
        scores = random.random((10, 100)) < 0.6
        peaks = ((scores - 0.6).cumsum(axis=1) / np.arange(1, 101) ** 0.5).argmax(axis=1)
        low, high = choosing.intervals(race_of(scores, peaks + 1)).T
        missed += ((low > 0.6) | (high < 0.6)).any()
    assert missed <= 10 and (high - low).min() < 0.5


def test_a_small_budget_still_shows_that_a_poor_current_one_is_worth_leaving():
    grid = replay.invented([0.3, *[0.8] * 8], [5, *[1] * 8], tasks=200, alike=0.5, seed=0)
    settings = {"contestants": {name: {} for name in grid}, "repeats": 1, "current": "agent=0"}
    table = Table(
        [[str(n)] for n in range(200)], settings | {"budget": {"size": 600, "unit": "USD"}}
    )
    list(replay.rounds(grid, table))
    found = replay.advice(table)
    assert found["headline"].startswith("Best guess: ") and found["saving"] == pytest.approx(4000)


def test_a_stray_run_far_ahead_is_not_caught_up_with_but_a_gap_is():
    table = Table([[str(n)] for n in range(50)], {"contestants": {"a": {}, "b": {}}, "repeats": 1})
    for name, task in [("a", 0), ("a", 2), ("b", 0), ("b", 40)]:
        table.add(replay.result(name, str(task), 1, 1))
    assert next(table.rounds()) == [("1", "a", 0)]


@pytest.mark.skipif(not GRIDS.is_dir(), reason="needs AgentOpt's grids in ../shared/data")
def test_a_twentieth_of_a_real_grid_finds_a_cheap_one_within_the_margin():
    found = replay.replay(replay.read(GRIDS / "hotpotqa.csv"), share=0.05, margin=0.1, orders=2)
    assert found["share"] <= 0.0501 and found["within_margin"] == 1 and found["price_ratio"] < 3
