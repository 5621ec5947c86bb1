"""Split a text between sentences or rows, so that each passage can be read alone."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

# Three lines or more with cells: Markdown, reStructuredText, CSV, or columns of tabs or spaces.
_CELL_BREAK = r"[|\t]|[^\s.!?:] {2,}\S|\S[,;]\S|^\+[-=]"
_TABLE = re.compile(rf"((?:^[ \t]*+(?=.*?(?:{_CELL_BREAK})).*\n){{3,}})", re.MULTILINE)
_RULE = re.compile(r"[\s|:+]*+[-=]{2}[-=\s|:+]*|\|(?::?-:?\|)+")
_HEADING = re.compile(r"^(#{1,6}) (.+)|^(.+)\n([=~-])\4{2,}$|^```(?s:.*?)(?:^```|\Z)", re.MULTILINE)
_SENTENCE = re.compile(r"(\s*)(\S.*?(?:(?<=[.!?])(?=\s)|(?<=[。！？])|(?=\n[ \t]*\n)|\Z))", re.S)
_HEADER_LINES, _LABEL_CHARS = 6, 150
_ROW_CHARS = 2000  # a row or a header of this length is kept whole, whatever the limit


class _Unit(NamedTuple):
    joint: str  # to what comes before it
    text: str  # a sentence, a heading or a row
    context: list[str]  # for a passage that starts here: its section, a table's caption and header
    is_row: bool


def passages(text: str, limit: int, row_end: str = "\n") -> Iterator[str]:
    """What a passage opens with may go over the limit, so that it leaves half of that for the rest.

    A heading is a row of its own, in Markdown's form.
    """
    passage, room = "", 0
    for joint, unit, context, is_row in _units(text, row_end):
        line = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", unit.strip())
        width = max(limit, _ROW_CHARS) if is_row else limit
        is_long = len(line) > width
        follows = limit // 4 if line.startswith("#") else 0  # a heading should end no passage
        for piece in textwrap.wrap(line, width, replace_whitespace=False) if is_long else [line]:
            if passage and len(joint + piece) + follows <= room:
                passage, room = passage + joint + piece, room - len(joint + piece)
                continue
            if passage:
                yield passage
            opening = "".join(" ".join(each.split()) + row_end for each in context if each)
            passage, room = opening + piece, max(limit - len(opening), limit // 2) - len(piece)
    if passage:
        yield passage


def _units(text: str, row_end: str) -> Iterator[_Unit]:
    headings: dict[int, str] = {}
    parts = _TABLE.split(f"{text}\n")
    joint = "\n"
    for prose, table in zip_longest(parts[::2], parts[1::2]):
        done = 0
        for found in _HEADING.finditer(prose):
            marks, marked, underlined, underline = found.groups("")
            if not 0 < len(heading := (marked or underlined).strip()) <= _LABEL_CHARS:
                continue
            yield from _sentences(prose[done : found.start()], headings, joint)
            level, done = len(marks) or "=-~".index(underline) + 1, found.end()
            headings = {n: h for n, h in headings.items() if n < level}
            yield _Unit(row_end, f"{'#' * level} {heading}", [_section(headings)], True)
            headings[level], joint = heading, row_end
        yield from _sentences(prose[done:], headings, joint)
        if table:
            labels = [_section(headings), caption(prose[done:])]
            (header, rows), joint = _header_and_rows(table), row_end
            yield _Unit(row_end, row_end.join(header + rows[:1]), labels, True)
            context = labels + header if len("".join(header)) <= _ROW_CHARS else labels
            yield from (_Unit(row_end, row, context, True) for row in rows[1:])


def _sentences(prose: str, headings: dict[int, str], first_joint: str) -> Iterator[_Unit]:
    section = [_section(headings)]
    for number, (gap, sentence) in enumerate(_SENTENCE.findall(prose.rstrip())):
        joint = "\n" if "\n" in gap else " "
        yield _Unit(joint if number else first_joint, sentence, section, False)


def _section(headings: dict[int, str]) -> str:
    return f"{'#' * max(headings)} {' > '.join(headings.values())}" if headings else ""


def _header_and_rows(table: str) -> tuple[list[str], list[str]]:
    """The header goes down to the first rule that has text above it, or else is one line."""
    lines = table.replace("\t", " | ").splitlines()  # a blank cell keeps its place
    texts = [line for line in lines if not _RULE.fullmatch(line)]
    top = lines[bool(_RULE.fullmatch(lines[0])) :][:_HEADER_LINES]
    size = next((n for n, line in enumerate(top) if n and _RULE.fullmatch(line)), 1)
    return texts[:size], texts[size:]


def caption(prose: str) -> str:
    """The last sentence or two of the paragraph above a table."""
    line = " ".join(prose.rstrip().rpartition("\n\n")[2].split())
    if len(line) > _LABEL_CHARS:
        line = line[-_LABEL_CHARS:].split(". " if ". " in line[-_LABEL_CHARS:] else " ", 1)[-1]
    return "" if line.startswith("#") else line
