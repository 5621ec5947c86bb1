from archetypes.self_ask import FollowUp, NextStep, Reading
from tests.support.players import FACT

PLAYS = {
    FollowUp: lambda scene: {"question": "Which city?", "lookup": scene.action},
    NextStep: lambda scene: {"next": scene.done},
    Reading: lambda scene: {"quote": FACT, **scene.done},
}
