"""Finds a quote in a tool's result, be that prose or JSON, and gives the result's own text."""

import json
import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate

# An escaped line break parts two words, as the real one in a model's quote does.
_WORD = re.compile(r"\\[nrt]|([\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+)")
_ESCAPED_LETTERS = re.compile(
    r"\\\\|(\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|\\u(?!d[89a-f]|00[01])[\da-f]{4})", re.I
)
_GAP = re.compile(r"…|\.\.\.")
_IS_JSON = re.compile(r"""\s*(\[\s*)?[{"']|\s*\[[-\d.,\s]+\]\s*\Z""")
_SENTENCE_END = re.compile(r"(?<=[^\W_][^\W_][.!?])\s+|(?<=[。！？])|\n+")
_VALUE_START = re.compile(r"""(?:["'\-−$€£]|\d[.,]?)*\Z""")
_VALUE_END = re.compile(r"""(?:[.,]\d+)*%?["']?""")
_LABEL = re.compile(r"\[[^\]\n]{1,300}\] (?=\S)")
_CONTEXT_CHARS = 300

Span = tuple[int, int]


def readable(result: str) -> str:
    """With JSON's `\\u0416` as the letter that a model reads there."""
    text = _ESCAPED_LETTERS.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], result)
    return unicodedata.normalize("NFC", text)


def with_line_breaks(text: str) -> str:
    """JSON's `\\n` would otherwise be the first letter of the next word."""
    return re.sub(r"\\[nrt]", "\n", text)


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if each.strip()]


class Quotable:
    """A result to seek quotes in. Case, spacing and punctuation are set aside."""

    def __init__(self, result: str) -> None:
        self.text = readable(result)
        found = _words_of(self.text)
        self._spans = [span for _, span in found]
        self._line = f" {' '.join(word for word, _ in found)} "
        self._starts = [0, *accumulate(len(word) + 1 for word, _ in found)]

    def find(self, quote: str) -> list[Span]:
        """Where the quote is: one span, or one for each part if "…" skips some. Else none."""
        quote = readable(quote)
        if whole := self._find(quote, 0):
            return [self._widened(*whole)]
        spans: list[Span] = []
        for part in filter(_words_of, _GAP.split(quote)):
            if not (span := self._find(part, spans[-1][1] if spans else 0)):
                return []
            spans.append(span)
        return [self._widened(*span) for span in spans]

    def _find(self, quote: str, after: int) -> Span | None:
        wanted = [word for word, _ in _words_of(quote)]
        skipped = bisect_right(self._spans, (after, after))
        if (
            not wanted
            or (at := self._line.find(f" {' '.join(wanted)} ", self._starts[skipped])) < 0
        ):
            return None
        first = bisect_right(self._starts, at) - 1
        return self._spans[first][0], self._spans[first + len(wanted) - 1][1]

    def _widened(self, start: int, end: int) -> Span:
        """To whole sentences, since a "not" may stand just outside. In JSON, to whole numbers."""
        text = self.text
        left, right = max(0, start - _CONTEXT_CHARS), min(len(text), end + _CONTEXT_CHARS)
        if sign := _VALUE_START.search(text, max(0, start - 30), start):
            start = sign.start()
        if fraction := _VALUE_END.match(text, end):
            end = fraction.end()
        if _IS_JSON.match(text):
            return start, end
        before = [found.end() for found in _SENTENCE_END.finditer(text, left, start)]
        opening = before[-1] if before else start if left else 0
        label = _LABEL.match(text, opening, start + 1)
        after = _SENTENCE_END.search(text, end, right)
        closing = after.start() if after else end if right < len(text) else right
        return label.end() if label else opening, closing


def _words_of(text: str) -> list[tuple[str, Span]]:
    return [(m[1].casefold(), m.span()) for m in _WORD.finditer(text) if m[1]]
