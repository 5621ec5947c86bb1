"""`results.csv`: one row a run, for a spreadsheet."""

import csv
import re
from collections.abc import Iterable
from typing import IO, Any

from archetypes.compare.common.results import Result, is_replayed

COLUMNS = (
    *("task_id", "family", "question", "expected", "agent", "repeat", "answer", "status", "reason"),
    *("score", "scorer", "exact_match", "f1", "explanation"),
    *("model_calls", "tool_calls", "input_tokens", "output_tokens", "cost", "seconds"),
    *("model", "unwanted_writes", "turns"),
)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
_LONGEST_CELL = 32_000  # Excel spills what is past 32,767 into new rows, as cells of their own


def write_csv(file: IO[str], results: Iterable[Result]) -> None:
    file.write("\ufeff")  # without it, Excel does not read the file as UTF-8
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    for result in results:
        row = flat(result) | {"expected": " | ".join(result["expected"])}
        row["model"] = ", ".join(result.get("tokens_by_model", ())) or result["model"]
        writer.writerow(map(_inert, row.values()))


def flat(result: Result) -> dict[str, Any]:
    turns = len(result["dialogue"]) if "dialogue" in result else None
    fields = {**result, **(result["usage"] or {}), "turns": turns}
    fields |= {"seconds": None} if is_replayed(result) else {}
    return {column: fields.get(column) for column in COLUMNS}


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, quoted or not."""
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\0", "")
    units = text.encode("utf-16-le", errors="replace")  # to Excel, an emoji is two characters
    if len(units) > 2 * _LONGEST_CELL:
        text = units[: 2 * _LONGEST_CELL].decode("utf-16-le", errors="ignore") + "…"
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
