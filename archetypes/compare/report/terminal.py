"""A comparison in the terminal: each result as it comes, then the tables and the verdict."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from textwrap import fill
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from archetypes.compare.analysis import gate
from archetypes.compare.common.results import Result
from archetypes.compare.common.wording import UNKNOWN, show
from archetypes.compare.report.score_table import (
    Column,
    cost_columns,
    cost_notes,
    in_short,
    role_table,
    score_columns,
    table_notes,
)
from archetypes.compare.report.turns import standing

_FAMILIES_SHOWN = 12
_LONGEST_NAME = 200


class Progress:
    def __init__(
        self, done: int, total: int, agents: Iterable[str] = (), is_timed: bool = True
    ) -> None:
        self._name_width = max(map(len, agents), default=16)
        self._done, self._total = done, total
        self._task_id: str | None = None
        self._console, self._is_timed = Console(soft_wrap=True), is_timed
        self._is_live = self._console.is_interactive and not self._console.is_jupyter
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(24),
            progress.MofNCompleteColumn(),
            progress.TextColumn("runs"),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
        )
        self._runs = self._bar.add_task("", total=total, completed=done)

    def waiting(self, is_shown: bool) -> AbstractContextManager[object]:
        """One line under the results, since a run on a CPU can take minutes."""
        return self._bar if is_shown and self._is_live else nullcontext()

    def begin(self, task_id: str, agent: str) -> None:
        """The sign of life where that line cannot be drawn, as in a pipe."""
        if not self._is_live:
            print(clipped(f"begun: {agent} on {task_id}", 400), flush=True)

    def show(self, result: Result) -> None:
        if result["task_id"] != self._task_id:
            self._task_id = result["task_id"]
            heading = clipped(f"{result['task_id']}: {result['question']}", 400)
            self._console.print(Text(f"\n{heading}", "bold"))
            if result["expected"]:
                self._console.print(Text(f"expected: {clipped(result['expected'][0], 200)}"))
        self._done += 1
        self._bar.advance(self._runs)
        said = result["answer"]
        if result["status"] != "answered":
            said = f"{result['status']}: {result['reason']}"
        score = result["score"]
        colour = "" if score is None else {0.0: "red", 1.0: "green"}.get(score, "yellow")
        self._console.print(
            Text.assemble(
                (f"{self._done:>{len(str(self._total))}}/{self._total} ", "dim"),
                f"{clipped(result['agent'], _LONGEST_NAME):<{self._name_width}} ",
                (
                    f"{standing(result):<9}" if "agreement" in result else f"{show(score):>4}",
                    colour,
                ),
                f"{result['seconds']:>7.1f} s  " if self._is_timed else "  ",
                clipped(said, 200 if result["status"] == "error" else 80),
            )
        )


def print_table(summary: Mapping[str, Any]) -> None:
    """Scores and costs are two tables, so that each fits 80 columns with no figure cut."""
    console = Console(highlight=False)
    if not summary["complete"]:
        console.print(Text("\nUnfinished: these figures are of the runs so far.", "bold"))
    names = in_short(summary)
    console.print(_table("agent", names, score_columns(summary)), crop=False)
    if costs := cost_columns(summary):
        console.print(_table("cost of a run", names, costs), crop=False)
    roles, columns = role_table(summary)
    is_first_look = summary["tasks"] == 1 and summary["settings"].get("tasks") == "suite"
    if roles and not is_first_look:
        console.print(_table("cost by role", roles, columns), crop=False)
    for note in [*cost_notes(summary), *([] if is_first_look else table_notes(summary))]:
        console.print(Text(clipped(note, 2000), "dim"))
    advice = summary["recommendation"]
    console.print(Text(f"\n{clipped(advice['headline'], 400)}", "bold"))
    for sentences in (advice["text"], *advice["caveats"]):
        console.print(Text(clipped(sentences, 2000)))
    if len(advice["families"]) > 1 and advice["contestant"]:
        console.print(_families(advice["families"]))
    if verdict := summary.get("gate"):
        outcome, colour = ("passed", "green") if verdict["passed"] else ("failed", "red")
        console.print(Text(f"\nThe gate {outcome}.", f"bold {colour}"))
        for sentences in (*verdict["failures"], *gate.notes(summary)):
            console.print(Text(clipped(sentences, 2000)), soft_wrap=True)
    console.print()


def _table(title: str, names: Sequence[str], columns: Sequence[Column]) -> Padding:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    table.add_column(title, overflow="fold")
    for heading, cells in columns:
        width = max(map(len, [*cells.values(), *heading.split()]))
        table.add_column(fill(heading, width), justify="right", no_wrap=True, min_width=width)
    for name in names:
        table.add_row(
            Text(clipped(name, _LONGEST_NAME)),
            *(Text(clipped(c.cells[name], _LONGEST_NAME)) for c in columns),
        )
    return Padding(table, (1, 0, 0, 0), expand=False)


def _families(families: Mapping[str, Mapping[str, Any]]) -> Padding:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for heading in ("family", "best", "choice", "verdict"):
        table.add_column(heading, overflow="fold")
    for family, advice in list(families.items())[:_FAMILIES_SHOWN]:
        row = (family, advice["best"], advice["contestant"], _in_short(advice))
        table.add_row(*(Text(clipped(cell or UNKNOWN, _LONGEST_NAME)) for cell in row))
    if len(families) > _FAMILIES_SHOWN:
        table.add_row("…", "", "", f"The report has all {len(families):,}.")
    return Padding(table, (1, 0, 0, 0), expand=False)


def _in_short(advice: Mapping[str, Any]) -> str:
    if advice["tasks_needed"]:
        return f"needs ~{advice['tasks_needed']:,} tasks"
    short = {
        "recommended": "recommended",
        "unfinished": "unfinished",
        "errors_could_change_it": "errors decide it",
    }
    return short.get(advice["verdict"], advice["headline"])


def clipped(text: str, limit: int) -> str:
    """One line, with no character that a terminal would obey."""
    line = "".join(char for char in " ".join(text.split()) if char.isprintable())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
