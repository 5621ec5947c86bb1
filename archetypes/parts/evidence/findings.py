"""Deep research's notebook: who researches what, and the quotes that code has found in sources."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from archetypes.kit import Action, Run, Scratch, Step, is_marked
from archetypes.parts.evidence.sources import (
    Source,
    contains,
    find_passage,
    merge_sources,
    sources_in,
)

MAX_QUERIES = 2  # for one researcher in one round
_ERROR_CHARS = 300
# `Title: text`. A title may hold a colon itself, if it ends the line or has capitals on both sides.
_TITLE = re.compile(
    r"([^\n]{1,200}):\n|([^\n:]{1,40}: (?:[A-Z][^\s.:]* (?:[a-z]{1,4} ){0,2})+[A-Z][^\s.:]*): "
    r"|([^\n]{1,200}?): "
)


class Finding(BaseModel):
    source: str
    passage: str
    reliable: bool


class Researcher(BaseModel):
    title: str
    queries: list[Action]  # none left means done
    hypothesis: str = ""
    results: list[str] = []  # the ids of its calls
    findings: list[Finding] = []
    rounds: int = 0
    gave_up: bool = False

    def task(self, is_last_round: bool = False) -> str:
        lines = [f"Your subtopic: {self.title}"]
        if self.hypothesis:
            lines.append(f"Your hypothesis so far: {self.hypothesis}")
        if self.findings:
            lines += ["You have quoted these already:", *(f.passage for f in self.findings)]
        return "\n".join([*lines, *["No further call can be made for it."] * is_last_round])

    def conclude(self, hypothesis: str, queries: Sequence[Action] = ()) -> None:
        self.hypothesis, self.queries = hypothesis, list(queries[:MAX_QUERIES])

    def steps(self, run: Run) -> list[Step]:
        latest = {step["call"]["id"]: step for step in [*run.steps, *run.results] if step["call"]}
        return [latest[call_id] for call_id in self.results if call_id in latest]


class Notebook(Scratch):
    researchers: list[Researcher] = []
    sources: dict[str, str] = {}  # the quoted texts that have no address, by id
    titles: dict[str, str] = {}
    changes: list[str] = []  # the calls that every role must see: writes, and those edited
    failures: list[str] = []
    gap_rounds: int = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for researcher in self.researchers for finding in researcher.findings]

    @property
    def queries(self) -> list[Action]:
        """This round's. Researchers who want the same call share it."""
        wanted = [query for researcher in self.researchers for query in researcher.queries]
        return [query for n, query in enumerate(wanted) if query not in wanted[:n]]

    def assign(self, subtopics: Iterable[Any]) -> list[str]:
        new = [Researcher(title=s.title, queries=s.queries[:MAX_QUERIES]) for s in subtopics]
        self.researchers += new
        return [researcher.title for researcher in new]

    def fit_round(self, readers: int, calls: int) -> None:
        """The very first goes ahead whatever is left: with nothing read, there is no report."""
        taken: list[Action] = []
        for researcher in (r for r in self.researchers if r.queries):
            new = [query for query in researcher.queries if query not in taken]
            is_first = researcher is self.researchers[0] and not researcher.rounds
            if is_first or (readers > 0 and len(taken) + len(new) <= calls):
                taken, readers = taken + new, readers - 1
            else:
                self.give_up(researcher, "not finished within the limits")

    def give_up(self, researcher: Researcher, why: str) -> None:
        researcher.queries, researcher.gave_up = [], True
        self.failures.append(f"{researcher.title}: {why[:_ERROR_CHARS]}")

    def hand_out(self, run: Run) -> list[Researcher]:
        """Gives the round's results to those who asked for them, and returns those."""
        readers = [researcher for researcher in self.researchers if researcher.queries]
        for query, result in zip(self.queries, run.results, strict=False):
            if not (call := result["call"]):
                continue
            for researcher in (r for r in readers if query in r.queries):
                researcher.results.append(call["id"])
            is_write = is_marked(run.tools.get(call["name"])) and run.effect(call["name"]) != "read"
            if is_write or (call["name"], call["args"]) != (query.tool, query.args):
                self.changes.append(call["id"])
        for researcher in readers:
            researcher.rounds += 1
        return readers

    def note_failed_calls(self, researcher: Researcher, run: Run) -> None:
        for step in researcher.steps(run):
            if (call := step["call"]) and not step["ok"]:
                error = run.as_shown(step)[:_ERROR_CHARS]
                line = f"{researcher.title}: {call['name']} failed: {error}"
                self.failures += [line] * (line not in self.failures)

    def keep_quotes(self, researcher: Researcher, run: Run, quotes: Mapping[str, bool]) -> None:
        """Keeps the source's own sentences for each quote that is found in what it was shown."""
        sources = [each for step in researcher.steps(run) for each in _titled_sources(step, run)]
        for quote, reliable in quotes.items():
            # Two sources may differ in one figure, so an exact match goes before a loose one.
            for source, title in sorted(sources, key=lambda s: not contains(s[0].text, quote)):
                if not (passage := find_passage(quote, source.text)):
                    continue
                if all(passage != known.passage for known in researcher.findings):
                    filed = self._file(source, title)
                    researcher.findings.append(
                        Finding(source=filed, passage=passage, reliable=reliable)
                    )
                break

    def _file(self, source: Source, title: str) -> str:
        """Returns its id. A page and its snippet are one source; two results of a tool are two."""
        if not re.match(r"https?://", source.id):
            [source] = merge_sources(self.sources, [source])
        if len(title) > len(self.titles.get(source.id, "")):
            self.titles[source.id] = title
        return source.id

    def quotes(self) -> dict[str, str]:
        """All that each source is known to say."""
        said = {finding.source: self.titles.get(finding.source, "") for finding in self.findings}
        for finding in self.findings:
            said[finding.source] += f"\n{finding.passage}"
        return said

    def digest(self) -> str:
        """The findings by subtopic, for the roles that do not read the results."""
        lines = ["Findings. Each is a quote, after the id of its source."]
        for researcher in self.researchers:
            lines += ["", f"Subtopic: {researcher.title}"]
            for finding in researcher.findings:
                doubt = "" if finding.reliable else " (judged unreliable)"
                lines.append(f"[{finding.source}] {finding.passage}{doubt}")
            lines += ["No quote was found."] * (not researcher.findings)
            if researcher.hypothesis:
                lines.append(f"The researcher's view, which is no source: {researcher.hypothesis}")
        titles = [f"[{each}] {self.titles[each]}" for each in self.quotes() if each in self.titles]
        for heading, more in (("Titles:", titles), ("What went wrong:", self.failures)):
            lines += ["", heading, *more] if more else []
        return "\n".join(lines)


def _titled_sources(step: Step, run: Run) -> list[tuple[Source, str]]:
    if not step["ok"] or not (call := step["call"]):
        return []
    result = run.as_shown(step)
    sources = sources_in(result, fallback_id=call["name"])
    if sources and result.startswith(f"[{sources[0].id}] "):
        return [(source, _title_of(source.text)) for source in sources]
    with suppress(ValueError, RecursionError, TypeError, KeyError, AttributeError):
        data = json.loads(result)
        items = data["results"] if isinstance(data, dict) else data
        titles = [str(item.get("title") or "")[:200] for item in items]
        return list(zip(sources, titles, strict=True))
    return [(source, "") for source in sources]


def _title_of(text: str) -> str:
    found = _TITLE.match(text)
    title = next(filter(None, found.groups())) if found else ""
    return "" if title == "Untitled" else title
