"""The sources in a tool's result, each with its id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any

from archetypes.kit import as_data, to_json
from archetypes.parts.evidence.quotes import Quotable

MAX_ID_CHARS = 2100
_LABEL = re.compile(rf"(?:\A|\n\n)\[([^\]\n]{{1,{MAX_ID_CHARS}}})\] ")
_TITLE = re.compile(r"([^\n]{1,200}):\n|([^\n]{1,200}?): ")
_NOTHING = re.compile(
    r"""(|\[\]|\{\}|""|null|(nothing|not) found|ничего не найдено"""
    r"""|no (results?|matches|documents|hits)( found)?( for ['"].{0,200}['"])?)\.?""",
    re.IGNORECASE,
)
_ID_KEYS = ("url", "link", "source", "id")


@dataclass(eq=False)
class Source:
    id: str
    text: str
    title: str = ""
    record: str = ""  # the JSON that the text was taken from, which may be quoted with its keys

    @cached_property
    def _forms(self) -> list[Quotable]:
        return [Quotable(self.text), Quotable(self.record)]

    def passage(self, quote: str, fills_gaps: bool = False) -> str:
        """Its own words for the quote, or "" if it does not hold it."""
        quote = quote.strip().removeprefix(f"[{self.id}] ")
        return next(filter(None, (form.passage(quote, fills_gaps) for form in self._forms)), "")


def is_empty(result: str) -> bool:
    """Whether the whole result is blank, an empty list, or a set phrase such as "No results."."""
    return bool(_NOTHING.fullmatch(result.strip()))


def sources_in(result: str, fallback_id: str) -> list[Source]:
    """Paragraphs that begin `[id] `, or records with a URL or id, or else the whole result."""
    if is_empty(result):
        return []
    if _LABEL.match(result):
        _, *parts = _LABEL.split(result)
        return list(map(_from_paragraph, parts[::2], parts[1::2]))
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
    return next(each for each in ids if texts.setdefault(each, source.text) == source.text)


def _from_paragraph(source_id: str, text: str) -> Source:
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
