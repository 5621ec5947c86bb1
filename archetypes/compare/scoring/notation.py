"""Rewrite a number in LaTeX or in words as plain digits."""

import math
from decimal import Decimal

import regex

from archetypes.compare.scoring.normalizing import fold

_ZEROS = {
    "thousand|тыс(?:яч[аиу]?)?": 3,
    "million|млн|миллион(?:а|ов)?": 6,
    "billion|bn|млрд|миллиард(?:а|ов)?": 9,
    "trillion|трлн|триллион(?:а|ов)?": 12,
}
SCALE = "|".join(_ZEROS)
_COUNTING = {
    range(20): (
        "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen",
        "ноль один два три четыре пять шесть семь восемь девять десять одиннадцать двенадцать "
        "тринадцать четырнадцать пятнадцать шестнадцать семнадцать восемнадцать девятнадцать",
    ),
    range(1, 3): ("одна две",),
    range(20, 100, 10): (
        "twenty thirty forty fifty sixty seventy eighty ninety",
        "двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто",
    ),
    range(100, 1000, 100): (
        "сто двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот",
    ),
}
_WORDS = {
    word: value
    for values, languages in _COUNTING.items()
    for words in languages
    for word, value in zip(words.split(), values, strict=True)
}
_WORD = "|".join(_WORDS)
_OPENING_WORDS = regex.compile(
    rf"[\s{{*]*+(?P<minus>(?:minus|negative|минус) )?(?P<word>{_WORD})\b"
    rf"(?:(?:[ -]|(?<=hundred|thousand) and )(?P<word>{_WORD}|hundred|{SCALE})\b){{,30}}+"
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
    total = group = 0
    for word in found.captures("word"):
        if zeros := scale_of(word):
            total, group = total + group * 10**zeros, 0
        else:
            group = group * 100 if word == "hundred" else group + _WORDS[word]
    return f"{'-' if found['minus'] else ''}{total + group}{text[found.end() :]}"


def scale_of(word: str | None) -> int:
    """How many zeros a word such as "million" adds."""
    return next((n for words, n in _ZEROS.items() if word and regex.fullmatch(words, word)), 0)
