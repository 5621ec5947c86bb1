from archetypes.deep_research import Critique, Draft, Gaps, Notes, Plan
from tests.support.players import FACT

PLAYS = {
    Plan: lambda scene: {"subtopics": [{"title": "Which city?", "queries": [scene.action]}]},
    Notes: lambda scene: {"relevant": [{"quote": FACT}], "next": scene.done},
    Gaps: lambda scene: {"next": scene.done},
    Draft: lambda s: {"claims": [{"text": FACT, "sources": [s.action["tool"]]}], **s.done},
    Critique: lambda scene: {"why": "Supported.", "correct": True},
}
