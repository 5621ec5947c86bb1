"""Keyword search (BM25) over a folder or a list of documents, with a source id for each passage."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from langchain_core.documents import Document
from langchain_core.tools import BaseTool, tool
from pydantic import Field

from shared_tools._bm25 import Index
from shared_tools._text import decode
from shared_tools._words import STOPWORDS, stems, words

__all__ = ["document_search"]

_SUFFIXES = (".md", ".markdown", ".rst", ".txt")
_MAX_FOLDER_BYTES = 100_000_000
_MAX_ID_CHARS = 60
_MAX_TITLE_CHARS = 200


class _Source(NamedTuple):
    id: str
    title: str
    text: str


def document_search(
    folder_or_list: str | os.PathLike[str] | Iterable[str | Mapping[str, Any] | Document],
    *,
    k: int = 3,
    passage_chars: int = 800,
) -> BaseTool:
    """Index the documents and return a `search` tool that gives the best `k` passages.

    Each passage is one line, `[source-id] Title: text`, and a blank line separates them.

    Args:
        folder_or_list: A folder of text and Markdown files, or a list of strings,
            `Document`s, or dicts with `text` and optionally `id` and `title`.
        k: The most passages that one search returns.
        passage_chars: A longer document is split, between sentences where it can be.
    """
    if k < 1 or passage_chars < 1:
        raise ValueError(f"k and passage_chars must be 1 or more, not {k} and {passage_chars}")
    if isinstance(folder_or_list, str | os.PathLike):
        sources = _read_folder(Path(folder_or_list))
    else:
        sources = (_read_item(item, number) for number, item in enumerate(folder_or_list, 1))
    passages = list(_passages(sources, passage_chars))
    index = Index(_terms(f"{passage.title} {passage.text}") for passage in passages)
    if not index.size:
        raise ValueError("the documents hold no text to search")

    @tool
    def search(query: Annotated[str, Field(max_length=1000)]) -> str:
        """Look up facts in the documents, by keywords."""
        best = [passages[number] for number in index.best(_terms(query), k)]
        found = "\n\n".join(f"[{hit.id}] {hit.title}: {hit.text}" for hit in best)
        return found or "No results."

    search.metadata = {"effect": "read"}
    return search


def _terms(text: str) -> list[str]:
    every_word = words(text)
    return stems([word for word in every_word if word not in STOPWORDS] or every_word)


def _read_folder(folder: Path) -> Iterator[_Source]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise ValueError(f"{folder} holds no {', '.join(_SUFFIXES)} files")
    if sum(path.stat().st_size for path in files) > _MAX_FOLDER_BYTES:
        raise ValueError(f"{folder} holds over {_MAX_FOLDER_BYTES // 10**6} MB of text")
    for path in files:
        try:
            text = decode(path.read_bytes(), path)
        except OSError as error:
            raise ValueError(f"cannot read {path}: {error.strerror}") from None
        title = path.stem
        heading, _, body = text.lstrip().partition("\n")
        if heading.startswith("# ") and body.strip():
            title, text = heading[2:], body
        yield _Source(path.relative_to(folder).as_posix(), title, text)


def _read_item(item: object, number: int) -> _Source:
    fields: Mapping[str, Any] = {}
    if isinstance(item, str):
        fields = {"text": item}
    elif isinstance(item, Document):
        known_id = item.id or item.metadata.get("id", item.metadata.get("source"))
        fields = {"id": known_id, "title": item.metadata.get("title"), "text": item.page_content}
    elif isinstance(item, Mapping):
        fields = item
    if not isinstance(fields.get("text"), str):
        raise ValueError(f"document {number} must be a string, a Document or a dict with `text`")
    source_id = f"d{number}" if fields.get("id") is None else str(fields["id"])
    return _Source(source_id, str(fields.get("title") or ""), fields["text"])


def _passages(sources: Iterable[_Source], passage_chars: int) -> Iterator[_Source]:
    """One-line passages, each under an id of its own that is safe inside square brackets."""
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    for source in sources:
        base = re.sub(r"[\s\[\],;]+", "_", source.id)[-_MAX_ID_CHARS:] or "d"
        title = " ".join(source.title.split())[:_MAX_TITLE_CHARS] or "Untitled"
        for text in _split(source.text, passage_chars):
            passage_id = base
            while passage_id in taken:
                last_number[base] = last_number.get(base, 1) + 1
                passage_id = f"{base}#{last_number[base]}"
            taken.add(passage_id)
            yield _Source(passage_id, title, text)


def _split(text: str, limit: int) -> Iterator[str]:
    passage = ""
    for sentence in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n[ \t]*\n", text):
        line = " ".join(sentence.split())
        for piece in [line] if len(line) <= limit else textwrap.wrap(line, limit):
            if passage and len(passage) + 1 + len(piece) > limit:
                yield passage
                passage = ""
            passage = f"{passage} {piece}".strip()
    if passage:
        yield passage
