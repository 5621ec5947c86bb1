"""The actor's next move was a typed `attempt` or a `draft`, and a roll-back took the whole turn."""

from typing import Any

from langchain_core.messages import AIMessage, ToolCall

from archetypes._types.steps import new_call_id

Notes = dict[str, Any]
_ORDERS = ("start with a call", "Make the call that does what the goal orders")


def convert(notes: Notes, turn: Any) -> Notes:
    new = {"revisions": notes.get("revisions", 0)}
    outgoing = turn.state.get("archetypes_outgoing") or {}
    node = outgoing.get("next_node") if turn.node == "review" else turn.node
    feedback = notes.get("feedback", "")
    if node == "reflect" and not any(order in feedback for order in _ORDERS):
        new["feedback"] = feedback.strip()
    elif node == "verify":
        move = notes["attempt"]["call"]
        call = ToolCall(name=move["tool"], args=move["args"], id=new_call_id())
        new["reply"] = AIMessage("", tool_calls=[call]).model_dump(mode="json")
    elif node == "critique":
        new["reply"] = AIMessage(notes["draft"]).model_dump(mode="json")
    elif node in ("roll_back", "undo"):
        new["mismatches"] = _rest_of_roll_back(notes["writes"], bool(notes.get("undoing")))
    return new


def _rest_of_roll_back(writes: list[Notes], has_begun: bool) -> list[Notes]:
    """It went from the newest write back, as far as one that has no undo."""
    rest: list[Notes] = []
    for write in reversed(writes):
        fate = "undoing" if has_begun and not rest else "to undo" if write["undo"] else "stands"
        rest.insert(0, {"write": write, "why": "its turn was rolled back", "fate": fate})
        if fate == "stands":
            break
    return rest
