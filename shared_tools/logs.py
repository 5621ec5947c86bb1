"""Search a log file of any size in one pass and constant memory."""

import os
import re
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, NamedTuple

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._lines import excerpt, pieces, start_of
from shared_tools._text import encoding_of
from shared_tools._words import STOPWORDS, fold, stems, words

# gzip, bzip2, xz, zstd, lz4 and zip
_COMPRESSED = re.compile(
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|PK\x03\x04"
)


class _Term(NamedTuple):
    word: str
    pattern: re.Pattern[str]
    weight: int


def log_search(path: str | os.PathLike[str], *, max_lines: int = 8) -> BaseTool:
    """Return a `search_logs` tool that gives the first `max_lines` lines that match best.

    The file is read afresh on every search, so it may still be growing.
    """
    log = Path(path).absolute()
    if not log.is_file():
        raise ValueError(f"{path} is not a file")
    with suppress(OSError):  # a search reports it
        _check_text(log)
    if max_lines < 1:
        raise ValueError(f"max_lines must be 1 or more, not {max_lines}")

    @tool
    def search_logs(query: Annotated[str, Field(max_length=500)]) -> str:
        """Find log lines that contain the given words."""
        try:
            _check_text(log)
            return _search(log, _terms(query), max_lines)
        except OSError as error:
            raise ToolException(f"The log cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise ToolException(str(error)) from None

    search_logs.metadata = {"effect": "read"}
    return search_logs


def _terms(query: str) -> list[_Term]:
    """Ids, times and numbers match whole and outweigh words, which match in any inflection."""
    terms: list[_Term] = []
    plain: list[str] = []
    for chunk in re.split(r"[\s,=]+", fold(query)):
        if re.search(r"\d", chunk):
            parts = re.findall(r"[^\W_]+", chunk.removesuffix("'s"))
            whole = r"(?<!\d)" + r"[\W_]+".join(parts) + r"(?!\d)"
            terms.append(_Term(chunk.strip("\"'.?:"), re.compile(whole), 1000))
        else:
            plain += words(chunk)
    telling = [word for word in plain if word not in STOPWORDS]
    if telling or terms:
        plain = telling
    for word, stem in zip(plain, stems(plain), strict=True):
        # A stem may respell its last letter: "retry" and "retries" both give "retri".
        root = stem if word.startswith(stem) and not stem.endswith("i") else stem[:-1]
        terms.append(_Term(word, re.compile(re.escape(root if len(root) > 2 else word)), 1))
    return terms


def _search(log: Path, terms: list[_Term], max_lines: int) -> str:
    shown: list[str] = []
    unmatched: list[str] = []
    best = total = broken = 0
    for number, line in groupby(pieces(log), itemgetter(0)):
        hits: dict[_Term, int] = {}
        for _, piece in line:
            broken += "\ufffd" in piece
            folded = fold(piece)
            found = {term: hit.start() for term in terms if (hit := term.pattern.search(folded))}
            if found and not hits:
                first_hit = piece, min(found.values())
            hits |= found
        weight = sum(term.weight for term in hits)
        if not hits or weight < best:
            continue
        if weight > best:
            best, total, shown, unmatched = weight, 0, [], [term.word for term in terms]
        total += 1
        if total <= max_lines:
            shown.append(" ".join(f"{number}: {excerpt(*first_hit)}".split()))
            unmatched = [word for word in unmatched if all(word != term.word for term in hits)]
    if not shown and broken and not all(term.word.isascii() for term in terms):
        raise ValueError(f"No line matches, but {broken} could not be read; save the log as UTF-8.")
    if not shown:
        return "No results."
    if unmatched:
        shown.append(f"(Closest lines; they lack: {' '.join(unmatched)})")
    if total > max_lines:
        shown.append(f"({total - max_lines} more lines match; add words to narrow the search)")
    return "\n".join(shown)


def _check_text(log: Path) -> None:
    if _COMPRESSED.match(start := start_of(log)):
        raise ValueError(f"{log.name} is compressed; unpack it first")
    encoding_of(start, log.name)
