"""Read a table as people save it: CSV, TSV or .xlsx, with a title above and gaps within."""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from archetypes.errors import InputError
from archetypes.files.data_files import as_text, read_bytes
from archetypes.files.workbooks import Cell, Unreadable, Workbook

MAX_ROWS = 100_000
MAX_COLUMNS = 1000
HEADER_WITHIN = 50

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_NOT_READ = {".xls", ".xlsb", ".ods", ".numbers", ".parquet"}
_OLD_OFFICE, _ZIP = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
_SHEET = re.compile(r"(.+?\.xls[xm])#(.+)", re.IGNORECASE)

Headers = Sequence[Sequence[str]]
_Rows = Iterator[tuple[int, list[Cell]]]


class NoHeader(InputError):
    """The table has none of the headers that were asked for."""


class Row(NamedTuple):
    place: str
    cells: dict[str, Cell]


class Table(NamedTuple):
    """`separator` is None for a workbook."""

    rows: list[Row]
    separator: str | None


def column_name(header: object) -> str:
    """`Expected tools ` and `expected-tools` are both `expected_tools`."""
    return re.sub(r"[\s_-]+", "_", tidied(str(header)).casefold())


def tidied(text: str) -> str:
    """Without what pasting and exports leave unseen, and a tool's search would not match."""
    return text.replace("\xa0", " ").replace("\0", "").replace("\ufeff", "").strip()


def cell_text(row: Row, column: str) -> str:
    cell = row.cells.get(column, "")
    if not isinstance(cell, str):
        raise InputError(f"{row.place}: `{column}` {cell.why}")
    return cell


def read_table(path: str | PathLike[str], headers: Headers) -> Table:
    """The rows under the first row that has all the columns of one of `headers`.

    `book.xlsx#Sheet` names one sheet of a workbook.
    """
    named = None if Path(path).exists() else _SHEET.fullmatch(str(path))
    file, sheet = named.groups() if named else (str(path), None)
    if (suffix := Path(file).suffix.lower()) in _NOT_READ:
        raise InputError(f"{file}: {suffix} files are not read; save it as .xlsx or CSV")
    return parse_table(read_bytes(file), file, headers, sheet)


def parse_table(content: bytes, source: str, headers: Headers, sheet: str | None = None) -> Table:
    if content.startswith(_OLD_OFFICE):
        raise InputError(f"{source} is an .xls file or has a password; save it as plain .xlsx")
    if content.startswith(_ZIP):
        with warnings.catch_warnings(action="ignore"):  # of styles and such that it skips
            return _from_workbook(Workbook(content, source), source, headers, sheet)
    return _from_text(as_text(content, source), source, headers)


def _from_workbook(book: Workbook, source: str, headers: Headers, sheet: str | None) -> Table:
    if sheet is not None and sheet not in book.sheets:
        raise InputError(f"{source} has no sheet {sheet!r}, only {_listed(book.sheets)}")
    names = [sheet] if sheet else [name for name, is_shown in book.sheets.items() if is_shown]
    seen: list[list[Cell]] = []
    tables = {}
    for name in names:
        rows = book.rows(name)
        for _, row in islice(rows, HEADER_WITHIN):
            seen.append(row)
            if _is_header(row, headers):
                where = f"{source}, sheet {name!r}" if len(book.sheets) > 1 else source
                tables[name] = _under(row, rows, f"{where}, row", None)
                break
    if not tables:
        raise _no_header(source, headers, seen)
    filled = {name: table for name, table in tables.items() if table.rows} or tables
    first, *others = filled
    if others and filled[first].rows:
        raise InputError(
            f"{source} has such a table on the sheets {_listed(filled)}; "
            f"name one, as in {f'{source}#{first}'!r}"
        )
    return filled[first]


def _from_text(text: str, source: str, headers: Headers) -> Table:
    lines = io.StringIO(text)
    seen: list[list[Cell]] = []
    filled = ((n, line) for n, line in enumerate(lines, 1) if line.strip(f'{_SEPARATORS} \n"'))
    for number, line in islice(filled, HEADER_WITHIN):
        splits = {mark: list[Cell](next(_reader([line[:50_000]], mark))) for mark in _SEPARATORS}
        seen += splits.values()
        if fitting := [mark for mark in splits if _is_header(splits[mark], headers)]:
            mark = max(fitting, key=lambda each: len(splits[each]))
            # With one column, a comma is part of the text.
            mark = mark if len(splits[mark]) > 1 else _NO_SEPARATOR
            rest = text[lines.tell() - len(line) :]
            rows = _records(rest, mark, number, source)
            return _under(next(rows)[1], rows, f"{source}, line", mark)
    raise _no_header(source, headers, seen)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(text: str, separator: str, line: int, source: str) -> _Rows:
    """Each record with its line. A quote that is never closed would swallow rows, so it stops."""
    lines, start = io.StringIO(text), 0
    try:
        for cells in _reader(lines, separator):
            record, start = text[start : lines.tell()], lines.tell()
            if '"' in record and not _is_well_quoted(record, separator):
                # `"Hamlet" is by whom?` is text with quotes in it, typed by hand.
                typed = record.removesuffix("\n").split(separator)
                if any(cell.count('"') % 2 or "\n" in cell for cell in typed):
                    raise InputError(
                        f"{source}, line {line}: a quote is not closed; "
                        'inside a quoted cell, write a quote as ""'
                    )
                both = zip(cells, typed, strict=True)
                cells = [read if _is_well_quoted(raw, separator) else raw for read, raw in both]
            yield line, list(cells)
            line += record.count("\n")
    except csv.Error:
        raise InputError(
            f"{source}, line {line}: a quote is not closed, or a cell is over the limit of "
            f"{csv.field_size_limit():,} characters"
        ) from None


def _is_well_quoted(text: str, separator: str) -> bool:
    unpadded = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text)
    try:
        next(_reader([unpadded], separator, strict=True))
    except csv.Error:
        return False
    return True


def _is_header(row: Sequence[Cell], headers: Headers) -> bool:
    names = set(map(column_name, row))
    return any(names.issuperset(header) for header in headers)


def _under(header: list[Cell], rows: _Rows, unit: str, separator: str | None) -> Table:
    names = [column_name(cell) for cell in header]
    columns = {name: at for at, name in reversed(list(enumerate(names))) if name}
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"{unit} of the header: over the limit of {MAX_COLUMNS:,} columns")
    repeated = {name for at, name in enumerate(names) if name and columns[name] != at}
    found: list[Row] = []
    for number, raw in rows:
        row = [tidied(cell) if isinstance(cell, str) else cell for cell in raw]
        place = f"{unit} {number}"
        if not any(row) or all(
            at < len(row) and column_name(row[at]) == name for name, at in columns.items()
        ):
            continue
        if separator and any(row[len(names) :]):
            raise InputError(f"{place} has too many cells; quote text that holds {separator!r}")
        if len(found) == MAX_ROWS:
            raise InputError(f"{place} is past the limit of {MAX_ROWS:,} rows")
        cells: dict[str, Cell] = {n: c for n, c in zip(names, row, strict=False) if n}
        for name in repeated.intersection(cells):
            cells[name] = Unreadable("is the name of two columns; rename one")
        found.append(Row(place, cells))
    return Table(found, separator)


def _no_header(source: str, headers: Headers, seen: list[list[Cell]]) -> InputError:
    filled = (
        [cell.strip() for cell in row if isinstance(cell, str) and cell.strip()] for row in seen
    )
    wanted = " and ".join(f"`{name}`" for name in headers[0])
    likeliest = max(filled, key=len, default=[])
    found = f"the columns found are {_listed(likeliest)}" if likeliest else "it is empty"
    plural = "s" * (len(headers[0]) > 1)
    return NoHeader(f"{source} has no header with the column{plural} {wanted}; {found}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in islice(names, 20))
