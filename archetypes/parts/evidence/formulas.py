"""Works out a formula that a role has given. Code never looks for one that fits."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

import regex
from langchain_core.tools import ToolException

from archetypes.parts.evidence.figures import Figure, Figures, split
from shared_tools.calculator import work_out


class Worked(NamedTuple):
    value: Decimal | date
    inputs: list[Figure]  # the known figures that it uses
    unknown: list[str]  # its other numbers
    is_in_percent: bool  # so that 12.5 is 12.5%, and not 1250%

    @property
    def text(self) -> str:
        return f"{self.value:f}" if isinstance(self.value, Decimal) else self.value.isoformat()

    def gives(self, figure: Figure) -> bool:
        """Whether the figure is this date, or this number rounded to the figure's last digit."""
        if not (isinstance(self.value, Decimal) and isinstance(figure.value, Decimal)):
            return self.value == figure.value
        value = self.value * 100 if figure.unit and not self.is_in_percent else self.value
        return abs(value - figure.value) <= figure.precision / 2


def evaluate(formula: str, known: Figures) -> Worked:
    """Raises the calculator's `ToolException` if the formula has no value.

    Besides the known figures it may use 1, scale by 100, and divide by their count.
    """
    # A dash after an operand subtracts, however it is spaced.
    parts = list(split(regex.sub(r"(?<=[\w)%] )[-−–](?=\S)", "- ", formula)))
    count = sum(isinstance(part, Figure) for part in parts) - 1
    source, inputs, unknown, is_in_percent = "", [], [], False
    for at, part in enumerate(parts):
        if isinstance(part, str):
            source += regex.sub(r"\p{Sc}", "", part)
            continue
        if not isinstance(part.value, Decimal):
            if not isinstance(part.value, date):
                raise ToolException(f"{part.text} is no number, and not one certain date.")
            if _meant_by(part, known):
                inputs.append(part)
            else:
                unknown.append(part.text)
            source += f" {part.value} "
            continue
        value = part.value / 100 if part.unit else part.value
        divides = source.rstrip().endswith(("/", "÷"))
        multiplies = {source.rstrip()[-1:], str(parts[at + 1]).lstrip()[:1]} & {"*", "×"}
        if value == 1 or (value == count and divides) or (value == 100 and (divides or multiplies)):
            is_in_percent |= value == 100
        elif figure := _meant_by(part, known):
            inputs.append(figure)
            if part.value == figure.digits and not part.unit:  # 12 for "12 million", or for "12%"
                value, is_in_percent = _number(figure), is_in_percent or bool(figure.unit)
        else:
            unknown.append(part.text)
        source += f" {value:f} "
    return Worked(work_out(source), inputs, unknown, is_in_percent)


def unknown_among(inputs: list[Figure], known: Figures) -> list[Figure]:
    return [figure for figure in inputs if not _meant_by(figure, known)]


def _meant_by(written: Figure, known: Figures) -> Figure | None:
    """A date gives its year, but not its day or month: those would pass for any small number."""
    dates = [figure.value for figure in known.all if isinstance(figure.value, date)]
    if isinstance(written.value, date):
        return written if written.value in dates else None
    is_of_a_date = any(written.value in (each.day, each.month) for each in dates)
    stands_alone = any(written.meanings & figure.meanings for figure in known.all)
    if stands_alone or not (is_of_a_date or known.lacking([written])):
        return written
    bare = None if written.unit else written.value
    shortened = (f for f in known.all if bare is not None and bare == f.digits)
    shares = (f for f in known.all if f.unit and bare == _number(f) / 100)
    return next(shortened, None) or next(shares, None)


def _number(figure: Figure) -> Decimal:
    return figure.value if isinstance(figure.value, Decimal) else Decimal("NaN")
