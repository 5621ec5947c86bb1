"""Writes a file so that a reader sees the old one or the new one, never half of either."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """`mode` and `options` are those of `open`."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open(mode, **options) as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
