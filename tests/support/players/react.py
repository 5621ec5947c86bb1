from archetypes._engine.model.protocols import Move
from archetypes.kit import Answer, Verdict

# The first two are every archetype's.
PLAYS = {
    Answer: lambda scene: scene.done,
    Verdict: lambda scene: {"why": "It is as asked.", "ok": True},
    Move: lambda scene: {
        "thought": "Hm.",
        "next": scene.done if scene.acted else {"calls": [scene.action]},
    },
}
