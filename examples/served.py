"""The graphs that `langgraph dev` serves. `ARCHETYPES_MODEL` names the model."""

import os

from archetypes import registry
from archetypes.models import resolve
from archetypes.reflex import Rule
from shared_tools.calculator import calculator
from shared_tools.documents import document_search

MODEL = resolve(os.environ.get("ARCHETYPES_MODEL", "local"), os.environ.get("ARCHETYPES_BASE_URL"))
CARDS = [
    {"id": name, "title": name, "text": f"{card.summary} Best for {', '.join(card.best_for)}."}
    for name in registry.names()
    if (card := registry.get(name))
]
TOOLS = [document_search(CARDS), calculator]
RULES = [
    Rule(r"(?P<expression>\d[\d. ]*(?:[-+*/] *\d[\d. ]*)+)", "calculator"),
    Rule(".", "search"),
]

# The server brings its own checkpointer and store.
reflex = registry.get("reflex").build(None, TOOLS, rules=RULES)
react = registry.get("react").build(MODEL, TOOLS)
planner_executor = registry.get("planner_executor").build(MODEL, TOOLS)
self_ask = registry.get("self_ask").build(MODEL, TOOLS)
reflection = registry.get("reflection").build(MODEL, TOOLS)
deep_research = registry.get("deep_research").build(MODEL, TOOLS)


def code_act():
    """The server calls this, so the others are served even without the extra `code`."""
    return registry.get("code_act").build(MODEL, TOOLS)
