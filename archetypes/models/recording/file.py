"""The file: JSON Lines that only grow, each of which is a model or a call.

A call's `request` is a list of lines of text. Lines that another call holds already are given as
`[its id, from, to]`, so a conversation is stored once, however often it is sent.
"""

import json
import threading
from pathlib import Path
from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from typing_extensions import TypedDict

from archetypes.errors import InputError

FORMAT = 1
_SHORTEST_SPAN = 40  # in characters. Less is easier to read if it is written out again
_COMPARED_CHARS = 300
Span = tuple[str, int, int]


class Model(TypedDict):
    model: str
    client: str
    settings: dict[str, Any]
    traits: dict[str, Any]  # these shape a request, and are no part of it


class Reply(TypedDict):
    content: str | list[Any]
    tool_calls: NotRequired[list[dict[str, Any]]]
    invalid_tool_calls: NotRequired[list[dict[str, Any]]]
    usage_metadata: NotRequired[dict[str, Any]]
    additional_kwargs: NotRequired[dict[str, Any]]
    response_metadata: NotRequired[dict[str, Any]]


class Failure(TypedDict):
    kind: Literal["unusable", "overflow", "refused"]
    name: str
    status: int | None
    text: str
    usage: NotRequired[dict[str, int]]


class Call(TypedDict):
    id: str
    role: str | None
    request: list[str | Span]
    reply: NotRequired[Reply]
    error: NotRequired[Failure]
    id_without_secrets: NotRequired[str]


_MODEL, _CALL = TypeAdapter(Model), TypeAdapter(Call)


class Disk:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()

    def read(self, start: int) -> bytes:
        try:
            with self._path.open("rb") as file:
                file.seek(start)
                return file.read()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InputError(f"cannot read the recording {self.name}: {error.strerror}") from None

    def append(self, data: bytes) -> None:
        """In one write, which the system keeps apart from those of other processes."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                while data:
                    data = data[file.write(data) :]
        except OSError as error:
            raise InputError(f"cannot write the recording {self.name}: {error.strerror}") from None


class File:
    def __init__(self, disk: Disk) -> None:
        self.name, self._disk = disk.name, disk
        self.models: list[Model] = []
        self._calls: dict[str, Call] = {}
        self._lock = threading.RLock()
        self._bytes_read = self._lines_read = 0
        self._ends_midline = False
        # Requests are spelled out only to write a call, or to explain a miss.
        self._packed: dict[str, Call] = {}
        self._requests: dict[str, list[str]] = {}
        self._last_seen: dict[str, tuple[str, int]] = {}
        self._catch_up()

    def find(self, call_id: str) -> Call | None:
        if "reply" not in self._calls.get(call_id, ()):
            self._catch_up()
        return self._calls.get(call_id)

    def add_model(self, model: Model) -> None:
        with self._lock:
            if model not in self.models:
                self._append(model)

    def add_call(self, call: Call, lines: list[str]) -> Call:
        """Gives the call that counts, which is another's if that was answered first."""
        with self._lock:
            if "reply" not in (self.find(call["id"]) or ()):
                self._append(call | {"request": self._pack(lines)})
            return self._calls.get(call["id"], call)

    def nearest(self, lines: list[str], role: str | None) -> list[str]:
        """The recorded request that shares most with this one; of the same role, if any."""
        wanted = set(lines)

        def likeness(call_id: str) -> tuple[bool, float]:
            is_of_role = self._calls[call_id]["role"] == role
            return is_of_role, _shared(set(self._requests[call_id]), wanted)

        with self._lock:
            self._unpack()
            scores = {call_id: likeness(call_id) for call_id in self._requests}
        best = max(scores.values(), default=None)
        tied = [self._requests[call_id] for call_id, score in scores.items() if score == best]
        new = _triples(wanted.difference(*tied))
        return max(tied, key=lambda held: _shared(_triples(set(held) - wanted), new), default=[])

    def _append(self, entry: Call | Model) -> None:
        line = json.dumps({"format": FORMAT, **entry}, ensure_ascii=False)
        start = "\n" if self._ends_midline else ""
        self._disk.append(f"{start}{line}\n".encode(errors="backslashreplace"))
        self._catch_up()

    def _catch_up(self) -> None:
        """A last line with no end is read again next time, since it may still be growing."""
        with self._lock:
            *lines, last = self._disk.read(self._bytes_read).split(b"\n")
            for line in lines:
                self._take(line)
                self._bytes_read += len(line) + 1
                self._lines_read += 1
            self._take(last)
            self._ends_midline = bool(last)

    def _take(self, line: bytes) -> None:
        where = f"line {self._lines_read + 1} of the recording {self.name}"
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            if _is_torn(line):
                return
            raise InputError(f"{where} is damaged: it is not JSON") from None
        version = entry.get("format") if isinstance(entry, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"{where} is in format {version}; upgrade agent-archetypes to read it")
        if version != FORMAT or not entry.keys() & {"client", "reply", "error"}:
            raise InputError(
                f"{where} is neither a model nor a call; is this another kind of file?"
            )
        try:
            if "client" in entry:
                self.models.append(_MODEL.validate_python(entry))
            else:
                self._index(_CALL.validate_python(entry))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{where} is damaged: {fault['loc'][0]}: {fault['msg']}") from None

    def _index(self, call: Call) -> None:
        """The first reply to a request counts, or else its last error."""
        if call["id"] not in self._requests:
            self._packed.setdefault(call["id"], call)
        for each in (call["id"], call.get("id_without_secrets")):
            if each and "reply" not in self._calls.get(each, ()):
                self._calls[each] = call

    def _pack(self, lines: list[str]) -> list[str | Span]:
        self._unpack()
        packed: list[str | Span] = []
        at = 0
        while at < len(lines):
            source, start = self._last_seen.get(lines[at], ("", 0))
            held, count = self._requests.get(source, []), 0
            most = min(len(held) - start, len(lines) - at)
            while count < most and held[start + count] == lines[at + count]:
                count += 1
            if sum(map(len, lines[at : at + count])) < _SHORTEST_SPAN:
                packed.append(lines[at])
                at += 1
            else:
                packed.append((source, start, start + count))
                at += count
        return packed

    def _unpack(self) -> None:
        """A merge may have put a call ahead of those that it quotes, or left one out."""
        for first in list(self._packed):
            waiting = [self._packed.pop(first)] if first in self._packed else []
            while waiting:
                sources = (part[0] for part in waiting[-1]["request"] if not isinstance(part, str))
                if source := next(filter(self._packed.__contains__, sources), None):
                    waiting.append(self._packed.pop(source))
                else:
                    self._spell_out(waiting.pop())

    def _spell_out(self, call: Call) -> None:
        lines: list[str] = []
        for part in call["request"]:
            if isinstance(part, str):
                lines.append(part)
            else:
                source, start, end = part
                lines += self._requests.get(source, [])[start:end] or ["(a deleted call's lines)"]
        self._requests[call["id"]] = lines
        self._last_seen |= {line: (call["id"], n) for n, line in reversed([*enumerate(lines)])}


def _shared(first: set[str], second: set[str]) -> float:
    return len(first & second) / (len(first | second) or 1)


def _triples(lines: set[str]) -> set[str]:
    return {line[n : n + 3] for line in lines for n in range(min(len(line), _COMPARED_CHARS))}


def _is_torn(line: bytes) -> bool:
    """Whether it is the start of a line of ours, which is what a kill leaves, or is blank."""
    text, opening = line.decode("utf-8-sig", "ignore").strip(), '{"format": '
    if not text.startswith(opening):
        return opening.startswith(text)
    try:
        from_json(text)
    except ValueError as error:
        return str(error).startswith("EOF")
    return False
