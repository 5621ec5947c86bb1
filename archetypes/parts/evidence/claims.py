"""Holds each claim of a draft against the quotes that it cites, and numbers the citations.

A claim is the text before a citation, back to the start of its sentence or the citation before.
It keeps its citation if those quotes hold its figures and its direct quotations. What it means is
for the critic to judge.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache

import regex
from langchain_core.tools import ToolException

from archetypes.parts.evidence.citations import CITATION, DERIVED, CitationReader
from archetypes.parts.evidence.figures import Figure, Figures, stated_in
from archetypes.parts.evidence.formulas import evaluate
from archetypes.parts.evidence.markdown import HELD, URL
from archetypes.parts.evidence.quotes import contains

_CITATIONS = re.compile(rf"({CITATION}(?:[,;]? ?{CITATION})*)")
# The full stop after a list's number ends no sentence. Nor does one after a short word, which may
# be an abbreviation: two sentences taken for one are checked more strictly, and not less.
_STOP = rf"(?:[!?…]|(?<!: 1|\b\p{{L}}{{1,4}})\.|\.(?={CITATION}))[)\"”»]*{HELD.pattern}*{CITATION}*"
_SENTENCE = regex.compile(
    rf"(?s)(?:\W*\d\d?\.(?=\W* ))?+.*?(?:{_STOP}(?=\s+[^\s\p{{Ll}}])|[。！？]{CITATION}*)|.+"
)
_ENDING = re.compile(r"(?<![\s.,;:!?…。])[\s.,;:!?…。]*\Z")
_QUOTATION = re.compile(r'["“«]([^"“”«»]*)["”»]')
_QUOTATION_WORDS = 5  # fewer are often a name or a term


class Unverified(Exception):
    """Says why a claim loses its citation."""


class Checker(CitationReader):
    """Rewrites a report by `blocks`, and then the answer that goes with it by `answer`.

    Args:
        quotes: What each source is known to say, by its id.
        given: What the user said. Its figures may be repeated, but not under a citation.
        labels: The marks `derived`, `unchecked` and `unverified`, in the report's language.
    """

    def __init__(self, quotes: Mapping[str, str], given: str, labels: Mapping[str, str]) -> None:
        super().__init__(quotes, quoted=" ".join([given, *quotes.values()]))
        self.cited: list[str] = []  # in order of first citation
        self.problems: list[str] = []
        self._quotes, self._labels, self._figures = quotes, labels, cache(Figures)
        self._need_no_source = {(figure.value, figure.unit) for figure in Figures(given).all}
        self._is_answer = False

    def answer(self, text: str) -> str:
        """Without citations, since it has no list of sources."""
        self._is_answer = True
        return "\n\n".join(self.blocks(text))

    def heading(self, text: str) -> str:
        held = super().prose(text)
        return self._sentence(held) if self.held_in(held) else held

    def prose(self, text: str) -> str:
        return "".join(map(self._sentence, _SENTENCE.findall(super().prose(text))))

    def table(self, rows: list[list[str]]) -> list[list[str]]:
        """A cell with no citation falls under one that stands apart in its row, or its heading."""
        hold = super().prose
        head, *body = ([hold(cell) for cell in row] for row in rows)
        checked = [[self.heading(cell) for cell in rows[0]]]
        for number, row in enumerate(body, 1):
            apart = "".join(cell for cell in row if not re.search(r"\d", cell))
            checked.append([])
            for cell, heading in zip(row, head, strict=True):
                is_row_number = not checked[-1] and HELD.sub("", cell).rstrip(".") == str(number)
                over = self._sources_in(apart + heading)
                checked[-1].append(cell if is_row_number else self._sentence(cell, over, heading))
        return checked

    def _sources_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(each for each in self.held_in(text) if each in self._quotes))

    def _sentence(self, sentence: str, over: Sequence[str] = (), heading: str = "") -> str:
        pieces = _CITATIONS.split(sentence)
        near = self._sources_in(sentence) or over
        claims = zip(pieces[::2], [*pieces[1::2], ""], strict=True)
        return "".join(self._claim(text, held, near, heading) for text, held in claims)

    def _claim(self, text: str, held: str, near: Sequence[str], heading: str) -> str:
        """With no citation of its own, a claim falls under those `near` it."""
        sources = self._sources_in(held)
        # Under a citation, a figure in a span of code is checked too.
        plain = HELD.sub(lambda m: self.revealed(m[0]).strip("*_~`") if near else "", text)
        plain = URL.sub(" ", plain)
        try:
            mark = self._check(plain, self.held_in(held), sources or near, near, heading)
        except Unverified as why:
            self.problems.append(f'"{" ".join(plain.split())}" is marked unverified: {why}.')
            return _marked(text, self._labels["unverified"])
        if self._is_answer or not sources:
            return _marked(text, mark)
        self.cited += [source for source in sources if source not in self.cited]
        numbers = sorted(self.cited.index(source) + 1 for source in sources)
        return f"{_marked(text, mark)} {''.join(f'[{number}]' for number in numbers)}"

    def _check(
        self, claim: str, tags: list[str], sources: Sequence[str], near: Sequence[str], heading: str
    ) -> str:
        """Returns the claim's mark, if it has a figure that was worked out."""
        formulas = [found["formula"] for found in map(DERIVED.fullmatch, tags) if found]
        ids = [tag for tag in tags if not DERIVED.fullmatch(tag)]
        if ids and self._quotes.keys().isdisjoint(ids):
            raise Unverified(f"no finding is from {', '.join(ids)}")
        quotes = self._quotes_of(sources)
        for quotation in _QUOTATION.findall(claim) if sources else ():
            if len(quotation.split()) >= _QUOTATION_WORDS and not contains(quotes, quotation):
                raise Unverified("its quotation is not in that source's quotes")

        stated = stated_in(claim, heading)
        lacking, marks = self._figures(quotes).lacking(stated), []
        for formula in formulas if stated else ():
            explained, mark = self._work_out(formula, stated, near)
            lacking = [figure for figure in lacking if figure not in explained]
            marks.append(mark)
        if sources and not self._is_answer:
            # If it is no more than the user's guess, the answer may not repeat it unmarked.
            self._need_no_source -= {(figure.value, figure.unit) for figure in lacking}
        else:
            lacking = [f for f in lacking if self._need_no_source.isdisjoint(f.meanings)]
            if len(claim.split()) > 3:  # "3 points follow" needs no source
                lacking = [figure for figure in lacking if len(figure.text) > 1]
        if lacking:
            texts = ", ".join(figure.text for figure in lacking)
            raise Unverified(f"no quote{' of that source' if sources else ''} has {texts}")
        return f"{self._labels['derived']}: {'; '.join(dict.fromkeys(marks))}" if marks else ""

    def _work_out(
        self, formula: str | None, stated: list[Figure], near: Sequence[str]
    ) -> tuple[list[Figure], str]:
        """The figures that the formula accounts for, and what the reader is told of them."""
        try:
            worked = evaluate(formula or "", self._figures(self._quotes_of(near)))
        except ToolException:
            return stated, self._labels["unchecked"]
        if not (results := [figure for figure in stated if worked.gives(figure)]):
            raise Unverified(f"{formula} gives {worked.value:f}")
        if worked.unknown or not worked.inputs:
            return results, self._labels["unchecked"]
        self._need_no_source |= {(figure.value, figure.unit) for figure in results}
        return results, str(formula).replace("*", "×").replace(" - ", " − ")

    def _quotes_of(self, sources: Sequence[str]) -> str:
        return "\n".join(self._quotes[source] for source in sources or self._quotes)


def _marked(claim: str, mark: str) -> str:
    """The mark goes before the full stop."""
    ending = _ENDING.search(claim)
    at = ending.start() if ending else len(claim)
    return f"{claim[:at]} ({mark}){claim[at:]}" if mark else claim
