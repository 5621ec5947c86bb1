"""The one finder of a quote: the same words in the same order, in prose or in JSON."""

import json
import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate

from archetypes.parts.evidence.numbers import fold

# An escaped line break parts two words, as the real one in a model's quote does.
_WORD = re.compile(r"\\[nrt]|([\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+)")
_ESCAPED_LETTERS = re.compile(
    r"\\\\|(\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|\\u(?!d[89a-f]|00[01])[\da-f]{4})", re.I
)
_GAP = re.compile(r"…|\.\.\.|↵")
_IS_JSON = re.compile(r"""\s*(\[\s*)?[{"']|\s*\[[-\d.,\s]+\]\s*\Z""")
# A full stop before a small letter ends an abbreviation.
_STOP = r"(?<=[^\W_][^\W_][.!?]|.[%)»”][.!?])|(?<=\d[ °][A-Z]\.)"
_SENTENCE_END = re.compile(rf"(?:{_STOP})\s+(?![a-zа-я])|(?<=[。！？])|\n+| ↵ ")
_VALUE_START = re.compile(r"""(?:["'\-−$€£]|\d[., ]?)*\Z""")
_VALUE_END = re.compile(r"""(?:[., ]\d+)*(?: ?%| [^\W\d]+)?["']?""")
_CONTEXT_CHARS = 300

Span = tuple[int, int]


def readable(result: str) -> str:
    """With JSON's `\\u0416` as the letter that a model reads there."""
    text = _ESCAPED_LETTERS.sub(lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], result)
    return unicodedata.normalize("NFC", text)


def contains(text: str, part: str) -> bool:
    return bool(Quotable(text).find(part))


class Quotable:
    """A text to seek quotes in. Case, spacing and punctuation are set aside."""

    def __init__(self, result: str) -> None:
        self.text = readable(result)
        found = _words_of(self.text)
        self._spans = [span for _, span in found]
        self._line = f" {' '.join(word for word, _ in found)} "
        self._starts = [0, *accumulate(len(word) + 1 for word, _ in found)]

    def passage(self, quote: str, fills_gaps: bool = False) -> str:
        """The text's own sentences that hold the quote, with "…" where it skips some. Else ""."""
        passage, done = "", 0
        for start, end in self.find(quote):
            is_adjoining = passage and (fills_gaps or not self.text[done:start].strip())
            passage += self.text[done:end] if is_adjoining else f" … {self.text[start:end]}"
            done = end
        return passage.removeprefix(" … ")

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
        at = self._line.find(f" {' '.join(wanted)} ", self._starts[skipped])
        if not wanted or at < 0:
            return None
        first = bisect_right(self._starts, at) - 1
        return self._spans[first][0], self._spans[first + len(wanted) - 1][1]

    def _widened(self, start: int, end: int) -> Span:
        """To whole sentences, since a "not" may stand just outside. In JSON, to whole figures."""
        text = self.text
        left, right = max(0, start - _CONTEXT_CHARS), min(len(text), end + _CONTEXT_CHARS)
        if sign := _VALUE_START.search(text, max(0, start - 30), start):
            start = sign.start()
        if text[end - 1].isdigit() and (rest := _VALUE_END.match(text, end)):
            end = rest.end()
        if _IS_JSON.match(text):
            return start, end + text.startswith(('"', "'"), end)
        before = [
            m.end() for m in _SENTENCE_END.finditer(text, left, start + 1) if m.end() <= start
        ]
        after = _SENTENCE_END.search(text, end, right)
        opening = before[-1] if before else start if left else 0
        return opening, after.start() if after else end if right < len(text) else right


def _words_of(text: str) -> list[tuple[str, Span]]:
    return [(fold(m[1]), m.span()) for m in _WORD.finditer(text) if m[1]]
