"""Compares the numbers in two texts by value, however each language writes them."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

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


class Written(NamedTuple):
    """A number in a claim, each value that it may mean, and the words on either side."""

    text: str
    values: list[Decimal]
    before: str
    after: str


class Figures:
    """The numbers that a text holds."""

    def __init__(self, source: str) -> None:
        self._source = _folded(source)
        numbers = [readings for _, readings in _numbers(self._source)]
        self._known = {figure for number in numbers for reading in number for figure in reading}
        self.values = list(dict.fromkeys(v for number in numbers for v in _values(number)[:1]))

    def lacking(self, claim: str) -> list[Written]:
        """The claim's numbers that this text does not hold."""
        claim = _folded(claim)
        lacking = _not_in(self._known, _DATE.sub(" ", claim))
        if dates := " ".join(date[0] for date in _DATE.finditer(claim)):
            unknown = _not_in(self._known | _months(self._source), dates)
            lacking += [part._replace(values=[]) for part in unknown]  # no sum gives a date
        return lacking


def has_figures(source: str, claim: str) -> bool:
    """Whether every number in the claim is in the source. It holds across languages."""
    return not Figures(source).lacking(claim)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _not_in(known: set[Figure], text: str) -> list[Written]:
    lacking = []
    for found, readings in _numbers(text):
        if not any(reading <= known for reading in readings):
            (start, end), line = found.span(), found.string
            around = line[max(0, start - 20) : start], line[end : end + 20]
            lacking.append(Written(found[0], _values(readings), *around))
    return lacking


def _values(readings: list[set[Figure]]) -> list[Decimal]:
    """A whole number comes first: `1,500` is more often 1500 than 1.5."""
    alone = [figure for reading in readings if len(reading) == 1 for figure in reading]
    values = [figure for figure in alone if isinstance(figure, Decimal)]
    return sorted(values, key=lambda value: value != value.to_integral_value())


def _months(text: str) -> set[Figure]:
    numbered = enumerate(_MONTHS.split(), 1)
    return {Decimal(number) for number, names in numbered if re.search(rf"\b(?:{names})", text)}


def _numbers(text: str) -> list[tuple[re.Match[str], list[set[Figure]]]]:
    text = _DATE.sub(lambda date: re.sub(r"\D", "; ", date[0]), text)
    return [
        (found, _readings("-" if found["minus"] else "", found["digits"]))
        for found in _NUMBER.finditer(text)
    ]


def _readings(sign: str, digits: str) -> list[set[Figure]]:
    """Each thing that the digits may mean: one number, a row of them, or a label like `1.2.3`."""
    readings: list[set[Figure]] = [
        {Decimal(sign + re.sub(r"\D", "", found[1]) + "." + (found[2] or ""))}
        for notation in _NOTATIONS
        if (found := notation.fullmatch(digits))
    ]
    separator = " " if readings or " " in digits else ","
    if separator in digits and not (readings and " 0" in digits):
        first, *rest = digits.split(separator)
        row = [_readings(sign, first), *(_readings("", cell) for cell in rest)]
        readings.append({figure for cell in row for figure in cell[0]})
    return readings or [{digits}]
