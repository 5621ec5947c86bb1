"""Which runs a race makes next, from nothing but the runs so far.

The race seeks the cheapest contestant that is within the margin of the best. All take the tasks in
one order, so any two have met on the first tasks of it. Each round:

1. Believe. A Gaussian process estimates every score, allowing for how hard each task was.
   Contestants with a role's model in common share their evidence.
2. Guess. Draw many worlds from that belief, and take the contestant that is least regretted.
3. Run whatever tells most, for a dollar, about the gaps that would make the guess wrong.
4. Once no run would tell much, run what the proof of the guess still lacks.

The belief only steers. The proof is a test that holds whenever it is looked at, and for whichever
contestant comes out ahead, so a wrong belief costs money but cannot make a verdict firm.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from archetypes.compare.analysis.statistics import ALPHA, MIN_SAVING, is_cheaper

# Before any run: scores lie about 0.15 apart, and a price e times as high may move one by 0.03.
_SPREAD, _BY_PRICE = 0.15, 0.03
# Of the differences between contestants, the part that comes from what they are made of.
_SHARED = 0.7
# Paying double is regretted as much as this chance of missing the margin.
_DOUBLING = 0.15
# A contestant is left alone if all of its runs would take less than this off the regret.
_NEGLIGIBLE = 1e-4
_WORLDS = 2000
_MOST_GAPS, _MOST_STEPS = 200, 100
# A round adds this share to what has been spent, and a step to a contestant's tasks.
_ROUND, _STEP = 0.1, 0.2
# The race gives up once every contestant has failed on so many tasks, and none has had a result.
_TRIES = 3
_STAKES = np.array([0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 0.99])


class Race(NamedTuple):
    """A row for each contestant, and a column for each task, in the order that they are run.

    Attributes:
        costs: What the contestant's own run costs.
        bills: What the budget is charged, with any judge and simulated user.
        done: How many of the `tasks` each has run. The tables are NaN past that, and for unknown.
        kinship: For each pair, the share of their traits, such as roles' models, that is the same.
    """

    scores: np.ndarray
    costs: np.ndarray
    bills: np.ndarray
    done: np.ndarray
    tasks: int
    kinship: np.ndarray
    margin: float
    current: int | None = None


class Belief(NamedTuple):
    """Estimates of each contestant's score, and of its price and its bill for a task.

    Attributes:
        noise: The covariance of the contestants' scores on one task.
        lessons: For each contestant, the blend of scores that its next task would measure.
    """

    scores: np.ndarray
    covariance: np.ndarray
    noise: np.ndarray
    lessons: np.ndarray
    prices: np.ndarray
    bills: np.ndarray


class Guess(NamedTuple):
    """The contestant to take if the race ended now.

    Attributes:
        chances: For each contestant, that it is the cheapest within the margin.
        gaps, regrets: Pairs whose gap could make the guess wrong, and what is at stake on each.
    """

    contestant: int
    chances: np.ndarray
    gaps: np.ndarray
    regrets: np.ndarray


def next_runs(race: Race, budget: float = np.inf) -> np.ndarray:
    """How many more tasks each contestant takes, with `budget` left. All 0 ends the race."""
    lacks_current = race.current is not None and not race.done[race.current]
    if lacks_current or not np.isfinite(race.costs).any():
        return _opening(race) * (budget > 0)
    belief = believe(race)
    guess = best_guess(race, belief)
    steps = np.minimum(np.ceil(_STEP * race.done).clip(2), race.tasks - race.done)
    # A task may cost more than its estimate, so a round takes half of what is left at most.
    affordable = np.floor(budget / 2 / _positive(belief.bills)).clip(0)
    steps = np.minimum(steps, affordable).astype(int)
    if (catching_up := _to_meet_current(race, belief, guess.contestant, steps)).any():
        return catching_up
    more = _most_telling(race, belief, guess, steps)
    if not more.size:
        proving = np.minimum(steps, _worth_proving(race, belief, guess.contestant))
        return proving * (np.cumsum(proving * belief.bills) <= budget / 2)
    bills = steps[more] * belief.bills[more]
    is_in_round = np.cumsum(bills) - bills <= _ROUND * race.done @ belief.bills
    is_taken = is_in_round & (np.cumsum(bills) <= budget / 2)
    return steps * np.isin(np.arange(len(steps)), more[is_taken])


def believe(race: Race) -> Belief:
    prices, size = _usual(race.costs, race.kinship), len(race.done)
    level = np.log(_positive(prices))
    level -= level.mean()
    prior = _SPREAD**2 * (_SHARED * race.kinship + (1 - _SHARED) * np.eye(size))
    prior += 0.5**2 + _BY_PRICE**2 * np.outer(level, level)

    ran = np.arange(race.scores.shape[1]) < race.done[:, None]
    known = np.isfinite(race.scores)
    means = (np.nansum(race.scores, axis=1) + 1e-6) / (known.sum(axis=1) + 2e-6)
    scores = np.where(known, race.scores, means[:, None])
    noise = _noise(scores - means[:, None], known, race.kinship)
    # Whoever ran a task, so did all who have run more. So in that order, one Cholesky factor
    # turns each score into what it adds to the others' on the same task.
    order = np.ix_(*[np.argsort(-race.done, kind="stable")] * 2)
    lessons = np.empty_like(noise)
    lessons[order] = linalg.lapack.dtrtri(linalg.cholesky(noise[order], lower=True), lower=True)[0]
    learned = ((lessons @ (scores - 0.5)) * ran).sum(axis=1)
    covariance = linalg.inv(linalg.inv(prior) + (lessons.T * race.done) @ lessons)
    estimates = 0.5 + covariance @ (learned @ lessons)
    return Belief(estimates, covariance, noise, lessons, prices, _usual(race.bills, race.kinship))


def best_guess(race: Race, belief: Belief) -> Guess:
    """Missing the margin is regretted by the whole gap, and overpaying by each doubling."""
    draws = np.random.default_rng(0).standard_normal((_WORLDS // 2, len(race.done)))
    draws = draws @ linalg.cholesky(belief.covariance)
    worlds = belief.scores + np.vstack([draws, -draws])
    best = worlds.argmax(axis=1)
    behind = (worlds.max(axis=1, keepdims=True).clip(max=1) - worlds).clip(0)
    doublings = np.log2(_positive(belief.prices))
    if race.current is not None:
        doublings[race.current] += np.log2(1 - MIN_SAVING)
    ideal = np.where(behind <= race.margin, doublings, np.inf).argmin(axis=1)
    overpaid = (doublings - doublings[ideal, None]).clip(0) * _DOUBLING * max(race.margin, 0.001)
    regret = behind * (behind > race.margin) + overpaid
    guess = int(np.where(np.isfinite(race.costs).any(axis=1), regret.mean(axis=0), np.inf).argmin())

    # In each world, the guess is too far behind the best, or else a cheaper one is near enough.
    other = np.where(behind[:, guess] > race.margin, guess, ideal)
    pairs = np.column_stack([np.where(best == other, guess, best), other])
    gaps, which = np.unique(pairs @ [len(race.done), 1], return_inverse=True)
    regrets = np.bincount(which, regret[:, guess]) / _WORLDS
    top = np.argsort(-regrets)[: min(_MOST_GAPS, np.count_nonzero(regrets))]
    # The smaller gaps are left out for speed, and the rest stand in for them.
    regrets = regrets[top] * (regrets.sum() / (regrets[top].sum() or 1))
    chances = np.bincount(ideal, minlength=len(race.done)) / _WORLDS
    return Guess(guess, chances, np.array(np.divmod(gaps[top], len(race.done))), regrets)


def tasks_to_prove(race: Race, belief: Belief, choice: int) -> np.ndarray:
    """About how many more each must run to show that none is over the margin ahead of `choice`."""
    lacking, allowed = _evidence_lacking(race, choice), _leads_allowed(race, choice)
    is_open, done, bills = lacking.min(axis=1) > 0, race.done[choice], belief.bills
    met = np.minimum(race.done, done)
    variance = belief.noise.diagonal() + belief.noise[choice, choice] - 2 * belief.noise[choice]
    pace = _pace(allowed + belief.scores[choice] - belief.scores, variance)
    paired = met + np.ceil(lacking[np.arange(len(met)), met.clip(1) - 1] / pace)
    # A choice that is nearly always right can do without its rivals' runs.
    # Its estimate counts as two more tasks, or one right answer would promise that.
    own = np.append(np.nan_to_num(race.scores[choice, :done]), [belief.scores[choice]] * 2)
    alone = done + np.ceil(lacking[:, -1] / _pace(allowed + own.mean() - 1, own.var()))
    is_spared = (alone - paired) * bills[choice] < (paired - race.done) * bills
    is_spared &= (alone <= race.tasks) & (np.arange(len(met)) != race.current)
    needed = paired * (is_open & ~is_spared)
    needed[choice] = (np.where(is_spared, alone, paired) * is_open).max()
    return (needed - race.done).clip(0).astype(int)


def unproven(race: Race, choice: int) -> np.ndarray:
    """For each rival, whether it may yet be too far ahead of `choice`."""
    return _evidence_lacking(race, choice).min(axis=1) > 0


def intervals(race: Race) -> np.ndarray:
    """Robbins's 95% intervals, which hold for all the scores together, whenever the race ends."""
    right = np.nansum(race.scores, axis=1, keepdims=True)
    wrong = np.isfinite(race.scores).sum(axis=1, keepdims=True) - right
    grid = np.linspace(0, 1, 501)
    fit = special.xlogy(right, grid) + special.xlogy(wrong, 1 - grid)
    fits = special.betaln(right + 1, wrong + 1) - fit < np.log(len(right) / ALPHA)
    low, high = grid[fits.argmax(axis=1)], 1 - grid[fits[:, ::-1].argmax(axis=1)]
    return np.column_stack([low - grid[1], high + grid[1]]).clip(0, 1)


def _evidence_lacking(race: Race, choice: int) -> np.ndarray:
    """For each rival after each task: 0 or less shows that it is not too far ahead of `choice`.

    Bet on each task in turn that it is not (Waudby-Smith and Ramdas, arXiv:2010.09686). If it is,
    the chance that the stake ever grows n-fold is 1 / n at most. Any contestant might have become
    the choice, so they share the 5%. A rival gets full marks for the tasks that it has not run,
    but the current one must really have been met.
    """
    tasks, allowed = race.done[choice], _leads_allowed(race, choice)[:, None]
    ran = np.arange(tasks) < race.done[:, None]
    unrun = np.where(np.arange(len(ran)) == race.current, np.nan, 1)[:, None]
    leads = np.where(ran, race.scores[:, :tasks], unrun) - race.scores[choice, :tasks]
    wins = np.nan_to_num((allowed - leads) / (1 - allowed))
    grown = reduce(np.logaddexp, (np.log1p(stake * wins).cumsum(axis=1) for stake in _STAKES))
    grown[choice] = np.log(len(_STAKES) * len(ran) / ALPHA)
    return grown[choice] - grown


def _pace(room: np.ndarray, variance: np.ndarray | float) -> np.ndarray:
    """The evidence that a task adds, if a rival is so far short of the lead that is allowed."""
    room = room.clip(0.01)
    return np.minimum(room**2 / (2 * (variance + room**2)), np.log1p(room))


def _leads_allowed(race: Race, choice: int) -> np.ndarray:
    """A switch must be to something better, unless it is clearly cheaper."""
    allowed = np.full(len(race.done), race.margin)
    if race.current is not None:
        pair = race.costs[[choice, race.current]]
        costs, usual = pair[:, np.isfinite(pair).all(axis=0)].tolist()
        allowed[race.current] *= is_cheaper(costs, usual, len(allowed))
    return allowed


def _to_meet_current(race: Race, belief: Belief, guess: int, steps: np.ndarray) -> np.ndarray:
    """No switch is advised until the two have met, so that gets up to a third of the spending."""
    more, current = np.zeros_like(steps), race.current
    if current is None or 3 * race.done[current] * belief.bills[current] > race.done @ belief.bills:
        return more
    if race.done[current] < race.done[guess] and unproven(race, guess)[current]:
        more[current] = min(steps[current], race.done[guess] - race.done[current])
    return more


def _worth_proving(race: Race, belief: Belief, choice: int) -> np.ndarray:
    """If the whole proof is out of reach, only a switch from the current one is worth showing."""
    more, places = tasks_to_prove(race, belief, choice), np.arange(len(race.done))
    is_lacking = unproven(race, choice)
    is_hopeless = (race.done + more > 2 * race.tasks) & (places != race.current)
    is_hopeless |= np.minimum(race.done, race.done[choice]) == race.tasks
    if not (is_lacking & is_hopeless).any():
        return more
    is_yours = is_lacking & (places == race.current)
    return more * (is_yours | (places == choice)) * is_yours.any()


def _opening(race: Race) -> np.ndarray:
    """One task each for contestants that have nothing in common, to learn the prices."""
    more, is_next = np.zeros_like(race.done), race.done == race.done.min()
    is_next &= race.done < min(race.tasks, _TRIES)
    for one in sorted(np.flatnonzero(is_next), key=lambda one: one != race.current):
        more[one] = not race.kinship[one] @ more
    return more


def _most_telling(race: Race, belief: Belief, guess: Guess, steps: np.ndarray) -> np.ndarray:
    """Those whose step is worth taking, best first. Each allows for what the earlier will tell."""
    (ahead, behind), covariance = guess.gaps, belief.covariance
    doubts = covariance[ahead, ahead] + covariance[behind, behind] - 2 * covariance[ahead, behind]
    effects = covariance @ belief.lessons.T
    on_gaps, among = effects[ahead] - effects[behind], belief.lessons @ effects
    on_gaps *= np.sqrt(guess.regrets / doubts)[:, None]

    def told_by_each_of(tasks: np.ndarray) -> np.ndarray:
        return (on_gaps**2).sum(axis=0) / (1 + tasks * among.diagonal())

    left = race.tasks - race.done
    is_open = (steps > 0) & (left * told_by_each_of(left) > _NEGLIGIBLE)
    worth = told_by_each_of(steps) / _positive(belief.bills) * is_open
    able = np.argsort(-worth)[: min(_MOST_STEPS, is_open.sum())]
    on_gaps, among, steps = on_gaps[:, able], among[np.ix_(able, able)], steps[able]
    least, bills = worth.max() / 8, _positive(belief.bills)[able]
    picks: list[int] = []
    for _ in able:
        worth = told_by_each_of(steps) / bills
        worth[picks] = 0
        if worth.max() < least:
            break
        picks.append(pick := worth.argmax())
        shrink = among[pick] / (among[pick, pick] + 1 / steps[pick])
        on_gaps -= np.outer(on_gaps[:, pick], shrink)
        among -= np.outer(among[pick], shrink)
    return able[picks]


def _noise(residuals: np.ndarray, known: np.ndarray, kinship: np.ndarray) -> np.ndarray:
    """Fits three parts: a task is hard for all, for those with some trait, or for one alone."""
    parts = [np.ones_like(kinship), kinship, np.eye(len(kinship))]
    shared, seen = (known.astype(float) @ known.T - 1).clip(0), residuals @ residuals.T
    normal = np.array([[np.einsum("ij,ij,ij", a, b, shared) for a in parts] for b in parts])
    # As if eight tasks had shown coin tosses, with a third of the variance in each part.
    root = linalg.cholesky(normal + 8 * np.eye(3))
    fits = [np.vdot(part, seen) + 8 * 0.25 / 3 for part in parts]
    of_all, of_kin, own = optimize.nnls(root, linalg.solve(root.T, fits))[0]
    own = max(own, 0.1 * (of_all + of_kin + own), 0.25 / (2 + known.shape[1]))
    return of_all + of_kin * kinship + own * parts[2]


def _usual(costs: np.ndarray, kinship: np.ndarray) -> np.ndarray:
    """Each one's cost for a task of usual length. One that has not run is priced like its kin."""
    known, costs = np.isfinite(costs), np.nan_to_num(costs)
    priced = known.any(axis=1)
    means = costs.sum(axis=1) / known.sum(axis=1).clip(1)
    relative = costs / _positive(means)[:, None]
    lengths = (relative.sum(axis=0) + 1) / (known[means > 0].sum(axis=0) + 1)
    prices = costs.sum(axis=1) / (known @ lengths).clip(1e-9) * lengths.mean()
    logs, kin = np.log(_positive(prices[priced])), kinship[:, priced]
    fitted = kin @ linalg.solve(
        kin[priced] + 0.1 * np.eye(len(logs)), logs - logs.mean(), assume_a="pos"
    )
    return np.where(priced, prices, np.exp(logs.mean() + fitted) * prices.any())


def _positive(prices: np.ndarray) -> np.ndarray:
    return prices.clip(prices.max() / 1e4 or 1)
