"""Search a text file of any size in constant memory."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic_core import SchemaError, SchemaValidator, core_schema

from shared_tools._lines import blocks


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


def matching_lines(file: Path, pattern: Pattern) -> Iterator[tuple[int, str]]:
    last = 0
    for first, block in blocks(file):
        for number, line in enumerate(block.split("\n"), first) if pattern.found_in(block) else ():
            if number > last and pattern.found_in(line):
                yield (last := number), line
