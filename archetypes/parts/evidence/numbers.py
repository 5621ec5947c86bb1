"""The one reader of a number, in digits or in English or Russian words. The scorers use it too."""

import unicodedata
from collections.abc import Iterable
from decimal import Decimal

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
_STARTS = rf"(?<![\d)%.\-]|{LETTER})"
_DIGITS = (
    rf"(?:{_STARTS}[1-9]\d{{0,2}}(?:[ ']\d{{3}}){{1,6}}(?:[.,]\d+)?(?!\d)"
    rf"|\d+(?:[.,]\d+)*|{_STARTS}\.\d+)"
)
NUMBER = regex.compile(rf"(?:{_STARTS}[-+]\p{{Sc}}?)?{_DIGITS}", regex.V1)
_GROUPED = {
    ",": regex.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"),
    ".": regex.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+|\.\d{3})"),
}
_LOOKALIKES = str.maketrans("ё−–‐‑’⁄", "е----'/", "\u00ad\u200b\ufe0f\ufeff")
_ZEROS = {
    r"thousands?|тыс(?:яч\w{,3})?": 3,
    "万": 4,
    "lakhs?": 5,
    r"mill?ion(?:s|en|i|e)?|mill[oó]n(?:es)?|milh(?:ão|ões)|mi?ln|mn|mio": 6,
    r"млн|м(?:илли|ільй)он\w{,3}": 6,
    "crores?": 7,
    "亿|億": 8,
    r"billions?|mill?iard(?:s|en?|i|o)?|bilh(?:ão|ões)|bl?n|mrd|mld": 9,
    r"млрд|м(?:иллиа|ілья)рд\w{,3}": 9,
    r"trillions?|tr?n|трлн|триллион\w{,3}": 12,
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
    range(1, 11): ("одного двух трех четырех пяти шести семи восьми девяти десяти",),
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
IN_WORDS = (
    rf"(?P<word>{_WORD})\b"
    rf"(?:(?:[ -]|(?<=hundred|thousand) and )(?P<word>{_WORD}|hundred|{SCALE})\b){{,30}}+"
)


def fold(text: str) -> str:
    """One case, one width, one kind of hyphen, and ASCII digits. The patterns here read this."""
    if text.isascii():
        return text.lower()
    # NFKC alone would turn 10² into 102, and 1½ into 11/2.
    text = regex.sub(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])(?<![⁰¹²³⁴-⁹])", "^", text)
    text = regex.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", text)
    text = unicodedata.normalize("NFKC", text).casefold().translate(_LOOKALIKES)
    return regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.digit(digit[0], 0)), text)


def plain_numbers(written: str) -> list[str]:
    """A match of `NUMBER` in plain digits: one number as a rule, several for the likes of 1,2,3."""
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


def number_value(written: str) -> Decimal | None:
    """The value of a match of `NUMBER`. None for the likes of 1.2.3."""
    first, *more = plain_numbers(written)
    return None if more or first.count(".") > 1 else Decimal(first)


def value_of_words(words: Iterable[str]) -> int:
    """Of the `word` captures of `IN_WORDS`."""
    total = group = 0
    for word in words:
        if zeros := scale_of(word):
            total, group = total + group * 10**zeros, 0
        else:
            group = group * 100 if word == "hundred" else group + _WORDS[word]
    return total + group


def scale_of(word: str | None) -> int:
    """How many zeros a word such as "million" adds."""
    return next((n for words, n in _ZEROS.items() if word and regex.fullmatch(words, word)), 0)
