"""Compares the numbers in two texts by value, however each language writes them."""

import re
import unicodedata
from decimal import Decimal

_DATE = re.compile(r"(?<![\d.])(?:\d{4}([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2\d{4})(?!\d)")
_NUMBER = re.compile(
    # A dash that follows a word or a figure is a hyphen or a range.
    r"(?P<minus>(?<![\w%°)\]\-–])[-−–][$€£₽]?|\b(?:minus|минус) )?"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
)
# The ways to write one number, as a whole part and a fraction. `3,141` fits two of them.
_NOTATIONS = [
    re.compile(r"(\d+)(?:\.(\d+))?"),
    re.compile(r"(0|\d+(?!,\d\d0\Z)),(\d+)"),
    re.compile(r"([1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?"),
    re.compile(r"([1-9]\d{0,2}(?:[ '’]\d{3})+)(?:[.,](\d+))?"),
]
_MONTHS = (
    "jan|янв feb|фев mar|мар apr|апр may|ма[йяе] jun|июн jul|июл aug|авг sep|сен oct|окт nov|ноя "
    "dec|дек"
)

Figure = Decimal | str


def has_figures(source: str, claim: str) -> bool:
    """Whether every number in the claim is in the source. It holds across languages."""
    source, claim = (unicodedata.normalize("NFKC", text).casefold() for text in (source, claim))
    known = {figure for number in _numbers(source) for reading in number for figure in reading}
    dates = " ".join(date[0] for date in _DATE.finditer(claim))
    return _all_in(known, _DATE.sub(" ", claim)) and _all_in(known | _months(source), dates)


def _all_in(known: set[Figure], text: str) -> bool:
    return all(any(reading <= known for reading in number) for number in _numbers(text))


def _months(text: str) -> set[Figure]:
    numbered = enumerate(_MONTHS.split(), 1)
    return {Decimal(number) for number, names in numbered if re.search(rf"\b(?:{names})", text)}


def _numbers(text: str) -> list[list[set[Figure]]]:
    text = _DATE.sub(lambda date: re.sub(r"\D", "; ", date[0]), text)
    return [
        _readings("-" if found["minus"] else "", found["digits"])
        for found in _NUMBER.finditer(text)
    ]


def _readings(sign: str, digits: str) -> list[set[Figure]]:
    """Each thing that the digits may mean: one number, a row of them, or a label like `1.2.3`."""
    readings: list[set[Figure]] = [
        {Decimal(sign + re.sub(r"\D", "", found[1]) + "." + (found[2] or "0"))}
        for notation in _NOTATIONS
        if (found := notation.fullmatch(digits))
    ]
    separator = " " if readings or " " in digits else ","
    if separator in digits and not (readings and " 0" in digits):
        first, *rest = digits.split(separator)
        row = [_readings(sign, first), *(_readings("", cell) for cell in rest)]
        readings.append({figure for cell in row for figure in cell[0]})
    return readings or [{digits}]
