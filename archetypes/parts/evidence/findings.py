"""Deep research's notebook: who researches what, and the quotes that code has found in sources."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from archetypes.kit import Action, Run, Scratch, Step
from archetypes.parts.evidence.figures import Figures
from archetypes.parts.evidence.formulas import evaluate
from archetypes.parts.evidence.results import Result, calls_made, said_by_user
from archetypes.parts.evidence.sources import Source, meant_by, own_id, sources_in

_SECTION_NUMBER = re.compile(r"(?:^|> )\d\d?(?:\.\d+)*\.? ")


class Finding(BaseModel):
    id: str
    source: str
    passage: str
    reliable: bool = True
    title: str = ""
    file: str = ""
    section: str = ""
    table: str = ""  # the caption and header above a row

    @property
    def text(self) -> str:
        """All that a reader is shown of it, and so all that may bear out a claim."""
        section = _SECTION_NUMBER.sub("", self.section)
        return "\n".join([self.title, section, self.table, self.passage])


class Researcher(BaseModel):
    title: str
    queries: list[Action]  # none left means done
    hypothesis: str = ""
    results: list[str] = []  # the ids of its calls
    findings: list[Finding] = []
    rounds: int = 0
    gave_up: bool = False
    is_earlier: bool = False  # of an earlier turn
    unused: int = 0  # by so many reports in a row

    def steps(self, run: Run) -> list[Step]:
        made = calls_made(run)
        return [made[call_id] for call_id in self.results if call_id in made]


class Notebook(Scratch):
    researchers: list[Researcher] = []
    sources: dict[str, str] = {}  # the quoted texts that have no address, by id
    quoted: int = 0  # so far on this thread
    failures: list[str] = []  # each starts with its subtopic

    @property
    def findings(self) -> list[Finding]:
        return [*{f.id: f for researcher in self.researchers for f in researcher.findings}.values()]

    @property
    def of_this_turn(self) -> list[Researcher]:
        return [researcher for researcher in self.researchers if not researcher.is_earlier]

    def keep_quotes(self, researcher: Researcher, run: Run, excerpts: Iterable[Any]) -> None:
        """Keeps the source's own sentences for each quote that it holds, word for word."""
        sources = self._read_by(researcher, run)
        for excerpt in excerpts:
            holders = [s for s in meant_by(excerpt.source, sources) if s.passage(excerpt.quote)]
            if not holders:
                run.note(f'Not in {excerpt.source or "any source"}, so not kept: "{excerpt.quote}"')
            for source in holders:
                filed = own_id(source, self.sources)
                passage = source.passage(excerpt.quote).removeprefix(f"{source.title}: ")
                same = [f.id for f in self.findings if (f.source, f.passage) == (filed, passage)]
                self.quoted += not same
                finding = Finding(
                    id=same[0] if same else f"quote{self.quoted}",
                    source=filed,
                    passage=passage,
                    reliable=excerpt.reliable,
                    title="" if source.title == "Untitled" else source.title,
                    file=source.file or re.sub(r"#page=\d.*", "", source.id),
                )
                finding.section, finding.table = source.above(passage)
                if all(finding.id != known.id for known in researcher.findings):
                    researcher.findings.append(finding)

    def _read_by(self, researcher: Researcher, run: Run) -> list[Source]:
        known = Figures("\n".join([*(f.text for f in self.findings), *said_by_user(run)]))
        artifacts = {m.tool_call_id: m.artifact for m in run.messages if m.type == "tool"}
        sources = []
        for step in researcher.steps(run):
            if step["ok"] and (call := step["call"]):
                result = Result(call, run.as_shown(step))
                # A calculator's result is only as good as its inputs.
                if not ((formula := result.formula) and evaluate(formula, known).unknown):
                    sources += sources_in(result.text, call["name"], artifacts.get(call["id"]))
        return sources
