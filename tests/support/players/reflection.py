from archetypes.reflection import Check

PLAYS = {Check: lambda scene: {"why": "It did that.", "ok": True}}
