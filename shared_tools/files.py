"""Read, list, search and add to the files of one folder, and nothing outside it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._grep import Pattern, matching_lines
from shared_tools._lines import excerpt, lines_from, start_of
from shared_tools._text import NotUnicode, encoding_of

_READ_CHARS = 8000
_ENTRIES = 100
_MATCHES = 20

_Path = Annotated[str, Field(max_length=500)]


def file_tools(folder: str | os.PathLike[str]) -> list[BaseTool]:
    """Return `read_file`, `list_folder`, `grep` and `append_to_wiki`, confined to `folder`.

    Links that lead out of the folder, and hidden names such as `.env`, are out of reach.
    """
    if not os.fspath(folder) or not Path(folder).is_dir():
        raise ValueError(f"{os.fspath(folder)!r} is not a folder")
    root = Path(folder).resolve()
    appending = threading.Lock()

    @tool
    def read_file(
        path: _Path,
        start_line: Annotated[int, Field(ge=1, le=10**12)] = 1,
        lines: Annotated[int, Field(ge=1, le=500)] = 50,
    ) -> str:
        """Read some lines of a text file."""
        with _inside(root, path) as file:
            return _read(_text_file(file, path), start_line, lines)

    @tool
    def list_folder(path: _Path = ".", offset: Annotated[int, Field(ge=0, le=10**9)] = 0) -> str:
        """List the files in a folder."""
        with _inside(root, path) as found:
            entries = _entries(root, found)
            shown = [_entry_line(root, entry) for entry in entries[offset : offset + _ENTRIES]]
        if len(entries) > (end := offset + _ENTRIES):
            shown.append(f"({len(entries) - end} more; go on with offset={end})")
        return "\n".join(shown) or "No files."

    @tool
    def grep(
        pattern: Annotated[str, Field(min_length=1, max_length=500)], path: _Path = "."
    ) -> str:
        """Find the lines in files that match a text or a regular expression."""
        with _inside(root, path) as found:
            unread: list[str] = []
            files = _walk(root, found, unread) if found.is_dir() else [_text_file(found, path)]
            wanted = Pattern(pattern)
            matches = (line for file in files for line in _matches(root, file, wanted, unread))
            shown = list(islice(matches, _MATCHES + 1))
        if not shown and not wanted.is_valid_regex:
            raise ToolException("No line has this text, and it is not a valid regular expression.")
        if len(shown) > _MATCHES:
            shown[-1] = "(More lines match; narrow the pattern or the path)"
        if unread:
            shown.append(f"({len(unread)} could not be read as UTF-8 text, such as {unread[0]})")
        return "\n".join(shown) or "No results."

    @tool
    def append_to_wiki(
        page: Annotated[str, Field(min_length=1, max_length=200)],
        line: Annotated[str, Field(min_length=1, max_length=1000)],
    ) -> str:
        """Add a line to the end of a wiki page, which is made if it is missing."""
        if not page.strip() or not line.strip():
            raise ToolException("Give a page's name and a line of text.")
        with _inside(root, f"{page.strip().removesuffix('.md')}.md") as file, appending:
            is_new = not file.exists()
            if file.suffix != ".md" or not (is_new or file.is_file()):
                raise ToolException(f"{page} is not a Markdown file.")
            if not is_new and encoding_of(start_of(file), file.name) != "utf-8-sig":
                raise NotUnicode(file.name)
            _append(file, " ".join(line.strip().splitlines()))
        return f"Added to {'the new page ' if is_new else ''}{_name(root, file)}."

    for reader in (read_file, list_folder, grep):
        reader.metadata = {"effect": "read", "failed": False}  # a file may be named "Error"
    append_to_wiki.metadata = {"effect": "write"}
    return [read_file, list_folder, grep, append_to_wiki]


@contextmanager
def _inside(root: Path, path: str) -> Iterator[Path]:
    """The real path, with the system's errors worded for a model and without the root."""
    try:
        real = _reachable(root, root / path)
        if real is None:
            raise ToolException(f"{path} is outside the folder, or hidden. Use a relative path.")
        yield real
    except FileNotFoundError:
        raise ToolException(f"There is no {path}. list_folder shows what there is.") from None
    except OSError as error:
        raise ToolException(f"{path}: {error.strerror}.") from None
    except NotUnicode as error:
        raise ToolException(f"{error}.") from None
    except ValueError:
        raise ToolException("The path or text has a character that a file cannot hold.") from None


def _reachable(root: Path, path: Path) -> Path | None:
    # Twice: at a loop of links, `realpath` gives up and leaves the rest of the path unresolved.
    real = Path(os.path.realpath(path))
    if real != Path(os.path.realpath(real)) or not real.is_relative_to(root):
        return None
    return None if any(part.startswith(".") for part in real.relative_to(root).parts) else real


def _name(root: Path, path: Path) -> str:
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="replace")


def _text_file(file: Path, path: str) -> Path:
    file.stat()  # tells a missing file from one of the wrong kind
    if not file.is_file():
        raise ToolException(f"{path} is {'a folder' if file.is_dir() else 'not UTF-8 text'}.")
    encoding_of(start_of(file), path)  # refuses another encoding
    return file


def _read(file: Path, start: int, count: int) -> str:
    shown: list[str] = []
    room = _READ_CHARS
    for number, line in lines_from(file, start):
        if shown and (len(shown) == count or len(line) > room):
            shown.append(f"(More; go on with start_line={number})")
            break
        shown.append(f"{number}: {line[:room]}{'… (line cut)' if len(line) > room else ''}")
        room -= len(line)
    return "\n".join(shown) or f"The file has no line {start}."


def _entries(root: Path, folder: Path) -> list[Path]:
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(entry for entry in visible if _reachable(root, entry) and entry.exists())


def _entry_line(root: Path, entry: Path) -> str:
    return _name(root, entry) + ("/" if entry.is_dir() else f" ({entry.stat().st_size} bytes)")


def _walk(root: Path, folder: Path, unread: list[str]) -> Iterator[Path]:
    try:
        for entry in _entries(root, folder):
            if entry.is_file():
                yield entry
            elif entry.is_dir() and not entry.is_symlink():  # a link may lead in a circle
                yield from _walk(root, entry, unread)
    except OSError:
        unread.append(_name(root, folder))


def _matches(root: Path, file: Path, pattern: Pattern, unread: list[str]) -> Iterator[str]:
    try:
        for number, line in matching_lines(file, pattern):
            at = line.strip().lower().find(pattern.text.lower())
            yield f"{_name(root, file)}:{number}: {excerpt(line.strip(), at)}"
    except NotUnicode:
        if b"\0" not in start_of(file):  # a picture is no news, but text in another encoding is
            unread.append(_name(root, file))
    except OSError:
        unread.append(_name(root, file))


def _append(file: Path, line: str) -> None:
    added = f"{line}\n".encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a+b") as stream:
        stream.seek(max(0, stream.tell() - 1))
        stream.write(added if stream.read(1) in (b"", b"\n") else b"\n" + added)
