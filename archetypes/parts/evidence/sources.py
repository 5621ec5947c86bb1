"""The sources in a tool's result, each with its id."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, takewhile
from typing import Any

from archetypes.kit import as_data, to_json
from archetypes.parts.evidence.quotes import Quotable
from shared_tools._passages import caption

MAX_ID_CHARS = 2100
_LABEL = re.compile(rf"(?:\A|\n\n)\[([^\]\n]{{1,{MAX_ID_CHARS}}})\] ")
_TITLE = re.compile(r"([^\n]{1,200}):\n|([^\n]{1,200}?): ")
_NOTHING = re.compile(
    r"""(|\[\]|\{\}|""|null|(nothing|not) found|ничего не найдено"""
    r"""|no (results?|matches|documents|hits)( found)?( for ['"].{0,200}['"])?)\.?""",
    re.IGNORECASE,
)
_LINE_END = re.compile(r"\n| ↵ ")
_HEADING = re.compile(r"#{1,6} (.{1,500})")
_SPANS_COLUMNS = re.compile(r"\| ([^|]{3,200}) \| \1 \|")  # so the header has a further tier
_MORE = re.compile(r"\n\(It goes on at \S+\)\Z")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_ID_KEYS = ("url", "link", "source", "id")


@dataclass(eq=False)
class Source:
    id: str
    text: str
    title: str = ""
    record: str = ""  # the JSON that the text was taken from, which may be quoted with its keys
    file: str = ""

    @cached_property
    def _forms(self) -> list[Quotable]:
        return [Quotable(self.text), Quotable(self.record)]

    def passage(self, quote: str, fills_gaps: bool = False) -> str:
        """Its own words for the quote, or "" if it does not hold it."""
        quote = quote.strip().removeprefix(f"[{self.id}] ")
        return next(filter(None, (form.passage(quote, fills_gaps) for form in self._forms)), "")

    def above(self, passage: str) -> tuple[str, str]:
        """Its last Markdown heading before a passage, and for a row the caption and header."""
        text, start = self._forms[0].text, passage.partition(" … ")[0]
        before = text.partition(start)[0].removeprefix(f"{self.title}: ") if start in text else ""
        *lines, own_line = _LINE_END.split(_CODE.sub("", before))
        headings = [found[1] for line in lines if (found := _HEADING.fullmatch(line))]
        rows = [*takewhile(lambda line: "|" in line, reversed(lines))][::-1]
        tiers = 1 + len([*takewhile(_SPANS_COLUMNS.search, rows[:2])])
        table = [caption(["", *lines][-len(rows) - 1]), *rows[:tiers]]
        is_row = "|" in own_line + _LINE_END.split(start)[0]
        return "".join(headings[-1:]), " ↵ ".join(filter(None, table)) if is_row else ""


def is_empty(result: str) -> bool:
    """Whether the whole result is blank, an empty list, or a set phrase such as "No results."."""
    return bool(_NOTHING.fullmatch(result.strip()))


def sources_in(result: str, fallback_id: str, artifact: Any = None) -> list[Source]:
    """Paragraphs that begin `[id] `, or records with a URL or id, or else the whole result."""
    if is_empty(result):
        return []
    if _LABEL.match(result):
        _, *parts = _LABEL.split(result)
        return [
            _from_paragraph(i, text, artifact)
            for i, text in zip(parts[::2], parts[1::2], strict=True)
        ]
    data = as_data(result)
    items = data.get("results") if isinstance(data, dict) else data
    if isinstance(items, list) and all(map(_id_of, items)):
        return list(map(_from_record, items))
    return [Source(fallback_id, result)]


def meant_by(name: str, sources: Sequence[Source]) -> Sequence[Source]:
    """Where a quote may be sought: in the source that a role names, or in all if it names none."""
    return [source for source in sources if source.id == name.strip("[] ")] or sources


def own_id(source: Source, texts: dict[str, str]) -> str:
    """Its id, with a number if `texts` has another text under that. It is added to `texts`.

    Two results of one tool are two sources, but a page and its snippet are one.
    """
    if re.match(r"https?://", source.id):
        return source.id
    ids = chain([source.id], (f"{source.id}-{number}" for number in count(2)))
    text = _MORE.sub("", source.text)
    return next(each for each in ids if texts.setdefault(each, text) == text)


def _from_paragraph(source_id: str, text: str, artifact: Any) -> Source:
    with suppress(TypeError, LookupError):  # the document tools name the file and the whole title
        given = artifact["sources"][source_id]
        if text.startswith(f"{given['title']}: "):  # middleware may have redacted it
            return Source(source_id, text.strip(), given["title"], file=str(given["file"]))
    found = _TITLE.match(text)
    return Source(source_id, text.strip(), found[1] or found[2] if found else "")


def _from_record(item: dict[str, Any]) -> Source:
    lines = (
        value if isinstance(value, str) else f"{key}: {to_json(value)}"
        for key, value in item.items()
        if key not in _ID_KEYS and value is not None
    )
    return Source(_id_of(item), "\n".join(lines), str(item.get("title") or "")[:200], to_json(item))


def _id_of(item: Any) -> str:
    keys = [key for key in _ID_KEYS if isinstance(item, dict) and item.get(key) not in (None, "")]
    return re.sub(r"[\[\]\s]", "_", str(item[keys[0]])) if keys else ""
