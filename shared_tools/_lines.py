"""Read a text file of any size by lines, in constant memory."""

from collections.abc import Iterator
from pathlib import Path

from shared_tools._text import SAMPLE_BYTES, encoding_of

_BLOCK_CHARS = 65_536
_OVERLAP_CHARS = 1000
_EXCERPT_CHARS = 300


def start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(SAMPLE_BYTES)


def blocks(file: Path) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first.

    A line that is too long to hold goes on in further blocks, which overlap.
    """
    start, first = start_of(file), 1
    # Only "\n" ends a line, so that numbers agree with grep and editors, unless there is none.
    end = "\r" if b"\r" in start and b"\n" not in start else "\n"
    with file.open(encoding=encoding_of(start, file.name), errors="replace", newline=end) as stream:
        unfinished = ""
        while block := stream.read(_BLOCK_CHARS) + stream.readline(_BLOCK_CHARS):
            block = (unfinished + block).replace("\r\n", "\n").replace(end, "\n")
            yield first, block.removesuffix("\n")
            first += block.count("\n")
            unfinished = block[-_OVERLAP_CHARS:].rpartition("\n")[2]


def pieces(file: Path) -> Iterator[tuple[int, str]]:
    """Each line with its number, which repeats for each piece of a long one."""
    for first, block in blocks(file):
        yield from enumerate(block.split("\n"), first)


def lines_from(file: Path, start: int) -> Iterator[tuple[int, str]]:
    """A long line gives only its first piece."""
    for first, block in blocks(file):
        if first + block.count("\n") >= start:
            lines = list(enumerate(block.split("\n"), first))
            yield from lines[start - first :]
            start = first + len(lines)


def excerpt(line: str, match_start: int) -> str:
    start = 0 if len(line) <= _EXCERPT_CHARS else max(0, match_start - _EXCERPT_CHARS // 3)
    end = start + _EXCERPT_CHARS
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
