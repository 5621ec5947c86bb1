"""An archetype's compiled graph, with what each node is and does."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple

from archetypes import registry
from archetypes.compare.report.graph_layout import END, START, Drawing, Size, draw
from archetypes.models import ScriptedModel

from .context import Context

Kind = Literal["model", "tool", "code", "terminal"]

LARGE = Size(width=176, height=38, gap=24, indent=44, lane=16)
MEDIUM = Size(width=150, height=26, gap=16, indent=36, lane=14)
OUTLINE = Size(width=30, height=8, gap=6, indent=12, lane=5)
# The kit supplies the nodes that run tools, so they have no docstring to give a caption.
TOOL_NODES = {
    "archetypes.reflection": {
        "act": "Runs the calls. A held-back write does not run, and the actor is told why.",
        "recover": "The same, once a write has gone wrong: no result may end the turn.",
        "read_back": "Runs the reads that show what a write did.",
        "undo": "Runs a write's undo, and reads that back.",
    }
}


class Role(NamedTuple):
    kind: Kind
    caption: str


class Picture(NamedTuple):
    name: str
    drawing: Drawing
    roles: dict[str, Role]


def diagram(context: Context) -> str:
    return context.render("diagram", picture=picture(context.name, LARGE), size=LARGE)


def picture(name: str, size: Size) -> Picture:
    graph, module = _compiled(name), import_module(f"archetypes.{name}")
    drawing, ends = draw(graph, size=size), {}
    for source, target, _ in graph["edges"]:
        if source == START:
            ends[target] = Role("terminal", "The user's message arrives.")
        elif target == END:
            ends[source] = Role("terminal", "The turn ends with an answer and a status.")
    roles = {node.name: ends.get(node.name) or _role(module, node.name) for node in drawing.nodes}
    return Picture(name, drawing, roles)


@cache
def _compiled(name: str) -> dict[str, Any]:
    graph = registry.get(name).build(ScriptedModel(), []).get_graph()
    edges = [(edge.source, edge.target, edge.conditional) for edge in graph.edges]
    return {"nodes": list(graph.nodes), "edges": edges}


def _role(module: ModuleType, node: str) -> Role:
    if not inspect.isfunction(function := getattr(module, node, None)):
        return Role(
            "tool",
            TOOL_NODES.get(module.__name__, {}).get(node, "Runs the calls that were asked for."),
        )
    first_sentence = re.split(r"(?<=\.) ", " ".join((inspect.getdoc(function) or "").split()))[0]
    kind: Kind = "model" if _asks_a_role(module, node, set()) else "code"
    return Role(kind, first_sentence.replace("`", ""))


def _asks_a_role(module: ModuleType, name: str, seen: set[str]) -> bool:
    """Whether the function, or one of the module's that it names, uses `run.ask`."""
    function = getattr(module, name, None)
    if name in seen or not inspect.iscoroutinefunction(function):
        return False
    seen.add(name)
    return any(
        (isinstance(part, ast.Attribute) and ast.unparse(part) == "run.ask")
        or (isinstance(part, ast.Name) and _asks_a_role(module, part.id, seen))
        for part in ast.walk(ast.parse(inspect.getsource(function)))
    )
