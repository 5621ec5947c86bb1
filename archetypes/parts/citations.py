"""A Markdown report in which only code writes a citation, and only after checking it."""

import re
from collections.abc import Iterable, Mapping, Sequence

from pydantic import Field

from archetypes.kit import Decision
from archetypes.parts.evidence import has_figures

_BRACKETED = re.compile(
    r"(?P<attached>(?<=\w))? ?\[(?P<inside>[^\[\]\n]*)\](?P<link>\([^()\s]*\))?"
)
_URL = re.compile(r"https?://[^\s<>\])]*[^\s<>\]).,;]")
_MARKUP = re.compile(r"([\\`*\[\]<>|]|^[#+-])")


class Claim(Decision):
    text: str = Field(description="one sentence")
    sources: list[str] = Field(description="source id")


def checked(claims: Iterable[Claim], sources: Mapping[str, str], given: str) -> list[Claim]:
    """Keeps a claim only with retrieved sources that hold its figures, or `given` does."""
    kept = []
    for claim in claims:
        ids = [i for i in dict.fromkeys(i.strip("[] ") for i in claim.sources) if i in sources]
        text = without_citations(claim.text, sources)
        backing = " ".join([given, *ids, *(sources[i] for i in ids)])
        if ids and text and has_figures(backing, text):
            kept.append(Claim(text=text, sources=ids))
    return kept


def without_citations(text: str, sources: Mapping[str, str]) -> str:
    """Takes out the references that a model wrote itself: brackets, and links it was not given."""

    def if_retrieved(url: re.Match[str]) -> str:
        return url[0] if any(url[0] in i or url[0] in body for i, body in sources.items()) else ""

    def if_code(found: re.Match[str]) -> str:
        """`list[int]` and `a[0]` are no citations."""
        is_attached = found["attached"] is not None and found[0].startswith("[")
        return found[0] if is_attached and not (found["link"] or found["inside"] in sources) else ""

    return _URL.sub(if_retrieved, _BRACKETED.sub(if_code, text)).strip()


def as_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\1", " ".join(text.split()))


def cited(text: str, ids: Iterable[str]) -> str:
    return " ".join([as_text(text), *(f"[{i.replace('<', '&lt;')}]" for i in ids)])


def markdown(title: str, lead: str, sections: Mapping[str, Sequence[str]]) -> str:
    """The lines of `sections` are Markdown already. An empty section is left out."""
    parts = [f"# {as_text(title)}", as_text(lead)]
    for heading, lines in sections.items():
        if lines:
            parts += [f"## {as_text(heading)}", "\n".join(f"- {line}" for line in lines)]
    return "\n\n".join(filter(None, parts)) + "\n"
