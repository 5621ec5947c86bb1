"""The rows of a log, one at a time. JSON Lines are never all in memory."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from archetypes.errors import InputError
from archetypes.files import data_files
from shared_tools._text import SAMPLE_BYTES, NotUnicode, encoding_of

MAX_BYTES = 20 * 10**9
MAX_LINE_CHARS = 50_000_000
_FIRST_ROWS = 20


def is_log(source: Any) -> bool:
    """Whether a file's rows, or those given, have `messages` and no other kind of task."""
    first: list[Any] = []
    if isinstance(source, str | os.PathLike):
        # What is wrong with a file that is no log is for the reader of tasks to say.
        with suppress(InputError, OSError), closing(rows_of(source)) as rows:  # type: ignore[type-var]
            if Path(source).is_file() and _names_messages(Path(source)):
                first += (row for _, row in islice(rows, _FIRST_ROWS))
    elif isinstance(source, list | tuple) or hasattr(source, "columns"):
        first += (row for _, row in islice(rows_of(source), _FIRST_ROWS))
    cells = (cell for row in first if isinstance(row, Mapping) for cell in row.items())
    filled = {str(key).lower() for key, value in cells if key != "user" or not _is_id(value)}
    return "messages" in filled and not filled & {"question", "turns", "user"}


def _is_id(user: Any) -> bool:
    """OpenAI's requests name their end user so. It describes nobody for a model to play."""
    return not user or bool(re.fullmatch(r"[!-~]+", str(user)))


def _names_messages(path: Path) -> bool:
    with _opened(path) as file:
        return bool(re.search(r'messages"?\s*:', file.read(1_000_000)))


def rows_of(source: Any) -> Iterator[tuple[int, Any]]:
    """Each row with its number, which in JSON Lines is its line's. A broken line is None."""
    if not isinstance(source, str | os.PathLike):
        yield from enumerate(source.to_dict("records") if hasattr(source, "columns") else source, 1)
        return
    path = Path(source)
    with _opened(path) as file:
        is_lines = file.read(SAMPLE_BYTES).lstrip()[:1] != "[" and any(
            line[:1] == "{" and _parsed(line) for line in islice(filter(str.strip, _lines(file)), 5)
        )
        if is_lines:
            yield from (
                (n, _parsed(line)) for n, line in enumerate(_lines(file), 1) if line.strip()
            )
            return
    if path.suffix.lower() in (".yaml", ".yml"):
        values = [data_files.read_yaml(path, typed=True)]
    else:
        text = data_files.as_text(data_files.read_bytes(path), path)
        values = [value for _, value in data_files.json_values(text, path)]
    yield from enumerate(
        values[0] if len(values) == 1 and isinstance(values[0], list) else values, 1
    )


def _opened(path: Path) -> TextIO:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB")
        with path.open("rb") as file:
            return path.open(encoding=encoding_of(file.read(SAMPLE_BYTES), path), errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except NotUnicode as error:
        raise InputError(str(error)) from None


def _lines(file: TextIO) -> Iterator[str]:
    file.seek(0)
    while line := file.readline(MAX_LINE_CHARS + 1):
        if len(line) > MAX_LINE_CHARS:
            raise InputError(f"{file.name} has a line of over {MAX_LINE_CHARS:,} characters")
        yield line


def _parsed(line: str) -> Any:
    try:
        # Files that were joined keep their byte-order marks.
        return json.loads(line.lstrip("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None
