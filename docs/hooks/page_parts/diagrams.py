"""An archetype's compiled graph, with what each node is and does."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple

from archetypes import registry
from archetypes.compare.common.results import Result
from archetypes.compare.report.graph_layout import END, START, Drawing, Size, draw
from archetypes.models import ScriptedModel

from .context import Context

Kind = Literal["model", "tool", "code", "terminal"]

LARGE = Size(width=176, height=38, gap=24, indent=44, lane=16)
MEDIUM = Size(width=150, height=26, gap=16, indent=36, lane=14)
OUTLINE = Size(width=30, height=8, gap=6, indent=12, lane=5)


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
    """Of the graph as it compiles today."""
    graph, module = _compiled(name), import_module(f"archetypes.{name}")
    return _picture(name, size, graph, lambda node: _role(module, node))


def recorded_picture(
    name: str, size: Size, graph: Mapping[str, Any], runs: Sequence[Result]
) -> Picture:
    """Of a graph that may be older than the code, so its runs alone say what each node does."""
    steps = [step for run in runs if run["agent"] == name for step in run["steps"]]
    did = {(step["node"], step["kind"]) for step in steps}

    def role(node: str) -> Role:
        kinds: list[Kind] = ["model", "tool"]
        return Role(next((kind for kind in kinds if (node, kind) in did), "code"), "")

    return _picture(name, size, graph, role)


def _picture(
    name: str, size: Size, graph: Mapping[str, Any], role: Callable[[str], Role]
) -> Picture:
    drawing, ends = draw(graph, size=size), {}
    for source, target, _ in graph["edges"]:
        if source == START:
            ends[target] = Role("terminal", "The user's message arrives.")
        elif target == END:
            ends[source] = Role("terminal", "The turn ends with an answer and a status.")
    return Picture(name, drawing, {n.name: ends.get(n.name) or role(n.name) for n in drawing.nodes})


@cache
def _compiled(name: str) -> dict[str, Any]:
    graph = registry.get(name).build(ScriptedModel(), []).get_graph()
    edges = [(edge.source, edge.target, edge.conditional) for edge in graph.edges]
    return {"nodes": list(graph.nodes), "edges": edges}


def _role(module: ModuleType, node: str) -> Role:
    # The kit supplies the nodes that run tools, so the archetype has no function for them.
    if not inspect.isfunction(function := getattr(module, node, None)):
        return Role("tool", "Runs the calls that were asked for.")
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
