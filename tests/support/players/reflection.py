from archetypes.reflection import Check, Clearance, Reflection, Review, SecondThought


def attempt(scene):
    return {"call": scene.action, "expect": "a city"}


PLAYS = {
    Reflection: lambda s: {"progress": "Going.", "next": s.done if s.acted else attempt(s)},
    SecondThought: lambda scene: {"next": attempt(scene)},
    Clearance: lambda scene: {"why": "Asked for.", "safe": True},
    Check: lambda scene: {"found": "A city.", "verdict": "as expected"},
    Review: lambda scene: {"why": "Supported.", "correct": True},
}
