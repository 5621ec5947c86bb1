"""The published results: the suite's recorded comparison, and the summaries beside it."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mkdocs.exceptions import PluginError

from archetypes.compare.common.results import Rows
from archetypes.compare.report import page

_METHOD = ("model", "hardware", "command", "runs")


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
        return self.suite if name == "suite" else self._read(f"{name}.json")

    def method(self, name: str = "suite") -> dict[str, str]:
        """What one set of results was measured with, and the file that holds its runs."""
        try:
            return {key: self._method[name][key] for key in _METHOD}
        except KeyError as key:
            raise PluginError(f"{self._folder / 'method.json'} has no entry for {key}") from None

    def run_files(self) -> dict[str, Path]:
        return {each["runs"]: self._folder / each["runs"] for each in self._method.values()}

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
