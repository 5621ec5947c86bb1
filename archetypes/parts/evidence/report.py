"""Deep research's report: the writer's draft once checked, with its warnings and its sources."""

import json
import re
from contextlib import suppress
from textwrap import shorten
from typing import NamedTuple
from urllib.parse import quote

from pydantic import Field

from archetypes.kit import Decision, Run
from archetypes.parts.evidence.citations import place_of
from archetypes.parts.evidence.claims import Checker
from archetypes.parts.evidence.findings import Notebook
from archetypes.parts.evidence.markdown import as_text
from archetypes.parts.evidence.results import said_by_user

# What code writes in a report, in English and in Russian.
_LABELS = {
    "title": ("Research report", "Отчёт об исследовании"),
    "summary": ("Summary", "Главное"),
    "conflicts": ("Conflicts", "Разногласия"),
    "evidence": ("Evidence", "Цитаты"),
    "missing": ("What is missing", "Чего не хватает"),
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
_MESSAGES_GIVEN = 3
_PARENTHESES = str.maketrans("[]", "()")


class Draft(Decision):
    report: str = Field(default="", description="the report, in Markdown")
    answer: str = Field(
        description="your reply to the user: the main finding in brief, with no citation",
        min_length=1,
    )

    def __str__(self) -> str:
        return f"answer: {self.answer}"


def cited_item(text: str, sources: list[str]) -> str:
    ids = (f"[{source.strip('[] ')}]" for source in sources or ["no-source"])
    return " ".join(["-", *text.split(), *ids])


def labels_for(text: str) -> dict[str, str]:
    """Russian for a text that is largely in its letters. Ids and names are often not."""
    russian, latin = (len(re.findall(letters, text.lower())) for letters in ("[а-яё]", "[a-z]"))
    is_russian = russian > latin / 2 and not re.search("[іїєўјљњћ]", text)
    return {key: label[is_russian] for key, label in _LABELS.items()}


class Checked(NamedTuple):
    blocks: list[str]
    answer: str
    cited: list[str]  # the sources' ids, in the order of their numbers
    problems: list[str]


class Research(Notebook):
    request: str = ""
    draft: Draft | None = None
    criticism: str = ""  # it stands until the critic passes a draft
    revisions: int = 0

    @property
    def labels(self) -> dict[str, str]:
        titles = " ".join(researcher.title for researcher in self.researchers)
        return labels_for(f"{self.draft.answer} {self.request}" if self.draft else titles)

    def keep_request(self, run: Run) -> None:
        self.request = "\n".join(said_by_user(run)[-_MESSAGES_GIVEN:])

    def checked(self) -> Checked:
        labels = self.labels
        draft = self.draft or Draft(report=f"{labels['no draft']}\n\n{self.evidence()}", answer=" ")
        checker = Checker(self.quotes(), self.request, labels)
        blocks = checker.blocks(_without_source_list(draft.report or draft.answer))
        answer = draft.answer if _is_json(draft.answer) else checker.answer(draft.answer)
        problems = list(dict.fromkeys(checker.problems))
        return Checked(blocks, answer or labels["see report"], checker.cited, problems)

    def evidence(self) -> str:
        """The quotes as sections of a draft. A source's own footnote marks are no citations."""
        labels, shown, parts = self.labels, set(), []
        for researcher in self.researchers:
            lines = []
            for finding in (f for f in researcher.findings if (f.source, f.passage) not in shown):
                shown.add((finding.source, finding.passage))
                passage = finding.passage.translate(_PARENTHESES)
                doubt = "" if finding.reliable else f" ({labels['unreliable']})"
                text = re.sub(r"[!-/:-@\\-`{-~]", r"\\\g<0>", passage)
                lines.append(cited_item(text + doubt, [finding.source]))
            if lines:
                parts += [f"## {labels['evidence']}: {as_text(researcher.title)}", "\n".join(lines)]
        return "\n\n".join(parts)

    def draft_for_review(self) -> str:
        if not self.draft:
            return ""
        parts = [f"Draft report:\n{self.draft.report}", f"Draft answer: {self.draft.answer}"]
        if problems := self.checked().problems:
            parts.append("\n".join(["Code could not confirm these:", *problems]))
        if self.criticism:
            parts.append(f"The critic last asked for this: {self.criticism}")
        return "\n\n".join(parts)

    def why_unanswered(self) -> str | None:
        if not self.findings:
            return "no source gave evidence"
        if self.criticism:
            return "the critic rejected the report"
        checked = self.checked()
        if checked.problems and not checked.cited:
            return "the sources do not bear out an answer"
        return None

    def reply(self) -> str:
        """Many users see only this, and not the report, so it has the warnings too."""
        unfinished = "; ".join(as_text(r.title) for r in self.researchers if r.gave_up)
        notes = [self._warning(), unfinished and f"{self.labels['unfinished']}: {unfinished}"]
        return "\n\n".join(filter(None, [self.checked().answer, *notes]))

    def partial_answer(self) -> str:
        return self.reply() if self.draft else ""

    def outputs(self) -> dict[str, str]:
        """A turn that is stopped has the report so far."""
        return {"report": self._report() if self.draft or self.findings or self.failures else ""}

    def _warning(self) -> str:
        if self.criticism:
            return f"**{self.labels['rejected']}:** {as_text(self.criticism)}"
        return self.labels["no evidence"] if self.draft and self.why_unanswered() else ""

    def _report(self) -> str:
        labels, (blocks, _, cited, _) = self.labels, self.checked()
        if not blocks or not blocks[0].startswith("# "):
            only = self.researchers[0].title if len(self.researchers) == 1 else labels["title"]
            blocks.insert(0, f"# {as_text(only)}")
        if warning := self._warning():
            blocks.insert(1, f"> {warning}")
        empty = (r.title for r in self.researchers if not (r.findings or r.gave_up or r.queries))
        if missing := [*self.failures, *(f"{title}: {labels['not found']}" for title in empty)]:
            blocks += [f"## {labels['missing']}", "\n".join(f"- {as_text(m)}" for m in missing)]
        if sources := cited or list(self.quotes()):
            entries = (f"{n}. {self._entry(source)}" for n, source in enumerate(sources, 1))
            blocks += [f"## {labels['sources']}", "\n".join(entries)]
        return "\n\n".join(blocks) + "\n"

    def _entry(self, source: str) -> str:
        """A source with no title goes by its first words, as in a bibliography."""
        first = next(finding.passage for finding in self.findings if finding.source == source)
        title = self.titles.get(source) or shorten(first, 80)
        title = as_text(title.replace("[...]", "…").translate(_PARENTHESES))
        if re.match(r"https?://", source):
            url = re.sub(r'[\x00-\x20\x7f<>"`\\]', lambda found: quote(found[0]), source)
            return f"{title} <{url}>"
        return f"{title} [{as_text(place_of(source))}]"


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
