"""The text of a PDF, DOCX or HTML file, by xberg."""

import atexit
import re
import time
from functools import cache
from importlib.util import find_spec

from shared_tools._waiting import wait_for

PDF = "application/pdf"
KINDS = {
    ".pdf": PDF,
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".html": "text/html",
    ".htm": "text/html",
}
_SECONDS = 120
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_SPLIT_WORD = re.compile(r"(?<=[a-zа-яё])-\n(?=[a-zа-яё])")


class Unreadable(ValueError):
    """Its message follows the file's name."""


@cache
def _linger_at_exit() -> None:
    """xberg's thread outlives its result by a moment, and aborts a Python that is shutting down."""
    atexit.register(time.sleep, 0.1)


def extract(content: bytes, kind: str) -> tuple[str, list[str]]:
    """The title, and the text of each page. Only a PDF has fixed pages; the others give one."""
    if not find_spec("xberg"):
        raise Unreadable(
            'needs the "documents" extra: run pip install ".[documents]" in your clone of '
            "agent-archetypes"
        )
    import xberg

    _linger_at_exit()
    settings = xberg.ExtractionConfig(
        use_cache=False,  # or it would keep a copy of the text on disk
        disable_ocr=True,
        extraction_timeout_secs=_SECONDS,
        pages=xberg.PageConfig(extract_pages=kind == PDF),
        # Markdown keeps a table's cells apart. From a PDF it garbles words split over two lines.
        output_format="plain" if kind == PDF else "markdown",
        escape_markdown=False,
        html_options=xberg.ConversionOptions(extract_metadata=False),
    )
    try:
        given = xberg.ExtractInput(kind="bytes", bytes=content, mime_type=kind)
        [document] = wait_for(xberg.extract(given, settings)).results
    except (RuntimeError, ValueError, OSError) as error:
        if "encrypted" in str(error) or "password" in str(error):
            raise Unreadable("is encrypted; save a copy with no password") from None
        raise Unreadable(f"is broken, or not what its name says ({str(error)[:120]})") from None
    title = document.metadata.title or ""
    if kind != PDF:
        return title, [_LINK.sub(r"\1", document.content)]
    texts = {page.page_number: page.content for page in document.pages or ()}
    numbers = range(1, max(texts, default=0) + 1)
    return title, [_SPLIT_WORD.sub("", texts.get(number, "")) for number in numbers]
