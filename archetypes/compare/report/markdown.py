"""`summary.md`: the verdict and the table, for a pull request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from archetypes.compare.analysis import gate
from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.wording import show
from archetypes.compare.report.score_table import (
    Column,
    cost_columns,
    cost_notes,
    estimates,
    in_short,
    score_columns,
    table_notes,
)

FILE = "summary.md"
_MARK = b"<!-- archetypes compare -->"
# An underscore inside a word is no emphasis, so names stay as they are written.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
# GitHub makes these a mention, a reference or a link, even after a backslash.
_ACTIVE = re.compile(r"@|#(?=\d)|:(?=//)|(?<=www)\.", re.IGNORECASE)


def is_free(folder: Path) -> bool:
    """False if a file of that name is the user's own."""
    if not (path := folder / FILE).exists():
        return True
    with path.open("rb") as file:
        return file.read(len(_MARK)) == _MARK


def write(folder: Path, summary: Mapping[str, Any]) -> None:
    with replacing(folder / FILE) as file:
        file.write(_MARK + "\n".join(["", *_lines(summary)]).encode(errors="replace"))


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    advice, verdict = summary["recommendation"], summary.get("gate")
    if verdict:
        yield f"## Agent comparison: the gate {'passed' if verdict['passed'] else 'failed'}\n"
        yield from _bullets([*verdict["failures"], *gate.notes(summary)])
    else:
        yield "## Agent comparison\n"
    if not summary["complete"]:
        yield "**Unfinished:** these figures are of the runs so far.\n"
    if not summary["complete"] or (verdict and not verdict["passed"]):
        yield from _bullets(summary.get("notices", []))
    columns = [*score_columns(summary), *cost_columns(summary)]
    if verdict and (changes := verdict["baseline"]):
        columns[1:1] = [
            Column(
                heading, {n: cell(changes[n]) if n in changes else "" for n in summary["agents"]}
            )
            for heading, cell in [
                ("change", lambda each: f"{each['now'] - each['before']:+.2f}"),
                ("tasks lost", lambda each: show(len(each["lost"]), 0)),
                ("tasks gained", lambda each: show(len(each["gained"]), 0)),
            ]
        ]
    yield f"| agent | {' | '.join(column.heading for column in columns)} |"
    yield "|---|" + "--:|" * len(columns)
    for name in in_short(summary):
        cells = (column.cells.get(name, "").replace("$", r"\$") for column in columns)
        yield f"| {_text(name)} | {' | '.join(cells)} |"
    yield f"\n**{_text(advice['headline'])}** {_text(advice['text'])}\n"
    hybrids = table_notes(summary) if estimates(summary) or "race" in summary else ()
    yield from _bullets([*advice["caveats"], *cost_notes(summary), *hybrids])


def _bullets(sentences: Sequence[str]) -> Iterator[str]:
    yield from (f"- {_text(sentence)}" for sentence in sentences)
    if sentences:
        yield ""


def _text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
    return _ACTIVE.sub("\\g<0>\u2060", escaped)
