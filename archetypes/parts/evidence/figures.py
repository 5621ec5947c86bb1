"""Whether a text holds a figure: the same value, with its sign, its scale and its percent sign."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

import regex

from archetypes.parts.evidence import numbers
from archetypes.parts.evidence.dates import DATE, date_of

_PERCENT = r"%|(?:per ?cent|pct|prozent|por ciento|процент(?:а|ов|ы|ам|ами|ах)?)\b"
_POINTS = r"percentage points?|pp\b|п\. ?п\b|процентн\w+ пункт\w*"
_UNIT = (
    rf"(?:(?P<scale>{numbers.SCALE})(?!{numbers.LETTER})"
    rf"|(?P<percent>{_PERCENT})|(?P<points>{_POINTS}))"
)
_FIGURE = regex.compile(
    rf"(?P<date>{DATE.pattern})"
    rf"|(?P<minus>\b(?:minus|negative|минус) )?"
    rf"(?:(?P<digits>{numbers.NUMBER.pattern})|\b{numbers.IN_WORDS})"
    rf"(?:[\s-]{{,3}}{_UNIT})?"
    # In "from 12 to 15 million", the first figure may share the unit of the second.
    rf"(?=(?:-| (?:-|to|and|or|до|и|или) )\p{{Sc}}?\d[\d.,]{{,30}} ?(?P<shared>{_UNIT}))?",
    regex.V1,
)
_LONE_UNIT = regex.compile(rf"(?<!{numbers.LETTER}){_UNIT}", regex.V1)
# As in "Cost (millions)", "| Growth, % |" or `"growth_pct":`, but not "millions of homes".
_HEADING_UNIT = regex.compile(
    rf'{_LONE_UNIT.pattern}\.?(?: \w{{3}}\.?| \p{{Sc}})? ?[)|":]', regex.V1
)
_CELL = regex.compile(r"\| \W{,3}\d")
_LOSS = regex.compile(
    r"\| \p{Sc}? ?\((\p{Sc}?\d[\d., ]*%?)\) ?(?=\||$)", regex.M
)  # as accounts have it
# Spelled out before a text is folded, since 12M is a count and 12m may be metres.
_SHORT_FORMS = {
    r"(?<=\b(?<![.,])\d\d?) hundred\b": "00",
    r"(?<=\d)[kK]\b": " thousand",
    r"(?<=\d)MM?\b|(?<=(?:\p{Sc}|\b[A-Z]{3}) ?\d[\d.,]{,30}) ?(?:mm?|M)\b": " million",
    r"(?<=\d) ?[mM](?= ?(?:\p{Sc}|(?:euros|dollars|pounds|USD|EUR|GBP)\b))": " million",
    r"(?<=\d)B\b|(?<=\p{Sc}\d[\d.,]{,30}) ?[bB]\b": " billion",
    r"(?<=\d)T\b": " trillion",
    r"(?<=\p{Sc} ?|\b[A-Z]{3} )[mM]\b": " million",
    r"(?<=\p{Sc} ?)k\b|(?<=\p{Sc}|(?<!\d)['’])000s?\b": " thousand",
    r"(?i)(?<!half |of )\ba(?= (?:hundred|thousand|[mb]illion|trillion)\b)": "one",
}
_IS_CSV = regex.compile(r"(?<!\d),\d|\d,\p{L}")
_LIST_NUMBER = regex.compile(r"(?m)(?:^\W{,3}|[:;,] (?:and |и )?\(|: )\d\d?[.)][*_]* (?=\W*\p{L})")
_SMALL = 10


class Figure(NamedTuple):
    text: str
    value: Decimal | date | str  # the last for a label such as 1.2.3
    unit: str = ""  # "%" or "points"
    digits: Decimal | None = None  # without the scale
    precision: Decimal = Decimal(1)  # what its last digit is worth
    in_range: "Figure | None" = None  # the same, with the unit of the range that it opens

    @property
    def meanings(self) -> set[tuple[Decimal | date | str, str]]:
        return {(self.value, self.unit)} | (self.in_range.meanings if self.in_range else set())


class Figures:
    """The figures that a source holds."""

    def __init__(self, source: str) -> None:
        pieces = list(split("\n-".join([source, *_LOSS.findall(source)])))
        self.all = [piece for piece in pieces if isinstance(piece, Figure)]
        self._has_dates = any(isinstance(figure.value, date) for figure in self.all)
        words = "0".join(piece for piece in pieces if isinstance(piece, str))
        units = {found[0] for found in _HEADING_UNIT.finditer(words)}
        if _CELL.search(source):  # beside a table, a scale with no number is that of its cells
            units |= {found[0] for found in _LONE_UNIT.finditer(words) if found["scale"]}
        headed = [_with_unit(f, unit) for f in self.all if f.text[-1].isdigit() for unit in units]
        parts = [part for figure in self.all for part in _parts_of_date(figure)]
        self._meanings = {m for figure in [*self.all, *headed, *parts] for m in figure.meanings}

    def lacking(self, figures: Iterable[Figure], may_round: bool = False) -> list[Figure]:
        return [f for f in figures if not (self._holds(f) or (may_round and self._rounds_to(f)))]

    def _rounds_to(self, figure: Figure) -> bool:
        """As 4,213,000 does to 4.2 million. It takes a scale, and two digits or more."""
        value, step = figure.value, figure.precision
        if not isinstance(value, Decimal) or value == figure.digits or abs(value) < 10 * step:
            return False
        known = (v for v, unit in self._meanings if isinstance(v, Decimal) and not unit)
        return any(abs(each - value) <= step / 2 for each in known)

    def _holds(self, figure: Figure) -> bool:
        # The source may write its dates in a language that is not read here.
        if not self._has_dates and (parts := _parts_of_date(figure)):
            return not self.lacking(parts)
        return not self._meanings.isdisjoint(figure.meanings)


def stated_in(claim: str, heading: str = "") -> list[Figure]:
    """The figures that need a source. A list's numbers, and "one of the two", do not.

    Args:
        heading: That of a table's column or row, which may give the unit of its bare numbers.
    """
    unit = _LONE_UNIT.search("0".join(part for part in split(heading) if isinstance(part, str)))
    figures = (part for part in split(_LIST_NUMBER.sub(" ", claim)) if isinstance(part, Figure))
    return [
        _with_unit(figure, unit[0]) if unit and figure.text[-1].isdigit() else figure
        for figure in figures
        if not (figure.text.isalpha() and abs(figure.digits or Decimal()) <= _SMALL)
    ]


def with_plain_figures(text: str) -> str:
    """So that "4,100 people" and "4100 people" are the same words."""

    def plain(figure: Figure) -> str:
        value = figure.value
        return f" {value.normalize() if isinstance(value, Decimal) else value} {figure.unit} "

    return "".join(part if isinstance(part, str) else plain(part) for part in split(text))


def split(text: str) -> Iterator[str | Figure]:
    """The text, folded, as its figures and the words between them."""
    text, end = _folded(text), 0
    for found in _FIGURE.finditer(text):
        yield text[end : found.start()]
        yield from _figures(found)
        end = found.end()
    yield text[end:]


def _folded(text: str) -> str:
    for short, spelled_out in _SHORT_FORMS.items():
        text = regex.sub(short, spelled_out, text)
    lines = numbers.fold(regex.sub(r"\\[nrt]", "\n", text)).split("\n")
    return "\n".join(map(_with_cells_apart, lines))


def _with_cells_apart(line: str) -> str:
    """In a row of CSV, a comma outside quotation marks is no part of a number."""
    return regex.sub(r'"[^"]*"(*SKIP)(*FAIL)|,(?! )', "; ", line) if _IS_CSV.search(line) else line


def _figures(found: regex.Match[str]) -> list[Figure]:
    text, written, words = found[0], found["digits"], found.captures("word")
    if found["date"]:
        return [Figure(text, date_of(found) or text)]
    value = numbers.number_value(written) if written else Decimal(numbers.value_of_words(words))
    if value is None:
        cells = numbers.plain_numbers(written)
        return [Figure(cell, cell if cell.count(".") > 1 else Decimal(cell)) for cell in cells]
    value = -value if found["minus"] else value
    significant = regex.sub(r"\D", "", written or f"{value}").lstrip("0")
    precision = Decimal(1).scaleb(value.adjusted() + 1 - len(significant or "0"))
    figure = Figure(text, value, "", value, precision)
    if unit := text[found.end("digits" if written else "word") - found.start() :]:
        return [_with_unit(figure, unit)]
    return [figure._replace(in_range=_with_unit(figure, found["shared"] or ""))]


def _with_unit(figure: Figure, written: str) -> Figure:
    unit = _LONE_UNIT.search(written)
    if not unit or not isinstance(figure.value, Decimal):
        return figure
    if not unit["scale"]:
        return figure._replace(unit="%" if unit["percent"] else "points")
    times = 10 ** numbers.scale_of(unit["scale"])
    return figure._replace(value=figure.value * times, precision=figure.precision * times)


def _parts_of_date(figure: Figure) -> list[Figure]:
    runs = regex.findall(r"\d+", figure.text) if isinstance(figure.value, date) else []
    return [Figure(run, Decimal(run)) for run in runs]
