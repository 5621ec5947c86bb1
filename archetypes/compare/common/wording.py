"""Numbers and lists as the terminal, the report and the recommendation write them."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from os.path import commonprefix

UNKNOWN = "–"
MEASURES = {
    "cost": "US dollars",
    "tokens": "tokens",
    "model_calls": "model calls",
    "seconds": "seconds",
}


def show(number: float | None, places: int = 2) -> str:
    """A score that is not perfect gets the places that show it."""
    if number is None:
        return UNKNOWN
    while places > 1 and number < 1 - 1e-9 and round(number, places) == 1:
        places += 1
    return f"{number:,.{places}f}"


def span(interval: Sequence[float] | None) -> str:
    """Its top is no score, and may be rounded up."""
    return f"{show(interval[0])}–{interval[1]:.2f}" if interval else UNKNOWN


def dollars(number: float | None) -> str:
    """In cents, or to two digits where cents would show less."""
    if number is None:
        return UNKNOWN
    if number <= 0:
        return "$0"
    return f"${number:,.{max(2, 1 - math.floor(math.log10(number)))}f}"


def duration(seconds: float | None) -> str:
    """Without the unit, and shorter as it grows."""
    return show(seconds, 2 if (seconds or 0) < 1 else 1 if (seconds or 0) < 100 else 0)


def amount(number: float, measure: str) -> str:
    if measure == "cost":
        return dollars(number)
    return duration(number) if measure == "seconds" else show(number, int(measure != "tokens"))


def spent(number: float, measure: str) -> str:
    return amount(number, measure) + ("" if measure == "cost" else f" {MEASURES[measure]}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(names: Collection[str], width: int) -> dict[str, str]:
    """Each name in about `width` characters, with the part that tells it from the most alike."""
    short = {}
    for name in names:
        starts = (commonprefix([name, other]) for other in names if other != name)  # noqa: RUF071
        shared = max(map(len, starts), default=0)
        if len(name) <= width:
            short[name] = name
        elif shared < width - 4:
            short[name] = f"{name[: width - 1]}…"
        else:
            head, tail = width // 3, width - width // 3 - 1
            start = min(shared - tail // 3, len(name) - tail)
            short[name] = f"{name[:head]}…{name[start : start + tail]}" + "…" * (
                start + tail < len(name)
            )
    times = Counter(short.values())
    return {name: name if times[text] > 1 else text for name, text in short.items()}


def listed(names: Sequence[str], one: str = "", many: str = "") -> str:
    """`a, b and c`, and then the verb that fits."""
    if len(names) == 1:
        return f"{names[0]} {one}".rstrip()
    return f"{', '.join(names[:-1])} and {names[-1]} {many}".rstrip()
