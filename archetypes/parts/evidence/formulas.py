"""Works out a formula that a role has given. Code never looks for one that fits."""

from datetime import date
from decimal import Decimal
from typing import NamedTuple

import regex

from archetypes.parts.evidence.figures import Figure, Figures, split
from shared_tools.calculator import work_out


class Worked(NamedTuple):
    value: Decimal
    inputs: list[Figure]  # the known figures that it uses
    unknown: list[str]  # its other numbers
    is_in_percent: bool  # so that 12.5 is 12.5%, and not 1250%

    def gives(self, figure: Figure) -> bool:
        """Whether the figure is this value, rounded to the figure's last digit."""
        value = self.value * 100 if figure.unit and not self.is_in_percent else self.value
        is_a_number = isinstance(figure.value, Decimal)
        return is_a_number and abs(value - _operand(figure)) <= figure.precision / 2


def evaluate(formula: str, known: Figures) -> Worked:
    """Raises the calculator's `ToolException` if the formula is not arithmetic.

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
        value = _operand(part) / 100 if part.unit else _operand(part)
        divides = source.rstrip().endswith(("/", "÷"))
        multiplies = {source.rstrip()[-1:], str(parts[at + 1]).lstrip()[:1]} & {"*", "×"}
        if value == 1 or (value == count and divides) or (value == 100 and (divides or multiplies)):
            is_in_percent |= value == 100
        elif figure := _meant_by(part, known):
            inputs.append(figure)
            if part.value == figure.digits and not part.unit:  # 12 for "12 million", or for "12%"
                value, is_in_percent = _operand(figure), is_in_percent or bool(figure.unit)
        else:
            unknown.append(part.text)
        source += f" {value:f} "
    return Worked(work_out(source), inputs, unknown, is_in_percent)


def _meant_by(written: Figure, known: Figures) -> Figure | None:
    if not known.lacking([written]):
        return written
    bare = None if written.unit else written.value
    shortened = (f for f in known.all if bare is not None and bare == f.digits)
    shares = (f for f in known.all if f.unit and bare == _operand(f) / 100)
    return next(shortened, None) or next(shares, None)


def _operand(figure: Figure) -> Decimal:
    """A date is its count of days, so that one can be taken from another."""
    if isinstance(figure.value, date):
        return Decimal(figure.value.toordinal())
    return figure.value if isinstance(figure.value, Decimal) else Decimal("NaN")
