"""Read dates in lower-case English or Russian text. 01/02/2024 has two readings, so it has none."""

from contextlib import suppress
from datetime import date

import regex

_ENGLISH = "jan feb mar apr may jun jul aug sep oct nov dec"
_RUSSIAN = "янв фев мар апр мая июн июл авг сен окт ноя дек"
_MONTHS = {name: n for names in (_ENGLISH, _RUSSIAN) for n, name in enumerate(names.split(), 1)}
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_MONTH, _NAME = r"(?P<month>\d\d?)", rf"(?P<month>{'|'.join(_MONTHS)})\p{{L}}{{0,6}}\.?"
_FORMS = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\.{_MONTH}\.{_YEAR}",
    rf"{_DAY}(?: of |[ -]){_NAME},?[ -]{_YEAR}",
    rf"{_NAME} {_DAY},? {_YEAR}",
    rf"(?P<either>\d\d?)[-/](?P<either>\d\d?)[-/]{_YEAR}",
)
DATE = regex.compile(rf"(?<!\w)(?:{'|'.join(_FORMS)})(?!\d)")
_ONLY_A_DATE = regex.compile(rf"\W*{DATE.pattern}(?: ?г| года| 00:00:00)?\W*")


def as_date(text: str) -> date | None:
    found = _ONLY_A_DATE.fullmatch(text) if len(text) < 50 else None
    return date_of(found) if found else None


def dates_in(text: str) -> set[date | None]:
    return set(map(date_of, DATE.finditer(text)))


def date_of(found: regex.Match[str]) -> date | None:
    if found["either"]:
        month, day = sorted(map(int, found.captures("either")))
        if month != day and day <= 12:
            return None
    else:
        month, day = _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"])
    with suppress(ValueError):
        return date(int(found["year"]), month, day)
    return None
