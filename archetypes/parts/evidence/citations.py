"""Holds each claim of a draft against the quotes that it cites, and numbers the citations.

A claim is the text before a citation, back to the start of its sentence or the citation before.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache

from archetypes.parts.evidence.figures import Figures, Written
from archetypes.parts.evidence.markdown import HELD, URL, Rewriter, address_in
from archetypes.parts.evidence.sources import contains, words
from archetypes.parts.evidence.workings import MAX_INPUTS, working_for

# While a text is checked, each citation is one private character in it.
_FIRST_CITATION = 0x100000
_CITATION = r"[\U00100000-\U0010ffff]"
_CITATIONS = re.compile(rf"({_CITATION}(?:[,;]? ?{_CITATION})*)")
_BRACKETED = re.compile(r"(?P<space> ?)\[\^?(?P<inside>[^\[\]\n]{1,400})\]")
_NUMBERS = re.compile(r"[1-9]\d{0,2}(?:[,–-] ?\d{1,3})*")
_SENTENCE = re.compile(
    rf"(?:.*?(?:[.!?…][)\"”»]*{HELD.pattern}*{_CITATION}*(?=\s+[^\sa-zа-яё])"
    rf"|[。！？]{_CITATION}*)|.+)",
    re.DOTALL,
)
_ENDING = re.compile(r"(?<![\s.,;:!?…。])[\s.,;:!?…。]*\Z")
_QUOTATION = re.compile(r'["“«]([^"“”«»]{20,})["”»]')
_LIST_NUMBER = re.compile(r"^\W{0,3}\d{1,2}\.$|: 1\.$")
_NOT_A_FIGURE = re.compile(
    r"^\W{0,3}\d{1,2}[.)](?=\s)|\(\d\)|(?<=\s)\d\)|(?<=: )1\.(?=\s)"  # a list within a paragraph
    r"|\b(?:table|figure|section|step|part|option|таблиц|рисун|раздел|шаг|част|вариант)\w{0,2} \d\b"
    r"|(?<=[a-zа-я])-?\d+(?:\.\d+)*",  # part of a name, as in CO2
    re.IGNORECASE | re.MULTILINE,
)
_DERIVED = "derived"
_NUMBER_WORDS = (
    "one|один|одн[аои] two|дв[аеу]х? three|тр(?:и|[её]х) four|четыр(?:е|[её]х) five|пят[ьи] "
    "six|шест[ьи] seven|сем[ьи] eight|вос[еь]м[ьи] nine|девят[ьи] ten|десят[ьи] eleven twelve"
)


def place_of(source: str) -> str:
    """Where a reader finds a source: the passage `a.pdf#page=3#2` is at `a.pdf, p. 3`."""
    if re.match(r"https?://", source):
        return source
    return re.sub(r"#page=(\d+)$", r", p. \1", re.sub(r"(?<=.)#\d+$", "", source))


class Checker(Rewriter):
    """Rewrites a report by `blocks`, and then the answer that goes with it by `answer`.

    Args:
        quotes: What each source is known to say, by its id.
        given: What the user said. Its figures need no source.
        labels: The marks `derived`, `unchecked` and `unverified`, in the report's language.
    """

    def __init__(self, quotes: Mapping[str, str], given: str, labels: Mapping[str, str]) -> None:
        super().__init__()
        self.cited: dict[str, str] = {}  # a source's id by its place, in order of first citation
        self.problems: list[str] = []
        self.derived: dict[str, str | None] = {}  # each such figure, and its working if known
        self._quotes, self._given, self._labels = quotes, given, labels
        self._by_place: dict[str, list[str]] = {}
        for source in quotes:
            self._by_place.setdefault(place_of(source), []).append(source)
        self._everything = " ".join([given, *quotes, *quotes.values()])
        self._figures, self._stems = cache(_figures_with_words), cache(_stems)
        self._written: list[list[str]] = []
        self._recent: list[Decimal] = []
        self._is_answer = False

    def answer(self, text: str) -> str:
        """Without citations, since it has no list of sources."""
        self._is_answer = True
        return "\n\n".join(self.blocks(text))

    def link(self, label: str, address: str) -> str:
        if self._is_source(address):
            is_named = label not in (address, "") and not _NUMBERS.fullmatch(label)
            return f"{label if is_named else ''} [{address}]"
        if self._is_source(label) or _NUMBERS.fullmatch(label):
            return f"[{label}]"
        return f"{label} {address}" if label != address and URL.fullmatch(address) else label

    def heading(self, text: str) -> str:
        pieces = _CITATIONS.split(self._with_citations_held(text))
        pieces[1::2] = (self._numbered(self._sources(held)) for held in pieces[1::2])
        return "".join(pieces)

    def prose(self, text: str) -> str:
        sentences = [""]
        for piece in _SENTENCE.findall(self._with_citations_held(text)):
            is_numbered = _LIST_NUMBER.search(HELD.sub("", sentences[-1]))
            sentences.append(sentences.pop() + piece if is_numbered else piece)
        return "".join(self._sentence(sentence, [], []) for sentence in sentences)

    def table(self, rows: list[list[str]]) -> list[list[str]]:
        """A cell with no citation falls under one that stands apart in its row, or its heading."""
        head, *body = ([self._with_citations_held(cell) for cell in row] for row in rows)
        checked = [[self.heading(cell) for cell in rows[0]]]
        columns: list[list[Decimal]] = [[] for _ in head]
        for number, row in enumerate(body, 1):
            apart = "".join(cell for cell in row if not re.search(r"\d", cell))
            checked.append([])
            for at, cell in enumerate(row):
                if at == 0 and HELD.sub("", cell).rstrip(".") == str(number):
                    checked[-1].append(cell)
                    continue
                over = self._sources(apart + head[at])
                checked[-1].append(self._sentence(cell, over, columns[at]))
                columns[at] += Figures(cell).values[:1]
        return checked

    def _is_source(self, written: str) -> bool:
        return place_of(written) in self._by_place

    def _with_citations_held(self, text: str) -> str:
        def hold(ids: list[str]) -> str:
            self._written.append(ids)
            return chr(_FIRST_CITATION + len(self._written) - 1)

        def bracketed(found: re.Match[str]) -> str:
            inside = self.revealed(found["inside"]).strip()
            ids = [inside] if self._is_source(inside) else re.split(r" *[,;] *", inside)
            if any(self._is_source(each) or each.lower() == _DERIVED for each in ids):
                return hold(ids)
            return hold(ids) if _reads_as_citation(found, inside) else found[0]

        def address(found: re.Match[str]) -> str:
            url = address_in(found)
            return found[0] if url in self._everything else hold([url]) + found[0][len(url) :]

        text = URL.sub(address, _BRACKETED.sub(bracketed, text))
        return re.sub(f" (?={_CITATION})", "", text)

    def _ids(self, text: str) -> list[str]:
        held = re.findall(_CITATION, text)
        return [each for one in held for each in self._written[ord(one) - _FIRST_CITATION]]

    def _sources(self, text: str) -> list[str]:
        """With the other passages of the same page, since a reader is sent to the page."""
        places = dict.fromkeys(place_of(each) for each in self._ids(text) if self._is_source(each))
        return [source for place in places for source in self._by_place[place]]

    def _sentence(self, sentence: str, over: list[str], column: list[Decimal]) -> str:
        pieces = _CITATIONS.split(sentence)
        near = self._sources(sentence) + over
        claims = zip(pieces[::2], [*pieces[1::2], ""], strict=True)
        return "".join(self._claim(text, held, over, near, column) for text, held in claims)

    def _claim(
        self, text: str, held: str, over: list[str], near: list[str], column: list[Decimal]
    ) -> str:
        written = [each for each in self._ids(held) if each.lower() != _DERIVED]
        sources, plain = self._sources(held), URL.sub(" ", HELD.sub("", text))
        backing = "\n".join([self._given, *map(self._quotes.__getitem__, sources or over)])
        backing = backing if (sources or over) and not self._is_answer else self._everything
        stated = _NOT_A_FIGURE.sub(" ", plain)
        lacking = self._figures(backing).lacking(stated)
        if not (written or over) and len(stated.split()) > 3:  # "3 points follow" needs no source
            own = Figures(stated).values
            lacking = [f for f in lacking if len(f.text) > 1 or working_for(f, own, [])]
        workings = {figure.text: self._working(figure, stated, near, column) for figure in lacking}
        is_declared = len(written) < len(self._ids(held))
        unsupported = [f for f, how in workings.items() if not how and f not in self.derived]
        if unsupported and not is_declared:
            fault = f"no quote{' of that source' if sources else ''} has {', '.join(unsupported)}"
        else:
            fault = "" if self._is_answer else self._other_fault(plain, written, sources, backing)
        if fault:
            self.problems.append(f'"{" ".join(plain.split())}" is marked unverified: {fault}.')
            return _marked(text, self._labels["unverified"])
        self._recent = [*Figures(stated).values, *self._recent][:MAX_INPUTS]
        self.derived = workings | self.derived
        return _marked(text, self._derivation(workings, plain)) + self._numbered(sources)

    def _working(
        self, figure: Written, stated: str, near: list[str], column: list[Decimal]
    ) -> str | None:
        """The inputs that the claim itself states are tried first."""
        quoted = self._figures(
            "\n".join(self._quotes[each] for each in near or self._quotes)
        ).values
        own = [value for value in Figures(stated).values if value in quoted]
        others = quoted if near or len(quoted) <= MAX_INPUTS else self._recent
        return working_for(figure, [*own, *others], [own, column, quoted[:MAX_INPUTS]])

    def _other_fault(self, claim: str, written: list[str], sources: list[str], backing: str) -> str:
        if written and not sources:
            return f"no finding is from {', '.join(written)}"
        if not sources:
            return ""
        for quotation in _QUOTATION.findall(claim):
            if len(words(quotation)) > 4 and not contains(backing, quotation):
                return "its quotation is not in that source's quotes"
        # A paraphrase or a translation shares few words with any source, and so is left alone.
        stems = _stems(claim) - self._stems(self._given)
        if Figures(claim).values or len(stems & self._stems(backing)) >= len(stems) / 2:
            return ""
        for source, quotes in self._quotes.items():
            if len(stems & self._stems(quotes)) >= 0.75 * len(stems):
                return f"it is in {source}, not in the source that it cites"
        return ""

    def _derivation(self, workings: Mapping[str, str | None], claim: str) -> str:
        derived = self._labels["derived"]
        if not workings:
            return ""
        if self._is_answer:  # a bare value may be just the form that was asked for
            return derived if len(claim.split()) > 3 else ""
        shown = (how or self._labels["unchecked"] for how in workings.values())
        return f"{derived}: {'; '.join(dict.fromkeys(shown))}"

    def _numbered(self, sources: Sequence[str]) -> str:
        if self._is_answer or not sources:
            return ""
        for source in sources:
            self.cited.setdefault(place_of(source), source)
        numbers = {list(self.cited).index(place_of(source)) + 1 for source in sources}
        return " " + "".join(f"[{number}]" for number in sorted(numbers))


def _reads_as_citation(found: re.Match[str], inside: str) -> bool:
    """Not so `list[int]`, `a[1]`, `[0, 1]`, `[x] Done`, `[REDACTED]` or a remark."""
    word = re.split(r"\W", found.string[max(0, found.start() - 2) : found.start("inside") - 1])[-1]
    if _NUMBERS.fullmatch(inside):
        return len(word) != 1
    is_a_word = inside.isalpha() and found.string[found.end() + 1 : found.end() + 2].isalnum()
    is_a_word |= bool(re.fullmatch(r"[A-Z_]{4,}", inside))
    return not (word or is_a_word) and bool(re.fullmatch(r"[^\s,]+", inside))


def _marked(claim: str, mark: str) -> str:
    """The mark goes before the full stop."""
    ending = _ENDING.search(claim)
    at = ending.start() if ending else len(claim)
    return f"{claim[:at]} ({mark}){claim[at:]}" if mark else claim


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words(text) if len(word) > 3 and word.isalpha()}


def _figures_with_words(quotes: str) -> Figures:
    """A source's "three" bears out a 3."""
    numbered = enumerate(_NUMBER_WORDS.split(), 1)
    found = (str(n) for n, names in numbered if re.search(rf"\b(?:{names})\b", quotes, re.I))
    return Figures("; ".join([quotes, *found]))
