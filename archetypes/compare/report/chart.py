"""Score against cost with the Pareto front, as SVG that takes its colours from the page."""

import math
import warnings
from collections.abc import Mapping, Sequence
from decimal import Decimal
from io import StringIO
from itertools import product
from statistics import median_low
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from archetypes.compare.common.wording import MEASURES, shortened
from archetypes.compare.report.race_table import CROWD

# Matplotlib takes only real colours, so these stand in for the page's variables.
_INK, _SOFT, _LINE, _ACCENT, _PAGE = (f"#00000{n}" for n in range(1, 6))
_VARIABLES = {_INK: "ink", _SOFT: "soft", _LINE: "line", _ACCENT: "accent", _PAGE: "page"}
_FONT_SIZE = 11
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "report",
    "text.parse_math": False,
    "font.size": _FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": _LINE,
    "axes.labelcolor": _SOFT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _LINE,
    "grid.linewidth": 0.6,
    "xtick.color": _SOFT,
    "ytick.color": _SOFT,
    "xtick.minor.size": 0,
    "ytick.major.size": 0,
}
_LONGEST_LABEL = 24


def score_against_cost(
    recommendation: Mapping[str, Any], estimates: Mapping[str, Any] | None = None
) -> str:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = Figure(figsize=(5.6, 4.1), dpi=72)
        axes = figure.add_axes((0.11, 0.12, 0.87, 0.86))
        _plot(axes, recommendation, estimates or {})
        output = StringIO()
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # A tight box grows to hold a label at the edge, which would otherwise lose its last digits.
        figure.savefig(
            output, format="svg", transparent=True, metadata=no_metadata, bbox_inches="tight"
        )
    svg = output.getvalue()
    for (colour, variable), paint in product(_VARIABLES.items(), ("fill", "stroke")):
        svg = svg.replace(f"{paint}: {colour}", f"{paint}: var(--{variable})")
    return svg[svg.index("<svg") :]


def _plot(axes: Axes, recommendation: Mapping[str, Any], estimates: Mapping[str, Any]) -> None:
    standings, front = recommendation["standings"], recommendation["pareto_front"]
    measure = recommendation["cost_measure"]
    points = {name: (each["cost"], each["score"]) for name, each in standings.items()}
    points |= {name: (each[measure] or 0, each["score"]) for name, each in estimates.items()}
    axes.set(
        ylim=(-0.06, 1.08), ylabel=f"pass^{k}" if (k := recommendation.get("pass_k")) else "score"
    )
    _cost_axis(axes, [cost for cost, _ in points.values() if cost > 0] or [1], MEASURES[measure])
    costs, scores = zip(*(points[name] for name in front), strict=True)
    steps = [*costs, axes.get_xlim()[1]], [*scores, scores[-1]]
    axes.step(*steps, where="post", color=_ACCENT, linewidth=1, gid="pareto-front")
    labels = shortened(points, _LONGEST_LABEL) if len(points) <= CROWD else _few(recommendation)
    for name, (cost, score) in points.items():
        if name in estimates:
            low, high = estimates[name]["interval"]
            axes.vlines(cost, low, high, color=_INK, lw=1, linestyles="dotted")
            axes.plot(cost, score, "D", markersize=6, color=_INK, markerfacecolor=_PAGE, zorder=3)
            continue
        colour = _ACCENT if name in front else _SOFT
        if name in labels:
            axes.vlines(cost, *standings[name]["interval"], color=colour, alpha=0.25, linewidth=3)
        fill, size = colour if name in front else _PAGE, 7 if name in labels else 4
        axes.plot(cost, score, "o", markersize=size, color=colour, markerfacecolor=fill, zorder=3)
    _label(axes, points, labels, front)


def _few(recommendation: Mapping[str, Any]) -> dict[str, str]:
    """In a crowd, names would cover the points."""
    parts = {"best": "top score", "contestant": "the choice", "current": "yours"}
    named = {recommendation.get(part): label for part, label in parts.items()}
    return {name: named[name] for name in recommendation["standings"] if name in named}


def _cost_axis(axes: Axes, costs: Sequence[float], unit: str) -> None:
    cheapest, dearest = min(costs), max(costs)
    if dearest > 8 * median_low(costs):  # most would be crowded into the left edge
        # Linear up to the first tick, so that a contestant that costs nothing has a place.
        first_tick = 10.0 ** math.floor(math.log10(cheapest) + 0.3)
        decades = math.floor(math.log10(1.6 * dearest / first_tick)) + 1
        step = math.ceil(decades / 4)
        axes.set_xscale("symlog", linthresh=first_tick, linscale=0.7 * step)
        axes.set(xlim=(-0.15 * first_tick, 1.6 * dearest), xlabel=f"{unit} a run (log scale)")
        axes.set_xticks([0, *(first_tick * 10**n for n in range(0, decades, step))])
    else:
        axes.set(xlim=(-0.04 * dearest, 1.08 * dearest), xlabel=f"{unit} a run")
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{Decimal(f'{x:.6g}'):,f}"))
    axes.grid(False, axis="x")


def _label(
    axes: Axes,
    points: Mapping[str, tuple[float, float]],
    labels: Mapping[str, str],
    front: Sequence[str],
) -> None:
    """Each name goes to the nearest place beside its point that is still free."""
    dots = {name: axes.transData.transform(point) for name, point in points.items()}
    used = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in dots.values()]
    rises = (9, -9, 0, 22, -22, 35, -35, 48, -48, 61, -61)
    for name in sorted(labels, key=lambda name: name not in front):
        text = "".join(filter(str.isprintable, labels[name]))
        width, (x, y) = 0.58 * _FONT_SIZE * len(text), dots[name]
        places = {
            (shift, rise): Bbox.from_bounds(
                x + shift - width * (shift < 0), y + rise - 6, width, 12
            )
            for rise, shift in product(rises, (6, -6))
        }
        shift, rise = min(places, key=lambda place: _clashes(places[place], used, axes.bbox))
        used.append(places[shift, rise])
        leader = {"arrowstyle": "-", "color": _SOFT, "linewidth": 0.5, "relpos": (shift < 0, 0.5)}
        axes.annotate(
            text,
            points[name],
            (shift, rise),
            textcoords="offset points",
            ha="left" if shift > 0 else "right",
            va="center",
            color=_INK if name in front else _SOFT,
            arrowprops=leader if abs(rise) > 9 else None,
        )


def _clashes(place: Bbox, used: Sequence[Bbox], frame: Bbox) -> int:
    inside = all(frame.contains(*corner) for corner in place.get_points())
    return place.count_overlaps(used) + 10 * (not inside)
