"""Compare an answer's text with the accepted answers."""

import re
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import regex

from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec
from archetypes.compare.common.wording import show
from archetypes.compare.scoring.normalizing import (
    currencies_differ,
    fold,
    plain_tokens,
    same_answer,
)
from archetypes.errors import InputError
from archetypes.parts.evidence.dates import as_date, dates_in

_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])
_DENIAL = re.compile(r"(?:\b(?:not|never|neither|nor|no longer|не|ни)|n['’]t)\b", re.IGNORECASE)
# A denial, the small words after it, and the first word of what is denied.
_DENIED = re.compile(
    _DENIAL.pattern
    + r"(?: +(?:be|been|yet|in|at|on|from|a|an|the|был[аои]?|в|во|на|из)\b){0,3} +\S+",
    re.IGNORECASE,
)
_REGEX_SECONDS = 2
_MAX_REPEATS = 100_000


def exact(spec: Spec, outcome: Outcome) -> Score:
    def measure(answer: str, gold: str) -> tuple[bool, float]:
        if same_answer(answer, gold):
            return True, 1.0
        if currencies_differ(answer, gold):
            return False, 0.0
        return False, _f1(plain_tokens(answer), plain_tokens(gold))

    return _best(measure, spec, outcome)


def f1(spec: Spec, outcome: Outcome) -> Score:
    score = exact(spec, outcome)
    return replace(score, value=score.f1, explanation=f"F1 of the words is {show(score.f1)}")


def contains(spec: Spec, outcome: Outcome) -> Score:
    """What the reply denies does not count: "not Paris" does not give Paris."""
    affirmed = _DENIED.sub(" not ", outcome.answer)
    for gold in spec["answers"]:
        if _holds(outcome.answer if _DENIAL.search(gold) else affirmed, gold):
            return Score(1.0, f"contains {gold!r}")
    return Score(0.0, "contains no accepted answer")


def must_say(spec: Spec, outcome: Outcome) -> Score:
    turns = outcome.dialogue or [{"answer": outcome.answer, "status": outcome.status}]
    # A stopped turn's message is code's own, and may quote anything.
    replies = [turn["answer"] for turn in turns if turn["status"] != "stopped"]
    replies += filter(None, [outcome.report])
    missing = [text for text in spec["must_say"] if not any(_holds(r, text) for r in replies)]
    if missing:
        return Score(0.0, f"did not say {', '.join(repr(text[:80]) for text in missing)}")
    return Score(1.0, "said all that it must")


def _holds(reply: str, text: str) -> bool:
    """Whole words in their order, so 5 is not found in 15, nor `no` in `know`."""
    if day := as_date(fold(text)):
        return day in dates_in(fold(reply))
    said = f" {' '.join(plain_tokens(reply, keep_article=True))} "
    return f" {' '.join(plain_tokens(text))} " in said and not currencies_differ(reply, text)


def matches_regex(spec: Spec, outcome: Outcome) -> Score:
    answer = outcome.answer.strip()
    try:
        found = any(
            compiled(each).search(answer, timeout=_REGEX_SECONDS) for each in spec["answers"]
        )
    except TimeoutError:
        raise ScoringError(f"the regex took over {_REGEX_SECONDS} s; simplify it") from None
    return Score(float(found), "matches the regex" if found else "does not match the regex")


def compiled(pattern: str) -> regex.Pattern[str]:
    # The library unrolls a repeat's least count as it compiles, and nested counts multiply.
    repeats = 1
    for count in re.findall(r"\)\{(\d{1,12})", pattern):
        repeats *= max(1, int(count))
    if repeats * max(map(int, re.findall(r"[^)]\{(\d{1,12})", pattern)), default=1) > _MAX_REPEATS:
        raise InputError(f"the regex {pattern[:80]!r} repeats over {_MAX_REPEATS:,} times")
    try:
        return regex.compile(pattern, regex.IGNORECASE)
    except (regex.error, RecursionError, ValueError) as error:
        raise InputError(f"{pattern[:80]!r} is not a regex: {error}") from None


def hotpot(spec: Spec, outcome: Outcome) -> Score:
    """HotpotQA's and 2WikiMultihopQA's rules: `yes` and `no` earn no partial credit."""

    def measure(answer: str, gold: str) -> tuple[bool, float]:
        given, wanted = _benchmark_tokens(answer), _benchmark_tokens(gold)
        if given != wanted and (given in _ALL_OR_NOTHING or wanted in _ALL_OR_NOTHING):
            return False, 0.0
        return given == wanted, _f1(given, wanted)

    return _best(measure, spec, outcome)


def musique(spec: Spec, outcome: Outcome) -> Score:
    def measure(answer: str, gold: str) -> tuple[bool, float]:
        given, wanted = _benchmark_tokens(answer), _benchmark_tokens(gold)
        return given == wanted, 1.0 if given == wanted else _f1(given, wanted)

    return _best(measure, spec, outcome)


def _benchmark_tokens(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_ASCII_PUNCTUATION)).split()


def _f1(given: list[str], wanted: list[str]) -> float:
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted)) if shared else 0.0


def _best(measure: Callable[[str, str], tuple[bool, float]], spec: Spec, outcome: Outcome) -> Score:
    matches, f1s = zip(*(measure(outcome.answer, gold) for gold in spec["answers"]), strict=True)
    match = float(any(matches))
    return Score(match, "matches" if match else "does not match", match, max(f1s))
