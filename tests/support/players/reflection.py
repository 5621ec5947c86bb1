from archetypes.coaching.objections import Amount, AmountAndChange, Changes, Orders, Shown
from archetypes.reflection import Check

PLAYS = {
    Check: lambda scene: {"why": "It did that.", "ok": True},
    Amount: lambda scene: {"now": None},
    AmountAndChange: lambda scene: {"now": None},
    Changes: lambda scene: {"facts": "It was asked for.", "calls": [scene.action]},
    Orders: lambda scene: {"orders": []},
    Shown: lambda scene: {"shown": None},
}
