"""Deep research's report: the writer's draft once checked, with its warnings and its sources."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from textwrap import indent, shorten
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import Field

from archetypes.kit import Decision
from archetypes.parts.evidence.citations import place_of
from archetypes.parts.evidence.claims import Checker
from archetypes.parts.evidence.findings import Finding, Notebook
from archetypes.parts.evidence.markdown import as_text

# What code writes in a report, in English and in Russian.
_LABELS = {
    "title": ("Research report", "Отчёт об исследовании"),
    "summary": ("Summary", "Главное"),
    "conflicts": ("Conflicts", "Разногласия"),
    "evidence": ("Evidence", "Цитаты"),
    "missing": ("What is missing", "Чего не хватает"),
    "errors": ("Errors during the research", "Сбои при исследовании"),
    "sources": ("Sources", "Источники"),
    "derived": ("derived", "вычислено"),
    "unchecked": ("not checked", "не проверено"),
    "unverified": ("unverified", "не подтверждено"),
    "unreliable": ("judged unreliable", "ненадёжный источник"),
    "not found": ("nothing was found", "ничего не найдено"),
    "unfinished": ("Not fully researched", "Исследовано не полностью"),
    "no draft": ("No report was written. These are the quotes so far.", "Есть только цитаты."),
    "see report": ("See the report.", "См. отчёт."),
    "rejected": ("The critic rejected this draft", "Критик отклонил этот черновик"),
    "no evidence": ("No source gave evidence for this.", "Источники этого не подтверждают."),
}
_OWN_SOURCE_LIST = re.compile(
    r"#+ (?:sources|references|bibliography|источники|(?:список )?литератур[аы]):?", re.IGNORECASE
)
_LIST = re.compile(r"[-*+] |\d+[.)] |\\?\[")
_PARENTHESES = str.maketrans("[]", "()")


class Draft(Decision):
    report: str = Field(default="", description="the report, in Markdown")
    answer: str = Field(
        description="your reply to the user: the main finding in brief, with no citation",
        min_length=1,
    )

    def __str__(self) -> str:
        return f"answer: {self.answer}"


def labels_for(text: str) -> dict[str, str]:
    """Russian for a text that is largely in its letters. Ids and names are often not."""
    russian, latin = (len(re.findall(letters, text.lower())) for letters in ("[а-яё]", "[a-z]"))
    is_russian = russian > latin / 2 and not re.search("[іїєўјљњћ]", text)
    return {key: label[is_russian] for key, label in _LABELS.items()}


class Checked(NamedTuple):
    blocks: list[str]
    answer: str
    cited: dict[int, Finding]
    problems: list[str]


class Report(Notebook):
    request: str = ""  # the user's last messages
    draft: Draft | None = None
    remark: str = ""  # the planner's reply on an earlier turn's report
    earlier: str = ""  # that report, as its writer drafted it
    numbered: list[str] = []  # what the user saw there as [1], [2], …

    @property
    def labels(self) -> dict[str, str]:
        said = self.draft.answer if self.draft else self.remark
        titles = " ".join(researcher.title for researcher in self.researchers)
        return labels_for(f"{said} {self.request}" if said else titles)

    def checked(self) -> Checked:
        checker = Checker(self.findings, self.request, labels := self.labels)
        blocks, answer = [labels["no draft"]], self.remark
        if draft := self.draft:
            blocks = checker.blocks(_without_source_list(draft.report or draft.answer))
            answer = draft.answer if _is_json(draft.answer) else checker.answer(draft.answer)
        elif answer and not _is_json(answer):
            checker.go_on_from(self.earlier, self.numbered)
            answer = "\n\n".join(checker.blocks(answer) + self._sources(checker.cited))
        return Checked(blocks, answer or labels["see report"], checker.cited, checker.problems)

    def laid_out(self, warning: str) -> dict[str, Any]:
        """A turn that is stopped has the report so far."""
        (blocks, _, cited, _), report = self.checked(), ""
        has_begun = any(each.rounds or each.gave_up for each in self.of_this_turn)
        if self.draft or (has_begun and (self.findings or self.failures)):
            cited = cited or dict(enumerate(self.findings, 1))
            report = self._report(blocks, cited, warning)
        return {"report": report, "citations": [_as_data(*each) for each in sorted(cited.items())]}

    def _report(self, blocks: list[str], cited: Mapping[int, Finding], warning: str) -> str:
        labels = self.labels
        if not blocks or not blocks[0].startswith("# "):
            only = self.researchers[0].title if len(self.researchers) == 1 else labels["title"]
            blocks.insert(0, f"# {as_text(only)}")
        if warning:
            blocks.insert(1, f"> {warning}")
        for heading, lines in self._shortfalls().items():
            if lines:
                blocks += [f"## {labels[heading]}", "\n".join(f"- {as_text(m)}" for m in lines)]
        return "\n\n".join(blocks + self._sources(cited)) + "\n"

    def _shortfalls(self) -> dict[str, list[str]]:
        """A failure on a subtopic that has its quotes is told too, but not as a gap."""
        done = {r.title for r in self.researchers if r.findings and not (r.gave_up or r.queries)}
        lacking = tuple(f"{r.title}: " for r in self.researchers if r.title not in done)
        ended = (r.title for r in self.of_this_turn if not (r.gave_up or r.queries))
        empty = [f"{title}: {self.labels['not found']}" for title in ended if title not in done]
        return {
            "missing": [line for line in self.failures if line.startswith(lacking)] + empty,
            "errors": [line for line in self.failures if not line.startswith(lacking)],
        }

    def _sources(self, cited: Mapping[int, Finding]) -> list[str]:
        # Markdown would count a list with gaps anew.
        form = "{}. " if max(cited, default=0) == len(cited) else "- [{}] "
        entries = [_entry(form.format(n), finding) for n, finding in sorted(cited.items())]
        return [f"## {self.labels['sources']}", "\n".join(entries)] if cited else []


def _entry(marker: str, finding: Finding) -> str:
    """Its title, or else its first words, its section and place, and under them its quote."""
    title = finding.title or shorten(finding.passage, 80, placeholder=" …")
    name = as_text(", § ".join(filter(None, [title, finding.section])).translate(_PARENTHESES))
    place = f"[{as_text(place_of(finding.source))}]"
    if re.match(r"https?://", finding.source):
        url = re.sub(r'[\x00-\x20\x7f<>"`\\]', lambda found: quote(found[0]), finding.source)
        place = f"<{url}>"
    lines = filter(str.strip, re.split("\n| ↵ ", f"{finding.table}\n{finding.passage}"))
    quoted = "  \n".join(f"> {as_text(line.translate(_PARENTHESES))}" for line in lines)
    return f"{marker}{name} {place}\n{indent(quoted, ' ' * max(3, marker.index(' ') + 1))}"


def _as_data(number: int, finding: Finding) -> dict[str, Any]:
    page = re.search(r"#page=(\d{1,9})", finding.source)
    fields = {k: v.replace(" ↵ ", "\n") or None for k, v in finding if k not in ("id", "reliable")}
    place = {"page": page and int(page[1]), "reliable": finding.reliable}
    return {"number": number, "quote": fields.pop("passage"), **fields, **place}


def _without_source_list(markdown: str) -> str:
    """A writer may end with one of its own, though told not to."""
    lines = markdown.rstrip().split("\n")
    last = max((n for n, line in enumerate(lines) if line and not _LIST.match(line)), default=0)
    return "\n".join(lines[:last]) if _OWN_SOURCE_LIST.fullmatch(lines[last].strip()) else markdown


def _is_json(text: str) -> bool:
    """An answer that was asked for as data must still parse."""
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list) and not re.search(r"\]\(|<\w", text)
    return False
