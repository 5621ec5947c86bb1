"""Drop how an answer is written and keep what it says: -5 is not 5, and C++ is not C."""

import unicodedata
from decimal import Decimal

import regex

from archetypes.compare.scoring.dates import as_date

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_STARTS = rf"(?<![\d)%.\-]|{_LETTER})"
_DIGITS = (
    rf"(?:{_STARTS}[1-9]\d{{0,2}}(?:[ ']\d{{3}}){{1,6}}(?:[.,]\d+)?(?!\d)"
    rf"|\d+(?:[.,]\d+)*|{_STARTS}\.\d+)"
)
NUMBER = regex.compile(rf"(?:{_STARTS}[-+]\p{{Sc}}?)?{_DIGITS}", regex.V1)
_TOKEN = regex.compile(
    rf"(?P<number>{NUMBER.pattern})"
    rf"|(?<!{_LETTER}){_LETTER}{{1,2}}-(?![\w-])"  # a grade or a blood group
    rf"|{_LETTER}+[+#]*|[{_UNSPACED}]\p{{M}}*"
    r"|(?<=\d ?)[-/:*](?= ?\d)|(?<=\w)[/*](?=\w)|(?<=\w )[/*](?= \w)"
    r"|!(?==)|[[\p{S}%‰]--[`|]]",
    regex.V1,
)
_LEADING_ARTICLE = regex.compile(r"^\W*an? (?=\p{L}{2})")
_CURRENCY = regex.compile(r"\p{Sc}")
_GROUPED = {
    ",": regex.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"),
    ".": regex.compile(r"[1-9]\d{0,2}(?:\.\d{3})+,\d+"),
}
_LOOKALIKES = str.maketrans("ё−–‐‑’⁄", "е----'/", "\u00ad\u200b\ufe0f\ufeff")


def fold(text: str) -> str:
    """One case, one width, one kind of hyphen, and ASCII digits."""
    if text.isascii():
        return text.lower()
    # NFKC alone would turn 10² into 102, and 1½ into 11/2.
    text = regex.sub(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])(?<![⁰¹²³⁴-⁹])", "^", text)
    text = regex.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = unicodedata.normalize("NFKC", text).casefold().translate(_LOOKALIKES)
    return regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.digit(digit[0], 0)), text)


def plain_tokens(text: str, *, keep_article: bool = False) -> list[str]:
    """Words, numbers and signs. In a script without spaces, each character is a word."""
    folded = fold(text)
    tokens: list[str] = []
    for found in _TOKEN.finditer(folded if keep_article else _LEADING_ARTICLE.sub("", folded)):
        tokens += _plain_numbers(found[0]) if found["number"] else [found[0]]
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


def number_value(written: str) -> Decimal | None:
    """The value of a match of `NUMBER`. None for the likes of 1.2.3."""
    first, *more = _plain_numbers(written)
    return None if more or first.count(".") > 1 else Decimal(first)


def _plain_numbers(written: str) -> list[str]:
    """One number as a rule; several for a list such as 1,2,3."""
    sign = "-" if written.startswith("-") else ""
    digits = regex.sub(r"[^\d.,]", "", written)
    for mark, grouped in _GROUPED.items():
        if grouped.fullmatch(digits) and " " not in written:
            digits = digits.replace(mark, "")
    if "," in digits and digits.count(",") + digits.count(".") > 1:
        return f"{sign}{digits}".split(",")
    digits = digits.replace(",", ".")
    if digits.count(".") == 1:
        whole, fraction = digits.split(".")
        digits = f"{whole or 0}.{fraction.rstrip('0')}".rstrip(".")
    return [sign + digits]
