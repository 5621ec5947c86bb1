"""Search results as sources that can be cited: a paragraph each, `[url] Title: text`."""

import re
from collections.abc import Iterable
from typing import Annotated, NamedTuple
from urllib.parse import quote

from pydantic import Field

_URL_CHARS = 2000
_TITLE_CHARS = 200
_TEXT_CHARS = 800

# Wikipedia takes 300 characters, and Tavily 400.
Query = Annotated[str, Field(min_length=1, max_length=300)]


class Hit(NamedTuple):
    url: str
    title: str
    text: str


def check_count(k: int) -> None:
    if not 1 <= k <= 20:
        raise ValueError(f"k must be from 1 to 20, not {k}")


def as_sources(hits: Iterable[Hit]) -> str:
    """Each hit is one line, so that a page's text cannot pass for a second source."""
    paragraphs = [f"{label(url, title)} {_cut(text, _TEXT_CHARS)}" for url, title, text in hits]
    return "\n\n".join(paragraphs) or "No results."


def label(url: str, title: str, page: int | None = None) -> str:
    url = re.sub(r"[\s\[\]]", lambda found: quote(found[0]), url)
    url = url if len(url) <= _URL_CHARS else url.partition("?")[0][:_URL_CHARS]
    return f"[{url}{f'#page={page}' if page else ''}] {_cut(title, _TITLE_CHARS) or 'Untitled'}:"


def _cut(text: str, limit: int) -> str:
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    # At a space, since half a number would be a wrong one.
    end = line.rfind(" ", limit // 2, limit)
    return f"{line[: end if end > 0 else limit]}…"
