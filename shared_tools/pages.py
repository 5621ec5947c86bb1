"""Read a web page's main text, as a source that can be cited."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._download import Download, download
from shared_tools._formats import READING_SECONDS, Unreadable, extract
from shared_tools._passages import passages
from shared_tools._sources import label
from shared_tools.wikipedia import user_agent_for

SECONDS = 30
PART_CHARS = 16_000  # with its labels, a part stays under the archetypes' limit on a result


def page_reader(*, allow_private: bool = False, contact: str | None = None) -> BaseTool:
    """Return `read_page`, which gives the text of a web page or a PDF. It needs the `web` extra.

    Args:
        allow_private: Whether it may read loopback, private and link-local addresses, and use a
            proxy from the environment. Any page that a model reads can tell it what to read next.
        contact: An email or a URL, by default `WIKIPEDIA_CONTACT`. Only Wikimedia's sites get it.
    """
    if not find_spec("turbohtml"):
        raise ValueError(
            'needs the "web" extra: run pip install ".[web]" in your clone of agent-archetypes'
        )
    return _tool(allow_private, contact)


def _tool(allow_private: bool, contact: str | None = None) -> BaseTool:
    @tool
    def read_page(
        url: Annotated[str, Field(max_length=2000)], part: Annotated[int, Field(ge=1)] = 1
    ) -> str:
        """Read the whole text of a web page or a PDF. A long one comes in parts."""
        url, seconds = url.strip(), SECONDS
        fetching = download(url, allow_private, partial(user_agent_for, contact=contact))
        thread = ThreadPoolExecutor(1)  # this one may have an event loop, and cannot time out
        try:
            page = thread.submit(asyncio.run, asyncio.wait_for(fetching, seconds)).result(seconds)
            seconds = READING_SECONDS
            parts = thread.submit(_parts, url.partition("#")[0], page).result(seconds)
        except TimeoutError:
            raise ToolException(f"The page took over {seconds} seconds.") from None
        except Unreadable as why:
            raise ToolException(f"The page {why}.") from None
        except ValueError as error:  # past one of the parser's own limits
            raise ToolException(f"The page cannot be read: {error}.") from None
        if part > len(parts):
            raise ToolException(f"The page has only {len(parts)} part(s).")
        more = f"\n(Part {part} of {len(parts)}.)" if len(parts) > 1 else ""
        return parts[part - 1] + more

    read_page.metadata = {"effect": "read"}
    return read_page


@lru_cache(maxsize=4)  # a long PDF is slow to read, and is asked for part by part
def _parts(url: str, page: Download) -> list[str]:
    """A blank line starts a source. The text keeps none, so it cannot pass for another source."""
    from shared_tools._formats.html import read_page

    is_pdf = page.kind == "application/pdf" or page.body.startswith(b"%PDF-")
    title, texts = extract(page.body, "pdf") if is_pdf else read_page(*page)
    parts: list[str] = []
    for number, text in enumerate(texts, 1):
        start = label(url, title, number if is_pdf else None)
        for passage in passages(text, PART_CHARS):
            if parts and len(parts[-1] + passage) <= PART_CHARS:
                parts[-1] += f"\n\n{start}\n{passage}"
            else:
                parts.append(f"{start}\n{passage}")
    if not parts:
        raise Unreadable("has no text. It may be a scan, or need JavaScript")
    return parts
