"""Search (BM25) and read a folder or a list of documents, with a source id for each passage."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from langchain_core.documents import Document
from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._bm25 import Index
from shared_tools._formats import Unreadable, extract
from shared_tools._passages import passages
from shared_tools._text import NotUnicode, decode
from shared_tools._words import STOPWORDS, stems, words

_TEXT_SUFFIXES = (".md", ".markdown", ".rst", ".txt")
_FORMATS = {".pdf": "pdf", ".docx": "docx", ".html": "html", ".htm": "html"}
_MAX_FOLDER_BYTES = 100_000_000
_MAX_ID_CHARS = 2000
_MAX_TITLE_CHARS = 200
_PART_CHARS = 6000
_NO_TEXT = "has no text; a scan needs OCR first"

Documents = str | os.PathLike[str] | Iterable[str | Mapping[str, Any] | Document]


class _Source(NamedTuple):
    id: str
    title: str
    text: str
    page: int | None = None
    file: str = ""  # of a passage: its document's id as it was given


def document_search(
    folder_or_list: Documents,
    *,
    k: int = 3,
    passage_chars: int = 800,
    on_skip: Callable[[str], object] = warnings.warn,
) -> BaseTool:
    """Index the documents and return a `search` tool that gives the best `k` passages.

    Each passage is one line, `[source-id] Title: text`, and a blank line separates them.

    Args:
        folder_or_list: A file or a folder of text, Markdown, PDF, DOCX and HTML files. Or a list
            of strings, `Document`s, or dicts with `text` and optionally `id` and `title`.
        k: The most passages that one search returns.
        passage_chars: A longer document is split, between sentences or rows where it can be.
        on_skip: Gets a line that names the files or pages that are left out, and says why.
    """
    return document_tools(folder_or_list, k=k, passage_chars=passage_chars, on_skip=on_skip)[0]


def document_tools(
    folder_or_list: Documents,
    *,
    k: int = 3,
    passage_chars: int = 800,
    on_skip: Callable[[str], object] = warnings.warn,
) -> list[BaseTool]:
    """Return the `search` of `document_search`, and `read_document`, which opens what it finds."""
    if k < 1 or passage_chars < 1:
        raise ValueError(f"k and passage_chars must be 1 or more, not {k} and {passage_chars}")
    if isinstance(folder_or_list, str | os.PathLike):
        sources = _read_folder(Path(folder_or_list), on_skip)
    else:
        sources = (_read_item(item, number) for number, item in enumerate(folder_or_list, 1))
    indexed = list(_passages(sources, passage_chars))
    index = Index(_terms(f"{passage.title} {passage.text}") for passage in indexed)
    if not index.size:
        raise ValueError("the documents hold no text to search")
    starts = {_as_id(indexed[n].file): n for n in reversed(range(len(indexed)))}
    starts |= {passage.id: number for number, passage in enumerate(indexed)}

    @tool(response_format="content_and_artifact")
    def search(query: Annotated[str, Field(max_length=1000)]) -> tuple[str, Any]:
        """Look up facts in the documents, by keywords."""
        return _shown([indexed[number] for number in index.best(_terms(query), k)])

    @tool(response_format="content_and_artifact")
    def read_document(id: Annotated[str, Field(max_length=2 * _MAX_ID_CHARS)]) -> tuple[str, Any]:
        """Read on from a passage that search found, by its id. A file's name opens its start."""
        if (start := starts.get(_as_id(id.strip("[] ")), starts.get(_as_id(id)))) is None:
            raise ToolException(f"There is no {id!r}. Give an id as search shows it.")
        part: list[_Source] = []
        size = 0
        for passage in islice(indexed, start, None):
            if passage.file != indexed[start].file:
                break
            size += len(passage.id + passage.title + passage.text)
            if part and size > _PART_CHARS:
                return _shown(part, f"\n(It goes on at {passage.id})")
            part.append(passage)
        return _shown(part)

    search.metadata, read_document.metadata = {"effect": "read"}, {"effect": "read"}
    return [search, read_document]


def _shown(found: list[_Source], more: str = "") -> tuple[str, dict[str, Any]]:
    """The text for a model, and for code each passage's file and title, which that may blur."""
    text = "\n\n".join(f"[{hit.id}] {hit.title}: {hit.text}" for hit in found)
    sources = {hit.id: {"file": hit.file, "title": hit.title} for hit in found}
    return (text or "No results.") + more, {"sources": sources}


def _as_id(name: str) -> str:
    return re.sub(r"[\s\[\]]+", "_", name)[-_MAX_ID_CHARS:] or "d"


def _terms(text: str) -> list[str]:
    every_word = words(text)
    return stems([word for word in every_word if word not in STOPWORDS] or every_word)


def _read_folder(folder: Path, on_skip: Callable[[str], object]) -> Iterator[_Source]:
    skipped: dict[str, list[str]] = {}  # names, by the reason
    size = 0
    for name, path in _files_in(folder).items():
        try:
            sources = _read_file(path, name)
        except Unreadable as why:
            skipped.setdefault(str(why), []).append(name)
            continue
        if blank := [str(source.page) for source in sources if not source.text.strip()]:
            skipped.setdefault(_NO_TEXT, []).append(f"{name} (p. {', '.join(blank)})")
        if (size := size + sum(len(source.text) for source in sources)) > _MAX_FOLDER_BYTES:
            raise ValueError(f"{folder} holds over {_MAX_FOLDER_BYTES // 10**6} MB of text")
        yield from sources
    lines = [f"{', '.join(names)} {why}" for why, names in skipped.items()]
    if not size:
        raise ValueError(". ".join([f"{folder} holds no text to search", *lines]))
    for line in lines:
        on_skip(f"Skipped: {line}")


def _files_in(folder: Path) -> dict[str, Path]:
    if folder.is_file():
        return {folder.name: folder}
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder or a file")
    named = ((path.relative_to(folder).as_posix(), path) for path in sorted(folder.rglob("*")))
    files = {name: path for name, path in named if not path.is_dir() and "/." not in f"/{name}"}
    texts = (p for p in files.values() if p.suffix.lower() in _TEXT_SUFFIXES and p.is_file())
    if sum(path.stat().st_size for path in texts) > _MAX_FOLDER_BYTES:
        raise ValueError(f"{folder} holds over {_MAX_FOLDER_BYTES // 10**6} MB of text")
    return files


def _read_file(path: Path, name: str) -> list[_Source]:
    """One source for each page of a PDF, and one for any other file."""
    suffix = path.suffix.lower()
    if suffix not in (*_TEXT_SUFFIXES, *_FORMATS):
        raise Unreadable("is not a text, Markdown, PDF, DOCX or HTML file")
    try:
        if not path.is_file():
            raise Unreadable("is a broken link, or no ordinary file")
        if path.stat().st_size > _MAX_FOLDER_BYTES:
            raise Unreadable(f"is over {_MAX_FOLDER_BYTES // 10**6} MB")
        content = path.read_bytes()
        if suffix in _TEXT_SUFFIXES:
            title, pages = "", [decode(content, name)]
        else:
            title, pages = extract(content, _FORMATS[suffix])
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    except NotUnicode:
        raise Unreadable("is not text in UTF-8; save it with that encoding") from None
    if not any(map(str.strip, pages)):
        raise Unreadable(_NO_TEXT if suffix == ".pdf" else "is empty")
    if suffix == ".pdf":
        return [_Source(name, title or path.stem, text, n) for n, text in enumerate(pages, 1)]
    heading, _, body = pages[0].lstrip().partition("\n")
    if not title and heading.startswith("# ") and body.strip():
        return [_Source(name, heading[2:], body)]
    return [_Source(name, title or path.stem, pages[0])]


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
        base = _as_id(source.id) + (f"#page={source.page}" if source.page else "")
        title = " ".join(source.title.split())[:_MAX_TITLE_CHARS] or "Untitled"
        for text in passages(source.text, passage_chars, row_end=" ↵ "):
            passage_id = base
            while passage_id in taken:
                last_number[base] = last_number.get(base, 1) + 1
                passage_id = f"{base}#{last_number[base]}"
            taken.add(passage_id)
            yield _Source(passage_id, title, " ".join(text.split()), file=source.id)
