"""The published results: the suite's recorded comparison, and the summaries beside it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mkdocs.exceptions import PluginError

from archetypes.compare.common.results import Rows
from archetypes.compare.report import page


class Published:
    """Only reads its folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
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
