"""The questions that lead to an archetype, and the evidence for each outcome."""

from typing import Any

from archetypes import registry

from .choices import OUTCOMES, QUESTIONS
from .context import Context
from .verdicts import verdict


def chooser(context: Context) -> str:
    return context.render("chooser", questions=QUESTIONS, outcomes=_outcomes(context))


def _outcomes(context: Context) -> dict[str, dict[str, Any]]:
    found, published = {}, context.published
    for name, given in OUTCOMES.items():
        from_card = _defaults(name) if name in context.archetypes else {}
        outcome = {"family": None, "read": {}} | from_card | given
        outcome["verdict"] = verdict(published.suite, name, outcome["family"])
        found[name] = outcome
    return found


def _defaults(name: str) -> dict[str, Any]:
    return {"title": f"Try {name}", "why": registry.get(name).summary}
