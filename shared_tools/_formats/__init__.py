"""The text of HTML, DOCX and PDF. Each reader needs an extra, so it is imported when it is used."""

from importlib import import_module

READING_SECONDS = 120


class Unreadable(ValueError):
    """Its message follows the file's name."""


def extract(content: bytes, kind: str) -> tuple[str, list[str]]:
    """The title, and the text of each page. Only a PDF has fixed pages; the others give one."""
    try:
        reader = import_module(f"{__name__}.{kind}")
    except ImportError:
        raise Unreadable(
            'needs the "documents" extra: run pip install ".[documents]" in your clone of '
            "agent-archetypes"
        ) from None
    try:
        return reader.read(content)
    except Unreadable:
        raise
    except Exception as error:  # a parser of damaged input may raise anything
        raise Unreadable(f"is broken, or not what its name says ({str(error)[:120]})") from None
