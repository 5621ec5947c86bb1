"""How often chance is taken for a finding: python benchmarks/equal_contestants.py [--hybrids]"""

import argparse
from typing import NamedTuple

import numpy as np

from archetypes.compare.analysis.figures import Measured
from archetypes.compare.analysis.hybrids.estimates import estimate
from archetypes.compare.analysis.hybrids.outcomes import Collected
from archetypes.compare.analysis.recommendation import recommend
from archetypes.compare.analysis.statistics import differences


class Case(NamedTuple):
    """`partial` gives scores between 0 and 1. `hopeless` more contestants always score 0."""

    contestants: int
    tasks: int
    repeats: int = 1
    partial: bool = False
    hopeless: int = 0


CASES = (
    Case(2, 5),
    Case(2, 30),
    Case(2, 300),
    Case(2, 10, repeats=5),
    Case(2, 30, partial=True),
    Case(9, 30),
    Case(9, 30, repeats=3),
    Case(6, 100, partial=True, hopeless=3),
)


def called_different(case: Case, trials: int, seed: int = 0) -> float:
    """The share of comparisons in which any two of the equal contestants clearly differ."""
    random = np.random.default_rng(seed)
    wrong = 0
    for _ in range(trials):
        # Tasks differ in how hard they are, and each suits some contestants more than others.
        ease = random.normal(0.5, 1, case.tasks)
        knack = random.normal(0, 1.5, (case.contestants, case.tasks))
        chance = 1 / (1 + np.exp(-ease - knack))
        scores = chance if case.partial else random.binomial(case.repeats, chance) / case.repeats
        table = {f"equal {n}": each for n, each in enumerate(scores.tolist())}
        table |= {f"hopeless {n}": [0.0] * case.tasks for n in range(case.hopeless)}
        wrong += any(
            found.clear and a.startswith("equal") and b.startswith("equal")
            for (a, b), found in differences(table).items()
        )
    return wrong / trials


HYBRID_CASES = (
    Case(2, 30),
    Case(2, 200),
    Case(2, 30, repeats=3),
    Case(2, 100, partial=True),
    Case(6, 30),
    Case(6, 200),
)


def hybrid_recommended(case: Case, trials: int, seed: int = 0) -> float:
    """The share of comparisons that recommend a hybrid, where none can really gain.

    The questions' words say nothing of who will be right, all cost the same on average, and
    giving up says nothing of the score. (If it did, a cascade would really be better.)
    """
    random = np.random.default_rng(seed)
    names = [f"equal {n}" for n in range(case.contestants)]
    words = [f"{a}{b}ex" for a in "bcdfghjk" for b in "aeiou"]
    wrong = 0
    for _ in range(trials):
        collected, runs = Collected({}), {name: [] for name in names}
        kinds = [" ".join(random.choice(words, 4)) for _ in range(6)]
        for task in map(str, range(case.tasks)):
            question = " ".join([kinds[int(task) % 6], *random.choice(words, 3)])
            knack = random.normal(0.5, 1) + random.normal(0, 1.5, len(names))
            for name, chance in zip(names, 1 / (1 + np.exp(-knack)), strict=True):
                for repeat in range(case.repeats):
                    score = float(chance if case.partial else random.random() < chance)
                    status = "answered" if random.random() < 0.7 else "unanswered"
                    tokens = int(random.lognormal(7, 0.7))
                    run = Measured(
                        task, status, score, *[None] * 2, 1, 0, tokens, None, 1, *[None] * 4
                    )
                    row = {"format": 2, "agent": name, "repeat": repeat, "steps": []}
                    collected.add(row | {"family": "all", "question": question}, run)
                    runs[name].append(run)
        tasks = set(collected.tasks)
        wrong += bool(estimate(collected, tasks, recommend(runs, tasks))[0]["recommended"])
    return wrong / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, help="default: 4,000, or 200 with --hybrids")
    parser.add_argument("--hybrids", action="store_true", help="how often one is recommended")
    args = parser.parse_args()
    share = hybrid_recommended if args.hybrids else called_different
    for case in HYBRID_CASES if args.hybrids else CASES:
        print(
            f"{share(case, args.trials or (200 if args.hybrids else 4000)):6.1%}  {case}",
            flush=True,
        )
