"""Self-ask kept a list of hops, each with one lookup."""

from typing import Any

from archetypes._engine.turn.turn import Turn


def convert(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    hops = notes.get("hops", [])
    calls = [step["call"] for step in turn.state["steps"] if step["call"]]
    links = [
        {
            "id": number,
            "question": hop["follow_up"]["question"],
            "answer": hop.get("answer"),
            "support": "unchecked" if hop.get("answer") else "not found",
            "passage": hop.get("passage"),
            "source": hop["follow_up"]["lookup"]["tool"],
            "call": calls[number - 1] if number <= len(calls) else None,
        }
        for number, hop in enumerate(hops, 1)
    ]
    waiting = {}
    call_ids = (turn.state.get("archetypes_outgoing") or {}).get("call_ids")
    if links and call_ids and turn.node in ("review", "look_up", "ground"):
        links[-1]["support"], waiting = "open", {call_ids[0]: len(links)}
    return {"chain": {"links": links, "waiting": waiting}, "asked": len(links)}
