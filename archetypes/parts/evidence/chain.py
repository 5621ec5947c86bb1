"""Self-ask's chain of facts, and the check of each one against what the tools gave."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, Literal

from langchain_core.tools import ToolException
from pydantic import BaseModel

from archetypes.kit import Call, Run, Step, is_marked, to_json
from archetypes.parts.evidence.figures import Figures, stated_in, with_plain_figures
from archetypes.parts.evidence.formulas import evaluate, unknown_among
from archetypes.parts.evidence.quotes import Quotable, contains
from archetypes.parts.evidence.results import (
    Result,
    call_text,
    calls_made,
    results_seen,
    said_by_user,
)
from archetypes.parts.evidence.sources import is_empty, meant_by

Support = Literal[
    "quoted", "derived", "unchecked", "from image", "unsupported", "not found", "open"
]
Verdict = tuple[Support, str | None]
# A shorter result costs less to send again than to ask for again.
LONG_RESULT_CHARS = 4000
# So many of the latest facts outlast their turn. Older ones go in batches, which saves storage.
FACTS_KEPT = 50
_NO_FACT = "Which figures of the answer are in no fact?"


class Link(BaseModel):
    """A question, its answer, and what that rests on."""

    id: int
    turn: int = 1
    question: str
    answer: str | list[str] | None = None
    support: Support = "open"
    why: str | None = None  # it is unchecked or unsupported
    passage: str | None = None
    source: str | None = None
    call: Call | None = None
    formula: str | None = None
    derived_from: list[int] = []

    @property
    def is_checked(self) -> bool:
        return self.support in ("quoted", "derived")

    @property
    def stands(self) -> bool:
        return self.support not in ("unsupported", "not found", "open")

    @property
    def is_miscalculated(self) -> bool:
        return bool(self.formula) and self.support == "unsupported"

    @property
    def values(self) -> list[str]:
        return [self.answer] if isinstance(self.answer, str) else self.answer or []

    def __str__(self) -> str:
        """Without the passage, which the model has read already."""
        basis = ": ".join(filter(None, [self.support, self.why or self.formula]))
        if self.call and not self.stands:
            basis += f", {call_text(self.call)}"
        answer = "" if self.answer is None else f" {to_json(self.answer)}"
        return f"{self.id}. {self.question}{answer} ({basis})"


class Chain(BaseModel):
    """Ids count on through the thread, so a link may rest on those of earlier turns."""

    links: list[Link] = []  # this turn's
    waiting: dict[str, int] = {}  # the link that each of the latest calls is for
    earlier: list[Link] = []
    recalled: list[int] = []  # the earlier links that this turn has used
    turn: int = 1
    first_id: int = 1

    def __str__(self) -> str:
        return "\n".join(map(str, [*self.earlier, *self.links]))

    def for_next_turn(self) -> "Chain":
        settled = (k for k in self.links if k.stands or k.support == "not found")
        facts = [*self.earlier, *(link for link in settled if link.question != _NO_FACT)]
        kept = facts[-FACTS_KEPT:] if len(facts) > 2 * FACTS_KEPT else facts
        earlier = self._with_their_grounds(link.id for link in kept)
        return Chain(earlier=earlier, turn=self.turn + 1, first_id=self.first_id + len(self.links))

    def behind_the_answer(self) -> list[Link]:
        """This turn's links, after the earlier ones that it has built on."""
        return self._with_their_grounds([*self.recalled, *(link.id for link in self.links)])

    def add(self, question: str) -> Link:
        self.links.append(
            Link(id=self.first_id + len(self.links), turn=self.turn, question=question)
        )
        return self.links[-1]

    def add_lookups(self, run: Run) -> None:
        """Records each call as it ran, since a reviewer or middleware may have edited it."""
        made = calls_made(run)
        for call_id, number in self.waiting.items():
            if (step := made.get(call_id)) and (call := step["call"]):
                link, text = self.links[number - self.first_id], step["result"] or ""
                link.call, link.source = call, call_text(call)
                is_nothing = not step["ok"] or (text and is_empty(text))  # an image has no text
                if is_nothing and run.effect(call["name"]) == "read":
                    link.support = "not found"

    def check_and_add(self, facts: Sequence[Any], run: Run, left_out: Sequence[str]) -> list[Link]:
        """Files and traces each of the asker's facts. A checked one is never written over."""
        results = results_seen(run, left_out) if facts else []
        filed: dict[int, Link] = {}
        moved: dict[int, int] = {}  # from the model's id to ours
        for fact in facts:
            if again := self._earlier_link_for(fact):
                self.recalled.append(again.id)
                moved[fact.id] = again.id
                continue
            link = self._link_for(fact)
            is_known = link and link.is_checked and link.answer == fact.answer
            if not link or (not is_known and (link.is_checked or link.id in filed)):
                earlier, link = link, self.add(link.question if link else "")
                link.call = earlier.call if earlier else None
            if not is_known:
                link.question, link.answer = fact.question or link.question, fact.answer
                link.formula, link.passage = fact.formula or None, None
                link.derived_from = [moved.get(number, number) for number in fact.derived_from]
                link.support, link.why = self._check(link, fact, results, run)
                filed[link.id] = link
                run.note(f'{link}: "{link.passage}"' if link.passage else str(link))
            if fact.id is not None:
                moved[fact.id] = link.id
        return list(filed.values())

    def trace_to_facts(self, answer: str, run: Run) -> None:
        """Recalls the earlier facts that it repeats. Its figures in no fact get a last link."""
        links, words = self.behind_the_answer(), Quotable(answer)
        stated = stated_in(_without_names_of_sources(answer, [*self.earlier, *self.links]))
        figures = _figures_in(links, said_by_user(run)).lacking(stated)
        values = {value for link in links for value in link.values}
        # First the facts that state a figure, and then those that only have it in their passage.
        for figures_of, link in product([_figures_of, _figures_in], reversed(self.earlier)):
            others = figures_of([link]).lacking(figures) if figures else []
            if others != figures or any(words.find(v) for v in link.values if v not in values):
                self.recalled.append(link.id)
                figures, values = others, values | {*link.values}
        if figures and (self.links or self.earlier):
            link = self.add(_NO_FACT)
            link.answer, link.support = [figure.text for figure in figures], "unchecked"
            run.note(str(link))

    def long_results_quoted(self, steps: Sequence[Step]) -> list[str]:
        """Their calls' ids. The model has taken what it needs from these."""
        quoted = {k.call["id"] for k in self.links if k.call and k.passage and k.stands}
        long = (s["call"] for s in steps if len(s["result"] or "") > LONG_RESULT_CHARS)
        return [call["id"] for call in long if call and call["id"] in quoted]

    def why_unanswered(self, run: Run) -> str | None:
        confirmed = [link.answer for link in [*self.earlier, *self.links] if link.is_checked]
        for link in self.links:
            if link.support == "unsupported" and link.answer not in confirmed:
                return f"fact {link.id} of the chain is unsupported: {link.why}"
        # A turn that may have changed something was not only a search.
        calls = (step["call"] for step in run.steps if step["ok"])
        acted = any(call and run.effect(call["name"]) != "read" for call in calls)
        found_nothing = self.links and all(link.support == "not found" for link in self.links)
        return "no lookup gave evidence" if found_nothing and not acted else None

    def _with_their_grounds(self, ids: Iterable[int]) -> list[Link]:
        every = {link.id: link for link in [*self.earlier, *self.links]}
        wanted, found = list(ids), set()
        while wanted:
            if (number := wanted.pop()) in every and number not in found:
                found.add(number)
                wanted += every[number].derived_from
        return [link for link in every.values() if link.id in found]

    def _earlier_link_for(self, fact: Any) -> Link | None:
        """The one that a fact only states again. A quote may be from a new lookup, though."""
        if fact.quote and any(link.support == "open" for link in self.links):
            return None
        same = (k for k in self.earlier if (k.id, k.answer) == (fact.id, fact.answer))
        return next((link for link in same if link.is_checked), None)

    def _link_for(self, fact: Any) -> Link | None:
        """An id of an earlier turn is set aside: the model has begun to count anew."""
        if fact.id is not None and not 0 < fact.id < self.first_id:
            return next((link for link in self.links if link.id == fact.id), None)
        if fact.question:
            return next((k for k in reversed(self.links) if k.question == fact.question), None)
        unanswered = (link for link in self.links if link.support == "open")
        return None if fact.derived_from else next(unanswered, None)

    def _check(self, link: Link, fact: Any, results: Sequence[Result], run: Run) -> Verdict:
        """What the link rests on, and why on no more. Its own lookup is searched first."""
        if link.answer is None:
            return "not found", None
        own = [result for result in results if result.call == link.call]
        others = [other for other in [*self.earlier, *self.links] if other is not link]
        quoted = _find_passage(link, fact, [*own, *results])
        result = quoted or next(iter(own), None)
        link.formula = link.formula or (result.formula if result else None)
        read = _check_passage(link) if quoted else None
        if link.formula or (link.derived_from and read != ("quoted", None)):
            return _check_worked(link, others, run)
        if quoted and read:
            inputs = quoted.inputs if read[0] == "quoted" and stated_in(str(link.answer)) else []
            if unknown := _figures_of(others, said_by_user(run)).lacking(inputs):
                return "unchecked", f"its call was given {unknown[0].text}, which is in no fact"
            return read
        if link.answer == [] and result and is_empty(result.text):
            link.passage = result.text
            return "quoted", None
        if image := next((result for result in own or results if result.has_image), None):
            link.source, link.call = call_text(image.call), image.call
            return "from image", None
        if fact.quote:
            return "unsupported", f"its quote is not in {fact.source or 'any result'}"
        tool = result.call["name"] if result else ""
        is_of_a_write = is_marked(run.tools.get(tool)) and run.effect(tool) != "read"
        return "unchecked" if is_of_a_write else "unsupported", "it has no quote"


def _find_passage(link: Link, fact: Any, results: Sequence[Result]) -> Result | None:
    """Gives the link the passage for the fact's quote, and returns the result that has it."""
    meant = set(meant_by(fact.source, [source for result in results for source in result.sources]))
    for result in results:
        if here := [s for s in result.sources if s in meant and s.passage(fact.quote)]:
            # A list may be quoted by its two ends.
            link.passage = here[0].passage(fact.quote, fills_gaps=isinstance(link.answer, list))
            link.call = result.call
            link.source = here[0].id if len(here) == 1 else call_text(result.call)
            return result
    return None


def _check_passage(link: Link) -> Verdict:
    passage = link.passage or ""
    if lacking := Figures(passage).lacking(stated_in("\n".join(link.values))):
        return "unsupported", f"its passage does not have {lacking[0].text}"
    plain = with_plain_figures(passage)
    held = [contains(passage, v) or contains(plain, with_plain_figures(v)) for v in link.values]
    return ("quoted", None) if held and all(held) else ("unchecked", "not its passage's words")


def _check_worked(link: Link, others: Sequence[Link], run: Run) -> Verdict:
    named = [other for other in others if other.id in link.derived_from]
    sound = [other for other in named if other.support not in ("unsupported", "open")]
    if len(sound) < len(set(link.derived_from)):
        return "unsupported", "it is derived from a fact that has no support"
    if not link.formula:
        return "unchecked", "it was worked out with no formula"
    try:
        worked = evaluate(link.formula, _figures_of([*named, *reversed(others)], said_by_user(run)))
    except ToolException as error:
        return "unchecked", f"its formula has no value. {error}"
    stated = Figures("\n".join(link.values)).all
    if len(stated) != 1 or not worked.gives(stated[0]):
        is_wrong = stated and not any(map(worked.gives, stated))
        return "unsupported" if is_wrong else "unchecked", f"its formula gives {worked.text}"
    if worked.unknown or not worked.inputs:
        return "unchecked", f"{', '.join(worked.unknown) or link.formula} is in no checked fact"
    # Each input leads to a link: one that the model named, or else the latest that has it.
    inputs = unknown_among(worked.inputs, _figures_of(named, said_by_user(run)))
    for other in reversed(others):
        if inputs and (rest := unknown_among(inputs, _figures_of([other]))) != inputs:
            link.derived_from, inputs = sorted([*link.derived_from, other.id]), rest
    return "derived", None


def _without_names_of_sources(text: str, links: Sequence[Link]) -> str:
    """As "INV-17" for the file `inv-17.pdf`. Such a name states no figure."""
    ids = [k.source for k in links if k.source and k.call and k.source != call_text(k.call)]
    sources = Quotable("\n".join(ids))
    return re.sub(
        r"\b[^\W\d_][\w-]*\d\b", lambda name: " " if sources.find(name[0]) else name[0], text
    )


def _figures_of(links: Iterable[Link], given: Iterable[str] = ()) -> Figures:
    """Those that a formula may use."""
    return Figures("\n".join([*(v for k in links if k.is_checked for v in k.values), *given]))


def _figures_in(links: Iterable[Link], given: Iterable[str] = ()) -> Figures:
    """Those that an answer may state."""
    return Figures("\n".join([*(t for k in links for t in [*k.values, k.passage or ""]), *given]))
