"""Read and search a text file of any size in constant memory."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import SchemaError, SchemaValidator, core_schema

from shared_tools._text import SAMPLE_BYTES, encoding_of

_BLOCK_CHARS = 65_536
_LINE_CHARS = 1_000_000


class Pattern:
    """Matches a line that holds the text as typed, or as a regular expression, in any case."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._readings = [_compile(re.escape(text))]
        self.is_valid_regex = True
        try:
            self._readings.append(_compile(text))
        except SchemaError:
            self.is_valid_regex = False

    def found_in(self, text: str) -> bool:
        return any(reading.isinstance_python(text) for reading in self._readings)


def _compile(regex: str) -> SchemaValidator:
    # Rust's engine takes linear time, where a model's pattern could keep `re` busy for ever.
    return SchemaValidator(
        core_schema.str_schema(pattern=f"(?im){regex}", regex_engine="rust-regex")
    )


def is_binary(file: Path) -> bool:
    with file.open("rb") as stream:
        start = stream.read(8192)
    return b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF32_BE))


def encoding_of_file(file: Path) -> str:
    with file.open("rb") as stream:
        return encoding_of(stream.read(SAMPLE_BYTES), file.name)


def lines_from(file: Path, start: int) -> Iterator[tuple[int, str]]:
    for first, block in _blocks(file):
        if first + block.count("\n") >= start:
            yield from list(enumerate(block.split("\n"), first))[max(0, start - first) :]


def matching_lines(file: Path, pattern: Pattern) -> Iterator[tuple[int, str]]:
    for first, block in _blocks(file):
        if pattern.found_in(block):
            lines = enumerate(block.split("\n"), first)
            yield from ((number, line) for number, line in lines if pattern.found_in(line))


def _blocks(file: Path) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first. An overlong line loses its end."""
    first = 1
    # Only "\n" ends a line, so that numbers agree with grep and editors.
    with file.open(encoding=encoding_of_file(file), errors="replace", newline="\n") as stream:
        while block := stream.read(_BLOCK_CHARS):
            block += (rest := stream.readline(_LINE_CHARS))
            while rest and not rest.endswith("\n"):
                rest = stream.readline(_LINE_CHARS)
            block = block.replace("\r\n", "\n").removesuffix("\n")
            yield first, block
            first += block.count("\n") + 1
