"""Drop how an answer is written and keep what it says: -5 is not 5, and C++ is not C."""

import regex

from archetypes.parts.evidence.dates import as_date
from archetypes.parts.evidence.numbers import LETTER, NUMBER, UNSPACED, fold, plain_numbers

_TOKEN = regex.compile(
    rf"(?P<number>{NUMBER.pattern})"
    rf"|(?<!{LETTER}){LETTER}{{1,2}}-(?![\w-])"  # a grade or a blood group
    rf"|{LETTER}+[+#]*|[{UNSPACED}]\p{{M}}*"
    r"|(?<=\d ?)[-/:*](?= ?\d)|(?<=\w)[/*](?=\w)|(?<=\w )[/*](?= \w)"
    r"|!(?==)|[[\p{S}%‰]--[`|]]",
    regex.V1,
)
_LEADING_ARTICLE = regex.compile(r"^\W*an? (?=\p{L}{2})")
_CURRENCY = regex.compile(r"\p{Sc}")


def plain_tokens(text: str, *, keep_article: bool = False) -> list[str]:
    """Words, numbers and signs. In a script without spaces, each character is a word."""
    folded = fold(text)
    tokens: list[str] = []
    for found in _TOKEN.finditer(folded if keep_article else _LEADING_ARTICLE.sub("", folded)):
        tokens += plain_numbers(found[0]) if found["number"] else [found[0]]
    # An answer may be nothing but an article or a mark.
    return [t for t in tokens if t != "the" and not _CURRENCY.match(t)] or tokens or folded.split()


def same_answer(given: str, wanted: str) -> bool:
    if currencies_differ(given, wanted):
        return False
    if (day := as_date(fold(wanted))) and day == as_date(fold(given)):
        return True
    return plain_tokens(given) == plain_tokens(wanted)


def currencies_differ(given: str, wanted: str) -> bool:
    """$5 may be written 5, but it is not €5."""
    ours, theirs = currencies_in(given), currencies_in(wanted)
    return bool(ours and theirs and not ours & theirs)


def currencies_in(text: str) -> frozenset[str]:
    return frozenset(_CURRENCY.findall(text))
