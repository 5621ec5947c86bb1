"""Self-ask's chain of facts, and the check of each one against what the tools gave."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from langchain_core.messages import ToolMessage
from pydantic import BaseModel, Field, field_validator

from archetypes.kit import Call, Decision, Run, Step, to_json
from archetypes.parts.evidence.quotes import Quotable, readable, sentences, with_line_breaks
from archetypes.parts.evidence.sources import (
    contains,
    has_figures,
    is_empty,
    rests_on,
    sources_in,
    words,
)

Support = Literal[
    "quoted", "paraphrased", "derived", "from image", "unsupported", "not found", "open"
]
Value = str | list[str] | None
# A shorter result costs less to send again than to ask for again.
LONG_RESULT_CHARS = 4000
_RECEIPT_WORDS = 3
_LIST_NUMBER = re.compile(r"^\s*\d+[.)] ", re.MULTILINE)


def call_text(call: Call) -> str:
    return f"{call['name']}({to_json(call['args'])})"


@dataclass
class Result:
    """A tool's result as the model saw it. One from an earlier turn has no `call`."""

    text: str
    name: str
    call: Call | None
    has_image: bool
    is_receipt: bool = False  # a write's "ok", which says little without its call

    @cached_property
    def quotable(self) -> Quotable:
        return Quotable(self.text)

    def confirms(self, answer: str, quote: str) -> bool:
        is_quoted = not quote or contains(self.text, quote)
        return self.is_receipt and is_quoted and has_figures(f"{self.name} {self.text}", answer)

    def source_of(self, passage: str) -> str:
        """The document's id or URL, if the result gives one, or else the call."""
        found = sources_in(self.text, self.name)
        return next((each.id for each in found if contains(each.text, passage)), self.name)


def calls_made(run: Run) -> dict[str, Step]:
    """This turn's, by id. A result that `update_state` gave is there until the next batch."""
    return {step["call"]["id"]: step for step in [*run.steps, *run.results] if step["call"]}


def results_seen(run: Run, hidden: Sequence[str] = ()) -> list[Result]:
    """What tools gave in the last request, latest first. A call that never ran gave nothing."""
    steps = calls_made(run)
    seen = []
    for message in reversed(run.messages):
        if not isinstance(message, ToolMessage) or message.tool_call_id in hidden:
            continue
        has_image = any(block["type"] in ("image", "file") for block in message.content_blocks)
        step = steps.get(message.tool_call_id)
        if step and (call := step["call"]) and step["problem"] in (None, "failed"):
            text, wrote = run.as_shown(step), step["ok"] and run.effect(call["name"]) != "read"
            is_receipt = wrote and len(words(text)) <= _RECEIPT_WORDS
            seen.append(Result(text, call_text(call), call, has_image, is_receipt))
        elif not step and message.status != "error":
            seen.append(Result(run.as_shown(message), message.name or "a tool", None, has_image))
    return seen


class Fact(Decision):
    id: int | None = Field(None, description="number")
    question: str = ""
    answer: Value = Field(description="value")
    quote: str = ""
    derived_from: list[int] = Field([], description="id")

    @field_validator("answer", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        """A value that is copied from a record may be `true`, or an object."""
        if isinstance(value, list):
            return [item if isinstance(item, str) else to_json(item) for item in value]
        return to_json(value) if isinstance(value, bool | dict) else value


class Link(BaseModel):
    """A question, its answer, and what that rests on."""

    id: int
    question: str
    answer: Value = None
    support: Support = "open"
    passage: str | None = None
    source: str | None = None
    call: Call | None = None
    derived_from: list[int] = []

    @property
    def is_supported(self) -> bool:
        return self.support not in ("unsupported", "not found", "open")

    @property
    def answer_text(self) -> str:
        return "; ".join(self.answer) if isinstance(self.answer, list) else self.answer or ""

    def __str__(self) -> str:
        """Without the passage, which the model has read already."""
        basis: str = self.support
        if self.support == "derived":
            basis = f"derived from {', '.join(map(str, self.derived_from))}"
        elif self.call and not self.is_supported:
            basis = f"{basis}, {call_text(self.call)}"
        answer = "" if self.answer is None else f" {to_json(self.answer)}"
        return f"{self.id}. {self.question}{answer} ({basis})"

    def with_passage(self) -> str:
        return f'{self}: "{self.passage}"' if self.passage else str(self)

    def check(self, quote: str, results: Sequence[Result], chain: Sequence["Link"]) -> None:
        """Decides what the answer rests on. This link's own lookup is searched first."""
        self.support, self.passage = "not found" if self.answer is None else "unsupported", None
        if self.answer is None:
            return
        own = [result for result in results if self.call and result.call == self.call]
        if self.answer == [] and own and is_empty(own[0].text):
            self.support, self.passage = "quoted", own[0].text
            return
        if quote and any(self._is_in(result, quote) for result in [*own, *results]):
            return
        supported = {link.id for link in chain if link.is_supported or link.support == "not found"}
        if self.derived_from:
            is_sound = supported.issuperset(self.derived_from)
            if is_sound and any(chain[number - 1].is_supported for number in self.derived_from):
                self.support = "derived"
        elif image := next((result for result in own or results if result.has_image), None):
            self.support, self.source, self.call = "from image", image.name, image.call
        elif own and own[0].confirms(self.answer_text, quote):
            self.support, self.passage = "paraphrased", own[0].text

    def _is_in(self, result: Result, quote: str) -> bool:
        if not (spans := result.quotable.find(quote)):
            return False
        text, whole = result.quotable.text, (spans[0][0], spans[-1][1])
        # A list may be quoted by its two ends. One value must be in the words that were quoted.
        parts = [whole] if isinstance(self.answer, list) else spans
        quoted = with_line_breaks("\n".join(text[start:end] for start, end in parts))
        passage, answer = text[slice(*whole)], with_line_breaks(self.answer_text)
        terms = {word for word in words(answer) if not word.isdigit()}
        if terms <= set(words(quoted)) and has_figures(quoted, answer):
            self.support = "quoted"
        elif rests_on(quoted, answer):
            self.support = "paraphrased"
        else:
            return False
        self.passage, self.source, self.call = passage, result.source_of(passage), result.call
        return True


class Chain(BaseModel):
    """A link's id is its place here, from 1."""

    links: list[Link] = []
    waiting: dict[str, int] = {}  # the link that each of the latest calls is for

    def __str__(self) -> str:
        return "\n".join(map(str, self.links))

    @property
    def facts(self) -> list[Link]:
        return [link for link in self.links if link.is_supported]

    def add(self, question: str) -> Link:
        self.links.append(Link(id=len(self.links) + 1, question=question))
        return self.links[-1]

    def add_lookups(self, run: Run) -> None:
        """Records each call as it ran, since a reviewer or middleware may have edited it."""
        made = calls_made(run)
        for call_id, number in self.waiting.items():
            if (step := made.get(call_id)) and (call := step["call"]):
                link, text = self.links[number - 1], step["result"] or ""
                link.call, link.source = call, call_text(call)
                is_nothing = not step["ok"] or (text and is_empty(text))  # an image has no text
                if is_nothing and run.effect(call["name"]) == "read":
                    link.support = "not found"

    def add_facts(self, facts: Sequence[Fact], results: Sequence[Result]) -> list[Link]:
        """Checks and files each fact. One that has support is never written over."""
        filed: dict[int, Link] = {}
        moved: dict[int, int] = {}  # from the model's id to ours
        for fact in facts:
            link = self._link_for(fact)
            is_known = link and link.is_supported and link.answer == fact.answer
            if not link or (not is_known and (link.is_supported or link.id in filed)):
                earlier, link = link, self.add(link.question if link else "")
                link.call = earlier.call if earlier else None
            if not is_known:
                link.question, link.answer = fact.question or link.question, fact.answer
                link.derived_from = [moved.get(number, number) for number in fact.derived_from]
                link.check(fact.quote, results, self.links)
                filed[link.id] = link
            if fact.id is not None:
                moved[fact.id] = link.id
        return list(filed.values())

    def _link_for(self, fact: Fact) -> Link | None:
        if fact.id is not None:
            return self.links[fact.id - 1] if 1 <= fact.id <= len(self.links) else None
        if fact.question:
            return next((k for k in reversed(self.links) if k.question == fact.question), None)
        unanswered = (link for link in self.links if link.support == "open")
        return None if fact.derived_from else next(unanswered, None)

    def long_results_quoted(self, steps: Sequence[Step]) -> list[str]:
        """Their calls' ids. The model has taken what it needs from these."""
        quoted = {link.call["id"] for link in self.facts if link.call and link.passage}
        long = (s["call"] for s in steps if len(s["result"] or "") > LONG_RESULT_CHARS)
        return [call["id"] for call in long if call and call["id"] in quoted]

    def doubt_about(self, answer: str, run: Run) -> str | None:
        """Why the chain does not bear the answer out, if it does not."""
        confirmed = [link.answer for link in self.facts]
        for link in self.links:
            values = link.answer if isinstance(link.answer, list) else [link.answer_text]
            is_used = not confirmed or any(contains(answer, value) for value in values)
            if link.support == "unsupported" and is_used and link.answer not in confirmed:
                return f"no passage supports fact {link.id} of the chain"
        # A turn that may have changed something was not only a search.
        acted = any(
            s["ok"] and run.effect(c["name"]) != "read" for s in run.steps if (c := s["call"])
        )
        found_nothing = self.links and all(link.support == "not found" for link in self.links)
        return "no lookup gave evidence" if found_nothing and not acted else None

    def mark_leaps(self, answer: str, run: Run) -> None:
        """Adds the answer's sentences that have a name or number that no fact or message has."""
        known = "\n".join(f"{k.question}\n{k.answer_text}\n{k.source}" for k in self.facts)
        claims = sentences(_LIST_NUMBER.sub("", answer))
        # Beside other sentences, one word is a "Sure!" and no name.
        claims = [each for each in claims if len(claims) == 1 or not each[:-1].isalpha()]
        if not known or not (claims := [each for each in claims if not rests_on(known, each)]):
            return
        known += with_line_breaks(readable("".join(f"\n{m.text}" for m in run.messages)))
        if leaps := [each for each in claims if not rests_on(known, each)]:
            link = self.add("What does the answer say beyond the facts?")
            link.answer, link.support = leaps, "unsupported"
            run.note(str(link))
