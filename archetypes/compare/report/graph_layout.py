"""A graph laid out like source code: a node a row, with the bodies of loops indented.

The way to the end runs straight down. Edges that go back share a lane on the right for each target,
and those that skip ahead share one on the left for each source.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

START, END = "__start__", "__end__"
_Pair = tuple[str, str]
_Point = tuple[float, float]


class Size(NamedTuple):
    """In pixels: a node's box, the gap between rows, a loop's indent, and the gap between lanes."""

    width: int = 148
    height: int = 20
    gap: int = 12
    indent: int = 28
    lane: int = 12


class Node(NamedTuple):
    name: str
    x: int
    y: int
    width: int
    height: int
    visits: int


class Edge(NamedTuple):
    source: str
    target: str
    curve: str
    conditional: bool
    taken: bool


class Drawing(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    left: float
    width: float
    height: int


def draw(
    graph: Mapping[str, Any],
    path: Sequence[str] = (),
    whole: bool = False,
    size: Size | None = None,
) -> Drawing:
    """`whole` says that `path` has every node that ran. Otherwise no edge is marked."""
    size = size or Size()
    edges = {(source, target): conditional for source, target, conditional in graph["edges"]}
    names = _in_order(graph["nodes"], list(edges))
    in_loops, visits = _in_loops(names, edges), Counter(path)
    nodes = {}
    for row, name in enumerate(names):
        x, y = size.indent * (name in in_loops), row * (size.height + size.gap) + 1
        nodes[name] = Node(name, x, y, size.width, size.height, visits[name])
    routes = dict(_routes(nodes, [(a, b) for a, b in edges if a in nodes and b in nodes], size))
    taken = _taken(path, set(edges)) if whole else set()
    across = [x for route in routes.values() for x, _ in route]
    across += [x for node in nodes.values() for x in (node.x, node.x + node.width)]
    return Drawing(
        list(nodes.values()),
        [
            Edge(*pair, _rounded(routes[pair], size.lane / 2), edges[pair], pair in taken)
            for pair in sorted(routes, key=taken.__contains__)
        ],
        min(across, default=0) - 2,
        max(across, default=0) - min(across, default=0) + 4,
        max((node.y + node.height + 1 for node in nodes.values()), default=0),
    )


def _in_order(nodes: Sequence[str], edges: Sequence[tuple[str, str]]) -> list[str]:
    """The order in which they were added, but with the entry first and the exits last."""
    entries = {target for source, target in edges if source == START}
    going_on = {source for source, target in edges if target != END}
    exits = {source for source, target in edges if target == END} - going_on
    shown = [name for name in nodes if name not in (START, END)]
    return sorted(shown, key=lambda name: (name not in entries, name in exits))


def _in_loops(names: Sequence[str], edges: Collection[_Pair]) -> set[str]:
    """The nodes from which the end is reached only by going back."""
    leading_out = {END}
    for name in reversed(names):
        if any((name, later) in edges for later in leading_out):
            leading_out.add(name)
    return set(names) - leading_out


def _taken(path: Sequence[str], edges: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """A node follows the open branches that lead to it, or else forks from an earlier node."""
    taken: set[tuple[str, str]] = set()
    open_ends: set[str] = set()
    latest_first: list[str] = []
    for node in path:
        leading_here = [each for each in latest_first if (each, node) in edges]
        sources = open_ends.intersection(leading_here) or set(leading_here[:1])
        taken |= {(source, node) for source in sources}
        open_ends = open_ends - sources | {node}
        latest_first = [node, *(each for each in latest_first if each != node)]
    return taken


def _routes(
    nodes: Mapping[str, Node], edges: Sequence[_Pair], size: Size
) -> Iterator[tuple[_Pair, list[_Point]]]:
    """The corners of each edge."""
    back = [(a, b) for a, b in edges if nodes[b].y <= nodes[a].y]
    skips, drops = [], {}
    for pair in (pair for pair in edges if pair not in back):
        source, target = (nodes[name] for name in pair)
        between = [node for node in nodes.values() if source.y < node.y < target.y]
        x, bottom = source.x + size.indent / 2, source.y + size.height
        if not between:
            x = max(source.x, target.x) + size.indent / 2
            yield pair, [(x, bottom), (x, target.y)]
        elif any(node.x <= source.x for node in between):
            skips.append(pair)
        elif target.x > source.x:
            middle = target.y + size.height / 2
            drops[pair] = [(x, bottom), (x, middle), (target.x, middle)]
        else:
            drops[pair] = [(x, bottom), (x, target.y)]
    # A skip inside a loop has its lane in the indent, where a straight drop would cover it.
    if any(nodes[a].x and nodes[b].x for a, b in skips):
        skips += drops
    else:
        yield from drops.items()
    yield from _beside(nodes, skips, size, on_right=False)
    yield from _beside(nodes, back, size, on_right=True)


def _beside(
    nodes: Mapping[str, Node], edges: Sequence[_Pair], size: Size, on_right: bool
) -> Iterator[tuple[_Pair, list[_Point]]]:
    """Edges with the same upper end share a lane, and shorter lanes lie further in."""
    side = 1 if on_right else -1
    both_ways = {a for a, _ in edges} & {b for _, b in edges}

    def port(name: str, leaving: bool) -> _Point:
        node = nodes[name]
        apart = (name in both_ways) * size.height / 5 * (-side if leaving else side)
        return node.x + node.width * on_right, node.y + node.height / 2 + apart

    ends = {(a, b): (port(a, True), port(b, False)) for a, b in edges}
    heights: dict[str, list[float]] = {}
    for pair, points in ends.items():
        heights.setdefault(pair[on_right], []).extend(y for _, y in points)
    spans = {name: (min(ys), max(ys)) for name, ys in heights.items()}
    lanes: dict[str, float] = {}
    for name in sorted(spans, key=lambda name: spans[name][1] - spans[name][0]):
        top, bottom = spans[name]
        passed = [n for n in nodes.values() if top - n.height <= n.y <= bottom]
        inside = [node.x + node.width * on_right + side * size.lane / 2 for node in passed]
        inside += [x for n, x in lanes.items() if spans[n][0] < bottom and top < spans[n][1]]
        lanes[name] = (max if on_right else min)(inside) + side * size.lane
    for pair, (start, end) in ends.items():
        lane = lanes[pair[on_right]]
        yield pair, [start, (lane, start[1]), (lane, end[1]), end]


def _rounded(points: Sequence[_Point], radius: float) -> str:
    def towards(corner: _Point, other: _Point) -> str:
        x, y = (
            a + max(-radius, min(radius, (b - a) / 2)) for a, b in zip(corner, other, strict=True)
        )
        return f"{x:g} {y:g}"

    curve = "M{:g} {:g}".format(*points[0])
    for (before, corner), (_, after) in pairwise(pairwise(points)):
        curve += f"L{towards(corner, before)}Q{corner[0]:g} {corner[1]:g} {towards(corner, after)}"
    return curve + "L{:g} {:g}".format(*points[-1])
