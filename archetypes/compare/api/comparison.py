"""What a comparison gives: the files in its folder, and the object that stands for them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from archetypes.compare.analysis.gate import Gate
from archetypes.compare.analysis.summary import analyze_folder
from archetypes.compare.common.redaction import without_folders
from archetypes.compare.common.results import RECORD, SCORING, Result, ResultStore
from archetypes.compare.report import markdown, page, turns
from archetypes.compare.report.csv_export import flat
from archetypes.compare.shipping.shipment import module_of
from archetypes.errors import InputError

_REPLACED = (RECORD, SCORING, "summary.json", "report.html", "results.csv")


@dataclass(frozen=True, repr=False)
class Comparison:
    """The outcome of `compare`. A notebook shows its recommendation and table.

    Attributes:
        folder: Holds the results and `report.html`.
        summary: The content of `summary.json`.
    """

    folder: Path
    summary: dict[str, Any]

    @property
    def recommendation(self) -> str:
        """In plain words. `summary["recommendation"]` has its parts."""
        return "{headline} {text}".format_map(self.summary["recommendation"])

    @property
    def passed(self) -> bool:
        """False if it failed the gate. `summary["gate"]` says why."""
        return bool(self.summary.get("gate", {"passed": True})["passed"])

    def rows(self) -> list[dict[str, Any]]:
        """A flat row for each run, as `pandas.DataFrame` takes them."""
        return [
            flat(each) | {"expected": next(iter(each["expected"]), None)} for each in self.results()
        ]

    def results(self) -> Iterable[Result]:
        """Each run in full, with its trace, read from disk as it is needed."""
        return ResultStore(self.folder).rows()

    def save_turns(self, path: str | os.PathLike[str]) -> int:
        """Save a log's turns that differ as a new task file, to correct and keep. Says how many."""
        store = ResultStore(self.folder)
        return turns.save_turns(Path(path).expanduser(), store.scoring(), store.rows())

    def __repr__(self) -> str:
        return f"<Comparison in {self.folder}: {self.summary['recommendation']['headline']}>"

    def _repr_html_(self) -> str:
        notices = "".join(f"<p>{escape(notice)}</p>" for notice in self.summary["notices"])
        return page.notebook_html(self.summary) + notices


def check_nothing_is_lost(store: ResultStore) -> None:
    """Files with our names are the user's own, unless a comparison has used the folder."""
    taken = [name for name in _REPLACED if (store.folder / name).exists()]
    if not taken or any(store.ever_stored()) or stored_record(store):
        return
    raise InputError(
        f"{store.folder} holds no comparison, and one would replace its {', '.join(taken)}; "
        "give another --out"
    )


def stored_record(store: ResultStore) -> dict[str, Any]:
    """Nothing if it is missing or damaged, as `compare` writes it anew."""
    with suppress(InputError):
        return store.record()
    return {}


def withdraw(store: ResultStore) -> None:
    """The results are about to change, and a kill must not leave a report of the old ones."""
    page.write_placeholder(store.folder)
    for name in ("summary.json", "results.csv"):
        (store.folder / name).unlink(missing_ok=True)
    if markdown.is_free(store.folder):
        (store.folder / markdown.FILE).unlink(missing_ok=True)


def publish(
    store: ResultStore,
    record: dict[str, Any],
    notices: Iterable[str] = (),
    gate: Gate | None = None,
) -> Comparison:
    """`record` is the content of `comparison.json`."""
    found = analyze_folder(store, record)
    summary, module = found.summary, None
    with suppress(InputError):  # there may be nothing to recommend
        module = module_of(store, record, found, stem=None)
    summary["settings"] = without_folders(summary["settings"])
    summary["notices"] = [*_unscored(store), *notices]
    if gate:
        summary["gate"] = gate.verdict(summary, store.rows())
    if markdown.is_free(store.folder):
        markdown.write(store.folder, summary)
    else:
        summary["notices"].append(f"{markdown.FILE} is a file of your own, so it was not written.")
    store.save("summary.json", summary)
    page.write(store.folder, summary, store.rows(), record["graphs"], module, store.scoring())
    return Comparison(store.folder, summary)


def _unscored(store: ResultStore) -> list[str]:
    causes = [
        result["explanation"]
        for result in store.rows()
        if result["status"] != "error" and not result.get("scored_with")
    ]
    return [
        f"Runs that the scorer failed on: {len(causes)}. They are left out, and compare with the "
        f"same --out scores them without running them again. The first was {cause}"
        for cause in causes[:1]
    ]
