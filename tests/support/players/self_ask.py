from archetypes.coaching.self_ask import FollowUp, NextStep
from archetypes.self_ask import Move


def move(scene):
    if not scene.acted:
        return {"follow_ups": [{"question": "Which city?", "lookup": scene.action}]}
    found = [{"id": 1, "quote": "Velm", "answer": "Velm"}] if "Velm" in scene.results[-1] else []
    return {"facts": found, **scene.done}


def found(scene):
    return {"quote": "Velm", "found": "Velm"} if scene.acted and "Velm" in scene.results[-1] else {}


PLAYS = {
    Move: move,
    FollowUp: lambda scene: {"question": "Which city?", "lookup": scene.action},
    NextStep: lambda scene: {**found(scene), "next": scene.done},
}
