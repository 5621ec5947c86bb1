"""`report.html`, one file that needs no network, and `results.csv`."""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import IO, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from archetypes.compare.common import wording
from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.results import Result, token_count
from archetypes.compare.report import graph_layout, score_table, turns
from archetypes.compare.report.csv_export import write_csv
from archetypes.compare.report.nesting import nested
from archetypes.compare.report.race_table import CROWD
from archetypes.compare.report.task_groups import Entry, by_task
from archetypes.compare.shipping.source import Module

# Traces past the first page, or past this many characters, are packed until their task is opened.
_PLAIN_CHARS = 2_000_000
_TASKS_A_PAGE = 100
_LONGEST_NODE = 16


def write(
    folder: Path,
    summary: Mapping[str, Any],
    results: Iterable[Result],
    graphs: Mapping[str, Mapping[str, Any]],
    module: Module | None = None,
    scoring: Mapping[str, Any] | None = None,
) -> None:
    """`results` is read again and again. `graphs` are to draw, and `module` is to ship."""
    with _text_file(folder / "results.csv") as file:
        write_csv(file, results)
    names = score_table.ranked(summary)
    contestants = summary["settings"].get("contestants", {})
    families = summary["agents"][names[0]]["families"] if names else {}
    script = _asset("report.js")
    is_log = "log" in summary["settings"]
    differing = turns.differing(results) if is_log else {}
    page = _templates().get_template("report.html")
    pieces = page.generate(
        **_overview(summary),
        chart=_chart(summary),
        module=module,
        tasks=_tasks(
            by_task(results, names, sorted(differing, key=lambda task: not differing[task])),
            _drawer(graphs),
            score_table.is_timed(summary),
            scoring or {},
        ),
        is_log=is_log,
        differing=differing,
        held_back=list(turns.held_back(results)) if is_log else [],
        is_timed=score_table.is_timed(summary),
        cost_notes=score_table.cost_notes(summary),
        models={name: each.get("model") for name, each in contestants.items()},
        roles=score_table.role_table(summary),
        measures=wording.MEASURES,
        tasks_a_page=_TASKS_A_PAGE,
        family_places={name: n for n, name in enumerate(families)},
        crowd=CROWD,
        style=_asset("report.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    with _text_file(folder / "report.html") as file:
        file.writelines(pieces)


def write_placeholder(folder: Path) -> None:
    with _text_file(folder / "report.html") as file:
        file.write(_asset("unfinished.html"))


def notebook_html(summary: Mapping[str, Any]) -> str:
    """The recommendation and the table, with no script or style sheet of their own."""
    return _templates().get_template("notebook.html").render(_overview(summary))


def _overview(summary: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "summary": summary,
        "advice": summary["recommendation"],
        "names": score_table.ranked(summary),
        "in_short": score_table.in_short(summary),
        "estimates": score_table.estimates(summary),
        "table_notes": score_table.table_notes(summary),
        "columns": [*score_table.score_columns(summary), *score_table.cost_columns(summary)],
    }


def _chart(summary: Mapping[str, Any]) -> Markup | None:
    recommendation = summary["recommendation"]
    if not recommendation["differences"] and "race" not in summary:
        return None
    from archetypes.compare.report.chart import score_against_cost

    rows = score_table.estimates(summary).items()
    hybrids = {name: summary["hybrids"][row["kind"]] for name, row in rows}
    return Markup(score_against_cost(recommendation, hybrids))


def _tasks(
    groups: Iterable[list[Entry]],
    draw: Callable[[Result], Markup],
    is_timed: bool,
    scoring: Mapping[str, Any],
) -> Iterator[tuple[list[Entry], Markup | None, str | None]]:
    """Each task's entries, with their traces either as HTML or packed."""
    logged = turns.logged_turns(scoring)
    template = _templates().get_template("turn.html" if logged else "runs.html")
    room = _PLAIN_CHARS
    for number, entries in enumerate(groups):
        task = entries[0].runs[0]["task_id"]
        html = template.render(
            entries=entries,
            turn=logged.get(task),
            expected_calls=scoring.get(task, {}).get("scoring", {}).get("expected_calls"),
            draw=draw,
            is_timed=is_timed,
            tokens=token_count,
        )
        room -= len(html)
        if room >= 0 and number < _TASKS_A_PAGE:
            yield entries, Markup(html), None
        else:
            packed = gzip.compress(html.encode(errors="replace"), compresslevel=6, mtime=0)
            yield entries, None, b64encode(packed).decode()


def _drawer(graphs: Mapping[str, Mapping[str, Any]]) -> Callable[[Result], Markup]:
    template = _templates().get_template("graph.html")

    @lru_cache(maxsize=256)
    def svg(agent: str, path: Sequence[str], whole: bool) -> Markup:
        drawing = graph_layout.draw(graphs[agent], path, whole)
        labels = wording.shortened([node.name for node in drawing.nodes], _LONGEST_NODE)
        return Markup(template.render(drawing=drawing, path=path, labels=labels))

    def draw(run: Result) -> Markup:
        recorded = run.get("path")
        path = recorded or [step["node"] for step in run["steps"]]
        if not path or not graphs.get(run["agent"]):
            return Markup()
        return svg(run["agent"], tuple(path), bool(recorded))

    return draw


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("archetypes.compare.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "show": wording.show,
        "span": wording.span,
        "dollars": wording.dollars,
        "amount": wording.amount,
        "duration": wording.duration,
        "counted": wording.count,
        "nested": nested,
        "grade": _grade,
        "standing": turns.standing,
        "json": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    }
    environment.tests["long"] = lambda text: len(text) > 240 or text.count("\n") > 3
    return environment


def _asset(name: str) -> Markup:
    return Markup(files("archetypes.compare.report").joinpath("templates", name).read_text("utf-8"))


def _grade(score: float | None) -> str:
    if score is None:
        return "none"
    return "good" if score >= 0.75 else "part" if score >= 0.25 else "bad"


def _text_file(path: Path) -> AbstractContextManager[IO[str]]:
    # A model can write half of a surrogate pair, which UTF-8 cannot hold.
    return replacing(path, "w", encoding="utf-8", errors="replace", newline="")
