"""The published results: the suite's recorded comparison, and the summaries beside it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mkdocs.exceptions import PluginError

from archetypes.compare.report import page
from archetypes.compare.results import Rows


class Published:
    """Only reads its folder.

    Args:
        notice: Said once on each page that shows these results.
        rebuilt: Archetypes that have changed so much that these results are not about them.
        left_out: Contestants whose score would mislead beside the others, each with the reason.
    """

    def __init__(
        self,
        folder: Path,
        notice: str = "",
        rebuilt: Sequence[str] = (),
        left_out: Mapping[str, str] | None = None,
    ) -> None:
        self._folder = folder
        self.notice, self.rebuilt, self.left_out = notice, rebuilt, left_out or {}
        self._method = self._read("method.json")
        self.suite = self._read("suite/summary.json")
        self.graphs = self._read("suite/comparison.json")["graphs"]
        self.runs = list(Rows(folder / "suite/results.jsonl"))
        if not self.runs:
            raise PluginError(f"{folder / 'suite/results.jsonl'} holds no runs")

    def summary(self, name: str) -> dict[str, Any]:
        return self._read(f"{name}.json")

    def method(self, name: str = "suite") -> dict[str, str]:
        """The model, hardware and command behind one set of results."""
        try:
            return {key: self._method[name][key] for key in ("model", "hardware", "command")}
        except KeyError as key:
            raise PluginError(f"{self._folder / 'method.json'} has no entry for {key}") from None

    def report(self) -> str:
        """The suite's `report.html`, from today's template."""
        with TemporaryDirectory() as scratch:
            page.write(Path(scratch), self.suite, self.runs, self.graphs)
            return Path(scratch, "report.html").read_text("utf-8")

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self._folder / name).read_bytes())
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise PluginError(f"cannot read {self._folder / name}: {cause}") from None
