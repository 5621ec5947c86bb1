"""The current time, in any time zone."""

from datetime import datetime
from difflib import get_close_matches
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from langchain_core.tools import ToolException, tool
from pydantic import Field


@tool
def get_current_time(time_zone: Annotated[str, Field(max_length=100)] = "UTC") -> str:
    """Get the date and time now in a time zone, such as Europe/Paris."""
    zone = _zone(time_zone)
    now = datetime.now(ZoneInfo(zone))
    return f"{now:%A} {now.isoformat(timespec='seconds')} in {zone}"


get_current_time.metadata = {"effect": "read"}


@cache
def _zones() -> dict[str, str]:
    """Etc/GMT+3 and its like are left out: their sign is the opposite of what people mean."""
    names = available_timezones() - {"localtime", "Factory"}
    return {name.lower(): name for name in names if not name.startswith(("Etc/GMT+", "Etc/GMT-"))}


def _zone(given: str) -> str:
    zones, wanted = _zones(), "_".join(given.lower().split())
    if wanted in zones:
        return zones[wanted]
    cities = sorted(name for key, name in zones.items() if key.endswith(f"/{wanted}"))
    if len(cities) == 1:
        return cities[0]
    close = cities or [zones[key] for key in get_close_matches(wanted, zones)] or ["Europe/Paris"]
    raise ToolException(f"Give an IANA time zone, such as {' or '.join(close)}, not {given!r}.")
