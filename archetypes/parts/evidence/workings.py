"""Finds the arithmetic by which a figure follows from others, if one step of it does."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations, permutations

from archetypes.parts.evidence.figures import Written

# The more numbers there are to try, the likelier it is that some pair fits by chance.
MAX_INPUTS = 12
_ROUGHLY = re.compile(
    r"(?:~|≈|\b(?:about|around|approx\w*\.?|roughly|nearly|almost|over|some"
    r"|около|примерно|почти|более|свыше))(?: на| в)? ?\W?$"
)
_PERCENT = re.compile(r" ?(?:%|per ?cent|процент)")
_TIMES = re.compile(r" ?(?:×|x\b|-?fold|times|раз)")
_SCALES = (10**3, 10**6, 10**9)

Working = tuple[Decimal, str]


def working_for(
    figure: Written, inputs: Sequence[Decimal], series: Sequence[Sequence[Decimal]]
) -> str | None:
    """Such as `400 + 50`. Each of `series` may be summed or averaged, as a table's column is."""
    inputs = [each for each in dict.fromkeys(inputs) if each not in figure.values][:MAX_INPUTS]
    series = [row for row in series if len(row) > 1 and not set(row) & set(figure.values)]
    for value in map(abs, figure.values):
        for result, working in _exact(inputs, series):
            if abs(result) == value:
                return working
        for result, working in _rounded(figure, value, inputs, series):
            if abs(abs(result) - value) <= _leeway(figure, value):
                return working
    return None


def _exact(inputs: Sequence[Decimal], series: Sequence[Sequence[Decimal]]) -> Iterator[Working]:
    for row in series:
        yield sum(row, Decimal()), " + ".join(map(str, row))
    for a, b in combinations(inputs, 2):
        yield a - b, f"{max(a, b)} − {min(a, b)}"
        yield a + b, f"{a} + {b}"
    for a, b in permutations(filter(None, inputs), 2):
        yield a * b, f"{a} × {b}"
        yield a / b, f"{a} / {b}"
    for a in inputs:
        yield from ((a * scale, f"{a} × {scale}") for scale in _SCALES)


def _rounded(
    figure: Written, value: Decimal, inputs: Sequence[Decimal], series: Sequence[Sequence[Decimal]]
) -> Iterator[Working]:
    """A ratio fits almost any short number, so it is tried only where the words call for one."""
    pairs = list(permutations(filter(None, inputs), 2))
    for a in inputs:
        yield a, f"≈ {a}"
        yield from ((a / scale, f"{a} / {scale}") for scale in _SCALES)
    for row in series:
        yield sum(row, Decimal()) / len(row), f"({' + '.join(map(str, row))}) / {len(row)}"
    if _PERCENT.match(figure.after):
        yield from (((a - b) / b * 100, f"({a} − {b}) / {b}") for a, b in pairs)
        yield from ((a / b * 100, f"{a} / {b}") for a, b in pairs)
    elif _TIMES.match(figure.after) or value != value.to_integral_value():
        yield from ((a / b, f"{a} / {b}") for a, b in pairs)


def _leeway(figure: Written, value: Decimal) -> Decimal:
    """Half of its last digit, and at most a twentieth. The zeros of "about 400" do not count."""
    written = value.normalize() if _ROUGHLY.search(figure.before) else value
    return min(Decimal("0.5").scaleb(int(written.as_tuple().exponent)), value / 20)
