"""Format 2 called links `derived` or `paraphrased` that code had not checked exactly."""

from typing import Any

from archetypes._engine.turn.turn import Turn


def convert(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    chain = notes.get("chain", {})
    links = [
        link | {"support": "unchecked"} if link["support"] in ("derived", "paraphrased") else link
        for link in chain.get("links", [])
    ]
    if doubt := notes.get("doubt"):  # a coach's reason not to trust the answer
        question = "Do the facts give the answer?"
        links.append(
            {"id": len(links) + 1, "question": question, "support": "unsupported", "why": doubt}
        )
    return notes | {"chain": chain | {"links": links}}
