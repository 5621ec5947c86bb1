from archetypes.coaching import deep_research as coached
from archetypes.deep_research import Critique, Notes, Plan
from archetypes.parts.evidence.report import Draft
from tests.support.players import FACT

TITLE = "Which city?"


def plan(scene):
    is_planned = "more subtopics" in str(scene.messages[-1].get("content"))
    return {"subtopics": [] if is_planned else [{"title": TITLE, "queries": [scene.action]}]}


def notes(scene):
    return {"relevant": [{"quote": FACT}], "next": scene.done}


PLAYS = {
    Plan: plan,
    Notes: notes,
    Draft: lambda scene: {"report": f"# Zorn\n\n{FACT} [{scene.action['tool']}]", **scene.done},
    Critique: lambda scene: {"ok": True, "why": "Supported."},
    coached.Plan: plan,
    coached.Notes: notes,
    coached.Gaps: lambda scene: {"next": scene.done},
    coached.Draft: lambda s: {"claims": [{"text": FACT, "sources": [s.action["tool"]]}], **s.done},
}
