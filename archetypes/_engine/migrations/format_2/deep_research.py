"""Format 2's quotes had no ids and no places, and a report numbered its sources, not its quotes."""

import re
from itertools import count
from typing import Any

from archetypes._engine.turn.turn import Turn


def convert(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    numbers = count(1)

    def placed(finding: dict[str, Any]) -> dict[str, Any]:
        title = notes.get("titles", {}).get(finding["source"], "")
        return finding | {
            "id": f"quote{next(numbers)}",
            "title": title,
            "passage": finding["passage"].removeprefix(f"{title}: "),
            "file": re.sub(r"(\.\w+)#\d+$|#page=\d.*", r"\1", finding["source"]),
        }

    researchers = [
        researcher | {"findings": [*map(placed, researcher.get("findings", ()))]}
        for researcher in notes.get("researchers", ())
    ]
    return notes | {"researchers": researchers, "quoted": next(numbers) - 1}


def convert_finished(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    """With what each number stands for in the report that the user has."""
    notes = convert(notes, turn)
    findings = [finding for each in notes["researchers"] for finding in each["findings"]]

    def named(place: str) -> str:
        source = place.replace(", p. ", "#page=")
        quotes = [finding["id"] for finding in findings if finding["source"] == source]
        return quotes[0] if len(quotes) == 1 else source

    source_list = (turn.state.get("report") or "").rpartition("\n\n")[2].replace("\\", "")
    return notes | {
        "draft": None,
        "earlier": (notes.get("draft") or {}).get("report", ""),
        "numbered": [*map(named, re.findall(r"(?m)^\d+\. .*[\[<](.+)[\]>]$", source_list))],
    }
