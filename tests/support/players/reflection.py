from archetypes.coaching.reflection import Changes, Condition, Kind, Shown
from archetypes.reflection import Check

PLAYS = {
    Check: lambda scene: {"why": "It did that.", "ok": True},
    Condition: lambda scene: {"condition": None, "bound": None},
    Changes: lambda scene: {"facts": "It was asked for.", "calls": [scene.action]},
    Kind: lambda scene: {"kind": "a quantity or an amount"},
    Shown: lambda scene: {"shown": None},
}
