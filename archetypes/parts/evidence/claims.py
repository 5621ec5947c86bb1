"""Holds each claim of a draft against the quotes that it cites, and numbers the citations.

A claim is the text before a citation, back to the start of its sentence or the citation before.
It keeps its citation if that source's quotes hold its figures and its direct quotations, and each
number leads to one quote. What it means is for the critic to judge.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import zip_longest

import regex
from langchain_core.tools import ToolException

from archetypes.parts.evidence.citations import CITATION, DERIVED, CitationReader
from archetypes.parts.evidence.figures import Figure, Figures, stated_in
from archetypes.parts.evidence.findings import Finding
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
_NO_OPERAND = regex.compile(r"\b(?:[A-Z]{3}(?= ?\d)|руб\b)\.?|(?<=\p{L})\.")  # "EUR", or "mln."
_QUOTATION_WORDS = 5  # fewer are often a name or a term


class Unverified(Exception):
    """Says why a claim loses its citation."""


class Checker(CitationReader):
    """Rewrites a report by `blocks`, and then the answer that goes with it by `answer`.

    Args:
        findings: A citation names one of them, or a source.
        given: What the user said. Its figures may be repeated, but not under a citation.
        labels: The marks `derived`, `unchecked` and `unverified`, in the report's language.
    """

    def __init__(self, findings: Sequence[Finding], given: str, labels: Mapping[str, str]) -> None:
        self._named = {f.source: [g for g in findings if g.source == f.source] for f in findings}
        self._named |= {finding.id: [finding] for finding in findings}
        super().__init__(self._named, quoted=f"{given} {_text_of(findings)}")
        self.numbered: list[str] = []  # what [1], [2], … stand for
        self.cited: dict[int, Finding] = {}
        self.problems: list[str] = []
        self._findings, self._labels, self._figures = findings, labels, cache(Figures)
        self._need_no_source = {(figure.value, figure.unit) for figure in Figures(given).all}
        self._is_answer = False

    def go_on_from(self, report: str, numbered: Sequence[str]) -> None:
        """For a reply on that report, whose numbers and worked figures it may use."""
        self.blocks(report)
        self.numbered, self.cited, self.problems = list(numbered), {}, []
        self._sources = {str(n): name for n, name in enumerate(numbered, 1)} | self._sources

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
                over = self._names_in(apart + heading)
                unit = f"{heading} {row[0]}" if checked[-1] else heading
                checked[-1].append(cell if is_row_number else self._sentence(cell, over, unit))
        return checked

    def _names_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(each for each in self.held_in(text) if each in self._named))

    def _sentence(self, sentence: str, over: Sequence[str] = (), heading: str = "") -> str:
        pieces = _CITATIONS.split(sentence)
        near = self._names_in(sentence) or over
        claims = zip_longest(pieces[::2], pieces[1::2], pieces[2::2], fillvalue="")
        return "".join(self._claim(*claim, near, heading) for claim in claims)

    def _claim(self, text: str, held: str, rest: str, near: Sequence[str], heading: str) -> str:
        """With no citation of its own, a claim falls under those `near` it."""
        own = self._names_in(held)
        # Under a citation, a figure in a span of code is checked too.
        plain = HELD.sub(lambda m: self.revealed(m[0]).strip("*_~`") if near else "", text)
        plain = URL.sub(" ", plain)
        try:
            mark, holders = self._check(plain, self.held_in(held), own or near, near, heading)
        except Unverified as why:
            self.problems.append(f'"{" ".join(plain.split())}" is marked unverified: {why}.')
            return _marked(text, self._labels["unverified"], rest)
        if self._labels["unchecked"] in mark:
            self.problems.append(f'"{" ".join(plain.split())}" has no formula on its quotes alone.')
        quotes = self._leads_to(own, near, holders) if near and not self._is_answer else []
        self.numbered += [quote.id for quote in quotes if quote.id not in self.numbered]
        cited = {self.numbered.index(quote.id) + 1: quote for quote in quotes}
        self.cited |= cited
        numbers = "".join(f"[{number}]" for number in sorted(cited))
        return _marked(text, mark, rest) + f" {numbers}" * bool(cited)

    def _leads_to(
        self, own: Sequence[str], near: Sequence[str], holders: list[list[Finding]]
    ) -> list[Finding]:
        """The quotes named, and for each figure that they lack, those of their sources with it."""
        named = [self._named[name][0] for name in own or near if len(self._named[name]) == 1]
        added: list[Finding] = []
        for quotes in [*sorted(holders, key=len), *(self._named[name] for name in own)]:
            added += [] if any(quote in named + added for quote in quotes) else quotes
        return [*{quote.id: quote for quote in named * bool(own) + added}.values()]

    def _check(
        self, claim: str, tags: list[str], names: Sequence[str], near: Sequence[str], heading: str
    ) -> tuple[str, list[list[Finding]]]:
        """The claim's mark, if any, and for each of its figures and quotations, who holds it."""
        formulas = [found["formula"] for found in map(DERIVED.fullmatch, tags) if found]
        ids = [tag for tag in tags if not DERIVED.fullmatch(tag)]
        if ids and self._named.keys().isdisjoint(ids):
            raise Unverified(f"no finding is from {', '.join(ids)}")
        quotes, holders = self._of_the_same_sources(names), []
        for quotation in _QUOTATION.findall(claim) if names else ():
            if len(quotation.split()) >= _QUOTATION_WORDS:
                if not contains(_text_of(quotes), quotation):
                    raise Unverified("its quotation is not in that source's quotes")
                holders.append([q for q in quotes if contains(q.text, quotation)] or quotes)

        stated = stated_in(claim, heading)
        marks: list[str] = []
        lacking, used = self._lacking(quotes, stated), list(stated)
        for formula in formulas if stated else ():
            explained, inputs, mark = self._work_out(formula, stated, near)
            lacking = [figure for figure in lacking if figure not in explained]
            used, marks = used + inputs, [*marks, mark]
        if names and not self._is_answer:
            # If it is no more than the user's guess, the answer may not repeat it unmarked.
            self._need_no_source -= {(figure.value, figure.unit) for figure in lacking}
        else:
            lacking = [f for f in lacking if self._need_no_source.isdisjoint(f.meanings)]
            if len(claim.split()) > 3:  # "3 points follow" needs no source
                lacking = [figure for figure in lacking if len(figure.text) > 1]
        if lacking:
            texts = ", ".join(figure.text for figure in lacking)
            raise Unverified(f"no quote{' of that source' if names else ''} has {texts}")
        for figure in (f for f in used if names and not self._lacking(quotes, [f])):
            # A number may be in one quote, and its unit in another.
            holders.append([q for q in quotes if not self._lacking([q], [figure])] or quotes)
        shown = "; ".join(dict.fromkeys(marks))
        return shown and f"{self._labels['derived']}: {shown}", holders

    def _work_out(
        self, formula: str | None, stated: list[Figure], near: Sequence[str]
    ) -> tuple[list[Figure], list[Figure], str]:
        """The figures that the formula accounts for, its inputs, and what the reader is told."""
        known = self._figures(_text_of(self._of_the_same_sources(near)))
        try:
            worked = evaluate(_NO_OPERAND.sub("", formula or ""), known)
        except ToolException:
            return stated, [], self._labels["unchecked"]
        if not (results := [figure for figure in stated if worked.gives(figure)]):
            raise Unverified(f"{formula} gives {worked.text}")
        if worked.unknown or not worked.inputs:
            return results, [], self._labels["unchecked"]
        self._need_no_source |= {(figure.value, figure.unit) for figure in results}
        return results, worked.inputs, str(formula).replace("*", "×").replace(" - ", " − ")

    def _of_the_same_sources(self, names: Sequence[str]) -> list[Finding]:
        sources = {self._named[name][0].source for name in names}
        return [finding for finding in self._findings if finding.source in sources or not names]

    def _lacking(self, quotes: Sequence[Finding], figures: list[Figure]) -> list[Figure]:
        """Each source is read apart, so that the unit of one's table does not scale another's."""
        for source in dict.fromkeys(quote.source for quote in quotes):
            text = _text_of([quote for quote in quotes if quote.source == source])
            figures = figures and self._figures(text).lacking(figures, may_round=True)
        return figures


def _text_of(findings: Sequence[Finding]) -> str:
    return "\n".join(finding.text for finding in findings)


def _marked(claim: str, mark: str, rest: str) -> str:
    """The mark goes before the full stop, unless that ends an abbreviation."""
    at = ending.start() if not rest.strip() and (ending := _ENDING.search(claim)) else len(claim)
    return f"{claim[:at]} ({mark}){claim[at:]}" if mark else claim
