"""A PDF's words in the order that they were written, and its ruled tables, by pdfplumber."""

import re
import time
from io import BytesIO
from itertools import pairwise
from typing import Any

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.utils import extract_words

from shared_tools._formats import READING_SECONDS, Unreadable
from shared_tools._formats.marks import EDGE, RAISED, row, spelled

_Box = dict[str, Any]  # a character or a word, with its place and size
_SPACE = 0.11  # in heights of the type: wider than kerning, narrower than any space
_SPLIT_WORD = re.compile(r"(?<=[a-zа-яё])-\n(?=[a-zа-яё])")
_UNRULED_ROWS = re.compile(r"\d\n\W?\d\S*\n\W?\d|\t.*\n.*\t")
_RIGHT_TO_LEFT = re.compile(r"(?:[\u05d0-\u065f\u066e-\u06ef\ufb1d-\ufdcf\ufe70-\ufefc] ?)+(?<! )")


def read(content: bytes) -> tuple[str, list[str]]:
    deadline = time.monotonic() + READING_SECONDS
    try:
        with pdfplumber.open(BytesIO(content)) as document:
            title = str(document.metadata.get("Title") or "")
            return title, [_page(page, deadline) for page in document.pages]
    except pdfplumber.utils.exceptions.PdfminerException as error:
        if isinstance(error.args[0], PDFEncryptionError):
            raise Unreadable("is encrypted; save a copy with no password") from None
        raise


def _page(page: pdfplumber.page.Page, deadline: float) -> str:
    if time.monotonic() > deadline:
        raise Unreadable(f"takes over {READING_SECONDS} seconds to read")
    chars = page.chars
    for table in page.find_tables():
        rows = [(_within(line.bbox, chars), line.cells) for line in table.rows]
        cells = [[_within(box, near) if box else [] for box in boxes] for near, boxes in rows]
        texts = [[*map(_text, line)] for line in cells]
        is_grid = sum(sum(map(bool, line)) > 1 for line in texts) > 1  # rules may only frame prose
        if is_grid and not any(_UNRULED_ROWS.search(text) for line in texts for text in line):
            held = [char for line in cells for cell in line for char in cell]
            for char in held:
                char["text"] = " "
            held[0]["text"] = "\n\n" + "\n".join(map(row, filter(any, texts))) + "\n\n"
    page.close()  # or every page stays in memory
    return _text(chars)


def _within(box: tuple[float, ...], chars: list[_Box]) -> list[_Box]:
    left, top, right, bottom = box
    in_line = (char for char in chars if top <= (char["top"] + char["bottom"]) / 2 < bottom)
    return [char for char in in_line if left <= (char["x0"] + char["x1"]) / 2 < right]


def _text(chars: list[_Box]) -> str:
    words = extract_words(
        [*map(_upright, chars)], use_text_flow=True, extra_attrs=["size"], x_tolerance_ratio=_SPACE
    )
    text = "".join(_after(*pair) for pair in pairwise([*words[:1], *words])).strip()
    text = _RIGHT_TO_LEFT.sub(lambda run: run[0][::-1], text)  # it is drawn from the left
    text = re.sub(r"\(cid:\d+\)", "\ufffd", text)  # an unknown glyph, whose number is no figure
    return _SPLIT_WORD.sub("", spelled(text))


def _upright(char: _Box) -> _Box:
    """As if the page were turned to read it."""
    across, up = char["matrix"][:2]
    turn = max((1, 1j, -1, -1j), key=lambda way: way.real * across + way.imag * up)
    a, b = complex(char["x0"], char["top"]) * turn, complex(char["x1"], char["bottom"]) * turn
    (x0, x1), (top, bottom) = sorted((a.real, b.real)), sorted((a.imag, b.imag))
    return char | {"x0": x0, "x1": x1, "top": top, "bottom": bottom, "size": round(bottom - top, 1)}


def _after(before: _Box, word: _Box) -> str:
    """The word, with what parts it from the one before."""
    gap = (word["x0"] - before["x1"]) / (before["size"] or 1)
    if word["top"] >= before["bottom"] or word["bottom"] <= before["top"] or gap < -1:
        return f"\n{word['text']}"
    if gap > _SPACE:
        return ("\t" if gap > 1 else " ") + word["text"]
    is_higher = word["top"] + word["bottom"] < before["top"] + before["bottom"]
    return word["text"].join(RAISED if is_higher and word["size"] < before["size"] else (EDGE, ""))
