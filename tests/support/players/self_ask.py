from archetypes.coaching.self_ask import FollowUp, NextStep, Reading
from archetypes.self_ask import Move
from tests.support.players import FACT


def move(scene):
    if not scene.acted:
        return {"follow_ups": [{"question": "Which city?", "lookup": scene.action}]}
    found = [{"id": 1, "quote": "Velm", "answer": "Velm"}] if "Velm" in scene.results[-1] else []
    return {"facts": found, **scene.done}


PLAYS = {
    Move: move,
    FollowUp: lambda scene: {"question": "Which city?", "lookup": scene.action},
    NextStep: lambda scene: {"next": scene.done},
    Reading: lambda scene: {"quote": FACT, **scene.done},
}
