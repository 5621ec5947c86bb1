"""Read the cells of an .xlsx workbook as the text that was typed into them."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

from archetypes.errors import InputError
from archetypes.extras import require
from archetypes.loading import one_line

MAX_UNPACKED_BYTES = 100_000_000
MAX_CELLS = 5_000_000

_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


class Unreadable(NamedTuple):
    """A cell with no value to give. It matters only in a column that is used."""

    why: str


Cell = str | Unreadable


class Workbook:
    def __init__(self, content: bytes, source: object) -> None:
        require("compare", "reading a workbook", "openpyxl", otherwise="save it as CSV")
        self._content, self._source = content, source
        self._cells_left = MAX_CELLS
        self._values = self._open(data_only=True)
        self.sheets = {s.title: s.sheet_state == "visible" for s in self._values.worksheets}

    def rows(self, sheet: str) -> Iterator[tuple[int, list[Cell]]]:
        """Each row that has cells, with its number."""
        try:
            yield from self._rows(sheet)
        except InputError:
            raise
        except Exception as error:
            raise self._damaged(error) from None

    def _rows(self, sheet: str) -> Iterator[tuple[int, list[Cell]]]:
        from openpyxl.utils import column_index_from_string

        # The streaming reader does not report merged cells, so they are taken from its source.
        with self._values[sheet]._get_source() as source:
            xml = source.read()
        merges = defaultdict(list)
        for column, first, last in _MERGED.findall(xml):
            merges[int(first)].append((column_index_from_string(column.decode()) - 1, int(last)))
        formulas = _cells_of(self._formulas[sheet]) if _FORMULA.search(xml) else repeat(())
        filling: dict[int, tuple[int, Cell]] = {}
        both = zip(_cells_of(self._values[sheet]), formulas, strict=False)
        for number, (cells, written) in enumerate(both, 1):
            self._cells_left -= max(len(cells), max(filling, default=0) + 1)
            if self._cells_left < 0:
                raise InputError(f"{self._source} is over the limit of {MAX_CELLS:,} cells")
            row = [_text(cell) for cell in cells]
            for at, cell in enumerate(written):
                if cell.data_type == "f" and cells[at].value is None and cells[at].data_type == "n":
                    row[at] = Unreadable("is a formula with no saved value; save the file in Excel")
            filling = {at: fill for at, fill in filling.items() if fill[0] >= number}
            if any(row):
                for at, (_, value) in filling.items():
                    row += [""] * (at + 1 - len(row))
                    row[at] = value
                filling |= {at: (last, row[at]) for at, last in merges[number] if at < len(row)}
                yield number, row

    @cached_property
    def _formulas(self) -> Any:
        return self._open(data_only=False)

    def _open(self, data_only: bool) -> Any:
        from openpyxl import load_workbook

        try:
            # The reader stops at a part's declared size, so the declared sizes can be trusted.
            parts = zipfile.ZipFile(io.BytesIO(self._content)).infolist()
            if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES // 10**6
                raise InputError(f"{self._source} unpacks to more than the limit of {limit} MB")
            return load_workbook(
                io.BytesIO(self._content), read_only=True, data_only=data_only, keep_links=False
            )
        except InputError:
            raise
        except Exception as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        cause = one_line(error)[:200]
        return InputError(f"{self._source} is not a readable .xlsx workbook ({cause})")


def _cells_of(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs declare a wrong size, which would cut the sheet
    return iter(sheet.iter_rows())


def _text(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}")
    if isinstance(value, str):  # a workbook writes a carriage return as _x000D_
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        shape = _LITERALS.sub("", cell.number_format or "")
        if "%" in shape:
            return f"{scalar_text(value * 100)}%"
        if re.fullmatch("0+", shape) and value >= 0:
            return scalar_text(value).zfill(len(shape))
    return scalar_text(value)


def scalar_text(value: Any) -> str:
    """A number, date or truth value as a person writes it. Nothing, and NaN, are empty."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        is_exact = value.is_integer() and abs(value) <= 2**53
        return str(int(value)) if is_exact else format(Decimal(f"{value:.15g}"), "f")
    if isinstance(value, datetime):
        day, clock = value.date().isoformat(), value.time()
        return day if clock == time() else f"{day} {scalar_text(clock)}"
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    return value.isoformat() if isinstance(value, date) else str(value)
