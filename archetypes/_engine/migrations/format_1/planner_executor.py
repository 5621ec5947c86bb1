"""A step had one result, kept as text. Now it has items, each with its call."""

from typing import Any

from archetypes._engine.turn.turn import Turn


def convert(notes: dict[str, Any], turn: Turn) -> dict[str, Any]:
    if not (steps := notes.get("steps")):
        return notes
    made = [step for step in turn.state["steps"] if step["call"]]
    failures, items = notes["failures"], {}
    for number, text in (notes["results"] | failures).items():
        tool = steps[number]["tool"]
        if found := next(
            (s for s in made if (s["call"]["name"], s["result"]) == (tool, text)), None
        ):
            made.remove(found)
            items[number] = [_item(found["call"]) | {"result": text, "problem": found["problem"]}]
        elif number not in failures:
            items[number] = [{"call": steps[number], "result": text}]
    asked = {c["id"]: c for m in turn.messages if m.type == "ai" for c in m.tool_calls}
    call_ids = (turn.state.get("archetypes_outgoing") or {}).get("call_ids", ())
    for number, call_id in zip(map(str, notes["running"]), call_ids, strict=False):
        known = _item(asked[call_id]) if call_id in asked else {"call": steps[number]}
        items[number] = [known | {"call_id": call_id}]
    is_failing = turn.node == "replan" and not notes["missing"]
    is_given_up = str(notes["latest_plan_starts"]) not in steps
    setback = ""
    if failures and (is_failing or is_given_up):
        setback = "step #E{} failed: {}".format(*list(failures.items())[-1])
    kept = {key: value for key, value in notes.items() if key != "results"}
    return kept | {"items": items, "setback": setback}


def _item(call: Any) -> dict[str, Any]:
    return {"call": {"tool": call["name"], "args": call["args"]}, "call_id": call["id"]}
