from archetypes.coaching import deep_research as coached
from archetypes.deep_research import Critique, Notes, Plan
from archetypes.parts.evidence.report import Draft
from tests.support.players import FACT

TITLE = "Which city?"


def plan(scene):
    is_planned = TITLE in str(scene.messages[-1].get("content"))
    return {"subtopics": [] if is_planned else [{"title": TITLE, "queries": [scene.action]}]}


PLAYS = {
    Plan: plan,
    Notes: lambda scene: {"relevant": [{"quote": FACT}], "next": scene.done},
    Draft: lambda scene: {"report": f"# Zorn\n\n{FACT} [{scene.action['tool']}]", **scene.done},
    Critique: lambda scene: {"ok": True, "why": "Supported."},
    coached.Plan: plan,
    coached.Gaps: lambda scene: {"next": scene.done},
    coached.Draft: lambda s: {"claims": [{"text": FACT, "sources": [s.action["tool"]]}], **s.done},
}
