"""Finds a request's condition, and the limit in it, by their words. English and Russian only.

Asked to copy a condition, a small model often copies something else, and it cannot compare figures.
"""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

_IF = r"\b(?:if|unless|only when|provided that|as long as|если|при условии, что) "
_COURTESY = r"(?:you (?:would|could|can|will|please|do not mind|don't mind)|possible|можно)\b"
_CLAUSE = re.compile(rf"{_IF}(?!{_COURTESY})((?:[^.,;:!?\n]|[.,]\d){{1,300}})", re.IGNORECASE)
_OTHERWISE = re.compile(
    r"\b(?:otherwise|if not|иначе),? ((?:[^.;!?\n]|\.\d){1,300})", re.IGNORECASE
)
# The first that matches is taken, so a negated form stands before its plain one.
_COMPARISONS = {
    r"at least|not? (?:less|fewer) than|не (?:меньше|менее|ниже)": operator.ge,
    r"at most|not? more than|не (?:больше|более|выше)": operator.le,
    r"more than|over|above|exceeds|больше|более|выше": operator.gt,
    r"(?:less|fewer) than|under|below|меньше|менее|ниже": operator.lt,
}
_SCALED = r"\w| ?(?:%|percent|thousand|[mb]illion|процент|тыс|мл|милли)"
_FIGURE = rf"[$€£]?(\d{{1,3}}(?:[, ]\d{{3}})+|\d+(?:\.\d+)?)(?![., ]?\d|{_SCALED})"
_NEGATION = re.compile(r"\b(?:not?|never|не)\b|n't\b", re.IGNORECASE)
_AFTER = re.compile(
    r"\b(?:leav|left|remain|after|keep|stay|would|will|оста|после|буде)", re.IGNORECASE
)


class Limit(NamedTuple):
    compare: Callable[[float, float], bool]
    figure: float
    is_after_the_change: bool

    def is_met_by(self, amount: float) -> bool:
        return self.compare(amount, self.figure)


def condition_in(request: str) -> str:
    """The words after the first "if" or its like, or nothing."""
    return found[1].strip() if (found := _CLAUSE.search(request)) else ""


def is_exception(request: str) -> bool:
    """Whether its condition says when not to act."""
    found = _CLAUSE.search(request)
    return found is not None and found[0].casefold().startswith("unless")


def alternative_in(request: str) -> str:
    """What is to be done if the condition is false, or nothing."""
    found = _OTHERWISE.search(request)
    return found[1].strip() if found and not is_exception(request) else ""


def limit_in(condition: str) -> Limit | None:
    """Only where the condition has one figure, and says one plain thing about it."""
    for said, compare in _COMPARISONS.items():
        if found := re.search(rf"\b(?:{said}) {_FIGURE}", condition, re.IGNORECASE):
            rest = condition.replace(found[0], "")
            if _NEGATION.search(rest) or re.search(r"\b(?:and|or|и|или)\b", rest):
                return None
            return Limit(compare, float(re.sub("[, ]", "", found[1])), bool(_AFTER.search(rest)))
    return None
