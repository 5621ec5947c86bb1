"""Rewrite a number in LaTeX or in words as plain digits."""

import math
from decimal import Decimal

import regex

from archetypes.parts.evidence.numbers import IN_WORDS, fold, value_of_words

_OPENING_WORDS = regex.compile(
    rf"[\s{{*]*+(?P<minus>(?:minus|negative|минус) )?{IN_WORDS}"
    # Only a unit may follow, and not one that makes it a fraction.
    r"(?![ -](?:half|thirds?|quarters?|(?!month)\w+ths?|трет[ьи]|четверт[ьи])\b)"
    r"(?=(?: \p{L}++)?\W*+$)"
)

_PLAIN = r"\d{1,30}+(?:\.\d{1,30}+)?+"
_UNREADABLE = " 0/0 "


def _times(found: regex.Match[str], value: float) -> str:
    return f"{Decimal(found['times'] or 1) * Decimal(repr(value)):f}"


def _fraction(found: regex.Match[str]) -> str:
    over, under = (regex.sub(r"[{} ]|,(?=\d{3})", "", part) for part in found.captures("part"))
    if not all(regex.fullmatch(f"-?{_PLAIN}", part) for part in (over, under)):
        return _UNREADABLE
    sign = "-" * (f"{found['minus']}{over}{under}".count("-") % 2)
    whole = f"{found['whole']} " if found["whole"] else ""
    return f"{sign}{whole}{over.lstrip('-')}/{under.lstrip('-')}"


_GROUP = r"\{(?:[^{}]|\{[^{}]{,99}\}){,99}+\}"
_TIMES = rf"(?:(?<![\d.])(?P<times>{_PLAIN}) ?)?"
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{,\}", ","),
        (r"\\!|(?<=\d)\\,(?=\d)|\\(?=[$%])|\\(?:left|right|displaystyle)\b", ""),
        (r"\\[,;: ()\[\]]|\^\{?\\circ\}?", " "),
        (r"\\(?:text|math|mbox)[a-z]{,6}\{([^{}]{,200})\}", r"\1"),
        (r" ?\\(?:times|cdot)(?![a-z]) ?", "×"),
        (r"\^[{(]([-+]?\d{1,9})[})]", r"^\1"),
        (r"\\(?:overline|bar)\{(\d{1,9})\}", r"\1" * 20),
        (
            rf"{_TIMES}(?:\\?sqrt|√)(?:[{{(](?P<of>{_PLAIN})[}})]| ?(?P<of>{_PLAIN}))",
            lambda found: _times(found, math.sqrt(float(found["of"]))),
        ),
        (
            rf"{_TIMES}(?:(?<=[\d{{] ?)(?:\\pi\b|π)|(?:\\pi|π)(?=/))",
            lambda found: _times(found, math.pi),
        ),
        (
            rf"(?P<minus>(?<![\d)] ?)-)?(?:(?<![\d.])(?P<whole>\d{{1,30}}) ?)?"
            rf"\\[dtc]?frac(?: ?(?P<part>{_GROUP}|\d)){{2}}",
            _fraction,
        ),
        (rf"\\sqrt(?:\[\d\])?{_GROUP}", _UNREADABLE),
        (r"(?<!\d )\b(?:minus|negative|минус) (?=\d)", "-"),
    )
]


def plain_math(text: str) -> str:
    """Folded, with `\\frac{3}{4}` as 3/4 and `\\sqrt{4}` as 2. A formula becomes 0/0, no number."""
    text = fold(regex.sub(r"(?<=\p{L})(?=[⁻²³])", "^", text))  # of a unit, as in m²
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def in_digits(text: str) -> str:
    """Reads a text that is only a number in words. In a sentence, "one" is seldom the answer."""
    if not (found := _OPENING_WORDS.match(text)):
        return text
    value = value_of_words(found.captures("word"))
    return f"{'-' if found['minus'] else ''}{value}{text[found.end() :]}"
