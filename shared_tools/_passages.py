"""Split a text between sentences or rows, so that each passage of a table can be read alone."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest

# Three lines or more with cells: Markdown, reStructuredText, CSV, or columns of tabs or spaces.
_CELL_BREAK = r"[|\t]|[^\s.!?:] {2,}\S|\S[,;]\S|^\+[-=]"
_TABLE = re.compile(rf"((?:^[ \t]*+(?=.*?(?:{_CELL_BREAK})).*\n){{3,}})", re.MULTILINE)
_RULE = re.compile(r"[\s|:+]*+[-=]{2}[-=\s|:+]*|\|(?::?-:?\|)+")
_HEADING = re.compile(r"^(#{1,6}) (.+)|^(.+)\n([=~-])\4{2,}$|^```(?s:.*?)(?:^```|\Z)", re.MULTILINE)
_SENTENCE = re.compile(r"(\s*)(\S.*?(?:(?<=[.!?])(?=\s)|(?<=[。！？])|(?=\n[ \t]*\n)|\Z))", re.S)
_HEADER_LINES, _LABEL_CHARS = 6, 150
_ROW_CHARS = 2000  # a row or a header of this length is kept whole, whatever the limit


def passages(text: str, limit: int, row_end: str = "\n") -> Iterator[str]:
    """A table's context may go over the limit, so that it leaves half of that for the rows."""
    passage, room = "", 0
    for joint, unit, context in _units(text, row_end):
        line = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", unit.strip())
        width = limit if context is None else max(limit, _ROW_CHARS)
        is_long = len(line) > width
        for piece in textwrap.wrap(line, width, replace_whitespace=False) if is_long else [line]:
            if passage and len(joint + piece) <= room:
                passage, room = passage + joint + piece, room - len(joint + piece)
                continue
            if passage:
                yield passage
            opening = "".join(" ".join(each.split()) + row_end for each in context or ())
            passage, room = opening + piece, max(limit - len(opening), limit // 2) - len(piece)
    if passage:
        yield passage


def _units(text: str, row_end: str) -> Iterator[tuple[str, str, list[str] | None]]:
    """Each sentence or row, after what joins it on. A row has its section, caption and header."""
    headings: dict[int, str] = {}
    parts = _TABLE.split(f"{text}\n")
    for prose, table in zip_longest(parts[::2], parts[1::2]):
        for gap, sentence in _SENTENCE.findall(f"\n{prose}".rstrip()):
            yield "\n" if "\n" in gap else " ", sentence, None
        for marks, marked, underlined, underline in _HEADING.findall(prose):
            if heading := (marked or underlined).strip()[:_LABEL_CHARS]:
                level = len(marks) or "=-~".index(underline) + 1
                headings = {n: h for n, h in headings.items() if n < level} | {level: heading}
        if table:
            labels = [*filter(None, (" > ".join(headings.values()), _caption(prose)))]
            header, rows = _header_and_rows(table)
            yield row_end, row_end.join(header + rows[:1]), labels
            context = labels + header if len("".join(header)) <= _ROW_CHARS else labels
            yield from ((row_end, row, context) for row in rows[1:])


def _header_and_rows(table: str) -> tuple[list[str], list[str]]:
    """The header goes down to the first rule that has text above it, or else is one line."""
    lines = table.replace("\t", " | ").splitlines()  # a blank cell keeps its place
    texts = [line for line in lines if not _RULE.fullmatch(line)]
    top = lines[bool(_RULE.fullmatch(lines[0])) :][:_HEADER_LINES]
    size = next((n for n, line in enumerate(top) if n and _RULE.fullmatch(line)), 1)
    return texts[:size], texts[size:]


def _caption(prose: str) -> str:
    """The last sentence or two of the paragraph above a table."""
    line = " ".join(prose.rstrip().rpartition("\n\n")[2].split())
    if len(line) > _LABEL_CHARS:
        line = line[-_LABEL_CHARS:].split(". " if ". " in line[-_LABEL_CHARS:] else " ", 1)[-1]
    return "" if line.startswith("#") else line
