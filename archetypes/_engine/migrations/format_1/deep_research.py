"""Format 1 kept each researcher's sources, and not the calls that they came from."""

import re
from typing import Any

from archetypes._engine.turn.turn import Turn


def convert(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    # The criticism was a sentence for the writer, and stayed after the draft had been revised.
    criticism = notes.get("criticism", "").partition('" was criticized: ')[2].strip()
    titled = {
        i: re.match(r"([^\n]{1,200}?): ", text) for i, text in notes.get("sources", {}).items()
    }
    if draft := notes.get("draft"):  # it was a list of claims
        claims = [*draft["claims"], *draft["conflicts"]]
        items = (f"- {c['text']} [{']['.join(c['sources']) or 'no-source'}]" for c in claims)
        notes = notes | {"draft": draft | {"report": "\n".join([draft["answer"], "", *items])}}
    return notes | {
        "request": notes.get("question", ""),
        "criticism": criticism if turn.node == "write" else "",
        "titles": {i: found[1] for i, found in titled.items() if found and found[1] != "Untitled"},
    }
