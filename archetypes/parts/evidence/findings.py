"""Deep research's notebook: who researches what, and the quotes that code has found in sources."""

from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel

from archetypes.kit import Action, Run, Scratch, Step, is_marked
from archetypes.parts.evidence.figures import Figures
from archetypes.parts.evidence.formulas import evaluate
from archetypes.parts.evidence.results import Result, calls_made, said_by_user
from archetypes.parts.evidence.sources import meant_by, own_id, sources_in

MAX_QUERIES = 2  # for one researcher in one round
_ERROR_CHARS = 300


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
        made = calls_made(run)
        return [made[call_id] for call_id in self.results if call_id in made]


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

    def add_researchers(self, subtopics: Iterable[Any]) -> list[str]:
        new = [Researcher(title=s.title, queries=s.queries[:MAX_QUERIES]) for s in subtopics]
        self.researchers += new
        return [researcher.title for researcher in new]

    def drop_those_over_the_limits(self, readers: int, calls: int) -> None:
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

    def share_results(self, run: Run) -> list[Researcher]:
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

    def keep_quotes(self, researcher: Researcher, run: Run, excerpts: Iterable[Any]) -> None:
        """Keeps the source's own sentences for each quote that it holds, word for word."""
        known, sources = Figures("\n".join([*self.quotes().values(), *said_by_user(run)])), []
        for step in researcher.steps(run):
            if step["ok"] and (call := step["call"]):
                result = Result(call, run.as_shown(step))
                # A calculator's result is only as good as its inputs.
                if not ((formula := result.formula) and evaluate(formula, known).unknown):
                    sources += sources_in(result.text, call["name"])
        for excerpt in excerpts:
            holders = [s for s in meant_by(excerpt.source, sources) if s.passage(excerpt.quote)]
            if not holders:
                run.note(f'Not in {excerpt.source or "any source"}, so not kept: "{excerpt.quote}"')
            for source in holders:
                filed = own_id(source, self.sources)
                passage = source.passage(excerpt.quote).removeprefix(f"{source.title}: ")
                if source.title not in ("", "Untitled"):
                    self.titles[filed] = source.title
                if all((filed, passage) != (f.source, f.passage) for f in researcher.findings):
                    finding = Finding(source=filed, passage=passage, reliable=excerpt.reliable)
                    researcher.findings.append(finding)

    def quotes(self) -> dict[str, str]:
        """All that each source is known to say."""
        said = {finding.source: self.titles.get(finding.source, "") for finding in self.findings}
        for finding in self.findings:
            said[finding.source] += f"\n{finding.passage}"
        return said

    def findings_as_text(self) -> str:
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
