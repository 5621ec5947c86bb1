"""Score a name or a number. A short sentence counts; a list of candidates or a dump does not."""

import re
from itertools import pairwise

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.normalizing import plain_tokens
from archetypes.compare.scoring.text import exact

_MAX_WORDS = 30
# Every number that the suite asks for is at least this, so "the 4 ships" is no rival answer.
_SMALLEST_ANSWER = 100


def score_answer(spec: Spec, outcome: Outcome) -> Score:
    plain, question, [expected] = exact(spec, outcome), spec["question"], spec["answers"]
    answer = re.sub(r"\[d\d+\]", " ", outcome.answer)
    wanted = expected.casefold()
    offered = {*spec["names"]} & {*plain_tokens(answer)} if "names" in spec else _numbers(answer)
    rivals = offered - {wanted} - set(plain_tokens(question))
    if wanted not in offered or ("not", wanted) in pairwise(plain_tokens(answer)):
        fault = "wrong answer"
    elif rivals:
        fault = "offers other answers too"
    elif len(answer.split()) > _MAX_WORDS:
        fault = f"longer than {_MAX_WORDS} words"
    else:
        return Score(1.0, "right answer", plain.exact_match, plain.f1)
    return Score(0.0, fault, plain.exact_match, plain.f1)


def _numbers(answer: str) -> set[str]:
    """The numbers offered as the result, without the working that led to them."""
    outside_brackets = re.sub(r"\([^()]*\)", " ", answer)
    for part in reversed(re.split(r"=|\btotal", outside_brackets, flags=re.IGNORECASE)):
        numbers = [token for token in plain_tokens(part) if re.fullmatch(r"-?\d+(\.\d+)?", token)]
        if offered := {number for number in numbers if abs(float(number)) >= _SMALLEST_ANSWER}:
            return offered
    return set()
