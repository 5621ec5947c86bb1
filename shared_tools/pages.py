"""Read a web page's main text, as a source that can be cited."""

import asyncio
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._download import MAX_BYTES, Download, download
from shared_tools._extraction import PDF, Unreadable, extract
from shared_tools._sources import cut, source_id
from shared_tools._waiting import wait_for

__all__ = ["page_reader"]

SECONDS = 30
PART_CHARS = 16_000  # with its labels, a part stays under the archetypes' limit on a result
_PIECE = re.compile(r"\S.{0,2000}(?:$|(?<=[.!?])(?= ))|\S.{0,2000}(?= )|\S{1,2000}")
_TITLE_CHARS = 200


def page_reader(*, allow_private: bool = False) -> BaseTool:
    """Return `read_page`, which gives the text of a web page or a PDF. It needs the `web` extra.

    Args:
        allow_private: Whether it may read loopback, private and link-local addresses, and use a
            proxy from the environment. Any page that a model reads can tell it what to read next.
    """
    if not find_spec("trafilatura"):
        raise ValueError(
            'needs the "web" extra: run pip install ".[web]" in your clone of agent-archetypes'
        )
    return _tool(allow_private)


def _tool(allow_private: bool) -> BaseTool:
    async def read(url: str) -> list[str]:
        async with asyncio.timeout(SECONDS):
            page = await download(url, allow_private)
            return await asyncio.to_thread(_parts, url.partition("#")[0], page)

    @tool
    def read_page(
        url: Annotated[str, Field(max_length=2000)], part: Annotated[int, Field(ge=1)] = 1
    ) -> str:
        """Read the whole text of a web page or a PDF. A long one comes in parts."""
        try:
            parts = wait_for(read(url.strip()))
        except TimeoutError:
            raise ToolException(f"The page took over {SECONDS} seconds.") from None
        except Unreadable as why:
            raise ToolException(f"The page {why}.") from None
        if part > len(parts):
            raise ToolException(f"The page has only {len(parts)} part(s).")
        more = f"\n(Part {part} of {len(parts)}.)" if len(parts) > 1 else ""
        return parts[part - 1] + more

    read_page.metadata = {"effect": "read"}
    return read_page


def _parts(url: str, page: Download) -> list[str]:
    """A blank line starts a source. The text keeps none, so it cannot pass for another source."""
    is_pdf = page.kind == PDF or page.body.startswith(b"%PDF-")
    title, texts = extract(page.body, PDF) if is_pdf else _main_text(page)
    parts = [""]
    for number, text in enumerate(texts, 1):
        place = source_id(url) + f"#page={number}" * is_pdf
        label = f"\n\n[{place}] {cut(title, _TITLE_CHARS) or 'Untitled'}:"
        for position, line in enumerate(_lines(text, is_pdf)):
            if is_full := len(parts[-1]) + len(line) > PART_CHARS:
                parts.append("")
            parts[-1] += f"{label}\n{line}" if is_full or not position else f"\n{line}"
    if not parts[0]:
        raise Unreadable("has no text. It may be a scan, or need JavaScript")
    return [part.strip() for part in parts]


def _lines(text: str, is_pdf: bool) -> Iterator[str]:
    """A paragraph or a table's row each. A PDF's own lines end in the middle of sentences."""
    for paragraph in text.split("\n\n") if is_pdf else text.splitlines():
        yield from _PIECE.findall(" ".join(paragraph.split()))


def _main_text(page: Download) -> tuple[str, list[str]]:
    import trafilatura
    from trafilatura.utils import decode_file

    is_markup = page.kind in ("text/html", "application/xhtml+xml")
    if not (is_markup or page.kind.startswith("text/") or page.kind.endswith(("json", "xml"))):
        raise Unreadable(f"is {page.kind[:60]}, not text")
    body = page.body.decode(page.charset, errors="replace") if page.charset else page.body
    text = decode_file(body, max_size=MAX_BYTES)
    if not is_markup:
        return "", [text]
    about = trafilatura.extract_metadata(text, extensive=False)
    main = trafilatura.extract(text, include_comments=False, favor_recall=True)
    return about.title or "", [main or ""]
