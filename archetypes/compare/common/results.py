"""The folder of a comparison. Results stream to and from it, one line of JSON for each run."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NotRequired

from filelock import FileLock, Timeout
from typing_extensions import TypedDict

from archetypes._types.steps import total_tokens
from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.states import Change
from archetypes.compare.common.tasks import Agreement
from archetypes.errors import InputError
from archetypes.kit import Status, Step, Usage

# Format 1 has no conversations, and no run's `changes`. Format 2 has an end state's objects as
# text, no `sets`, and no step's `nth_write`. Their lines are read as they are.
FORMAT = 3
RECORD = "comparison.json"
SCORING = "scoring.jsonl"
_IN_A_RECORD = {"format": int, "planned": int, "settings": dict, "graphs": dict}


class Tokens(TypedDict):
    input_tokens: int | None
    output_tokens: int | None


class ModelCall(Tokens):
    """What one reply is billed by. The cache's tokens are among the input tokens."""

    model: str
    role: NotRequired[str]
    member: NotRequired[str]  # of a hybrid, only until the call is named
    server: NotRequired[str]
    at: NotRequired[int]  # Unix time, as prices change
    cache_read_tokens: NotRequired[int]
    cache_write_tokens: NotRequired[int]
    cache_write_1h_tokens: NotRequired[int]
    service_tier: NotRequired[str]
    recorded_as: NotRequired[str]  # its id in a recording
    replayed: NotRequired[bool]  # it is charged to its contestant, but nothing was spent
    logged: NotRequired[Literal["counted", "estimated"]]  # its tokens, if the reply is a log's


class RoleCost(Tokens):
    """What one role spent in one run."""

    model_calls: int
    models: list[str]
    cost: float | None


class Turn(TypedDict):
    """A message and its reply. `steps` is how many of the run's steps were this turn's."""

    user: str
    answer: str
    status: Status | Literal["error"]
    reason: str | None
    steps: int
    approvals: int


class Result(TypedDict):
    """One run. With status `error` it failed: `reason` says how, and it has no score."""

    format: int
    fingerprint: str
    task_id: str
    family: str
    question: str
    expected: list[str]
    agent: str
    repeat: int
    archetype: str | None
    model: str | None
    answer: str
    status: Status | Literal["error"]
    reason: str | None
    scorer: str
    score: float | None
    exact_match: float | None
    f1: float | None
    explanation: str
    usage: Usage | None
    cost: float | None
    seconds: float
    report: str | None
    end_state: Any
    steps: list[Step]
    group: NotRequired[str]
    agreement: NotRequired[Agreement]
    tools_match: NotRequired[float | None]
    path: NotRequired[list[str]]
    tokens_by_model: NotRequired[dict[str, Tokens]]
    by_role: NotRequired[dict[str, RoleCost]]
    judge_tokens: NotRequired[dict[str, Tokens]]
    calls: NotRequired[list[ModelCall]]
    judge_calls: NotRequired[list[ModelCall]]
    bill: NotRequired[float | None]  # `cost`, with the judge and the simulated user
    concurrency: NotRequired[int]
    recording: NotRequired[dict[str, dict[str, Any]]]  # what was `charged`, and really `spent`
    dialogue: NotRequired[list[Turn]]
    ending: NotRequired[Literal["user", "tool", "max_turns"] | None]
    user_calls: NotRequired[list[ModelCall]]
    user_tokens: NotRequired[dict[str, Tokens]]
    user_cost: NotRequired[float | None]
    changes: NotRequired[list[Change]]
    sets: NotRequired[list[list[Any]]]
    differences: NotRequired[list[str]]
    unwanted_writes: NotRequired[int]
    unwanted_steps: NotRequired[list[int]]
    # Digests of the task's scoring spec and of the judge. None until a scorer has succeeded.
    scored_with: NotRequired[list[str] | None]


def calls_of(result: Result, of_judge: bool = False) -> list[ModelCall]:
    """A result with no list of calls gives each model's sum as one."""
    calls = result.get("judge_calls") if of_judge else result.get("calls")
    sums = result.get("judge_tokens", {}) if of_judge else result.get("tokens_by_model", {})
    return calls or [ModelCall(model=model, **tokens) for model, tokens in sums.items()]


def all_calls(result: Result) -> list[ModelCall]:
    return [*calls_of(result), *calls_of(result, of_judge=True), *result.get("user_calls", ())]


def chargeable(calls: Iterable[ModelCall]) -> list[ModelCall]:
    """A reply from a production log was paid for long ago."""
    return [call for call in calls if "logged" not in call]


def really_made(calls: Iterable[ModelCall]) -> list[ModelCall]:
    return [call for call in chargeable(calls) if not call.get("replayed")]


def is_replayed(result: Result) -> bool:
    """Whether any of the contestant's replies was, so that the run's time is no latency."""
    return any(call.get("replayed") for call in result.get("calls", ()))


def total(counts: Sequence[Tokens]) -> Tokens:
    """Unknown, if any part is."""
    if any(None in (each["input_tokens"], each["output_tokens"]) for each in counts):
        return Tokens(input_tokens=None, output_tokens=None)
    return Tokens(
        input_tokens=sum(each["input_tokens"] or 0 for each in counts),
        output_tokens=sum(each["output_tokens"] or 0 for each in counts),
    )


def by_model(calls: Sequence[ModelCall]) -> dict[str, Tokens]:
    models = dict.fromkeys(call["model"] for call in calls)
    return {model: total([call for call in calls if call["model"] == model]) for model in models}


def token_count(spent: Any) -> int | None:
    return total_tokens(spent) if spent else None


class Rows:
    """Reads its files again each time that it is iterated."""

    def __init__(self, *files: Path) -> None:
        self._files = files

    def __iter__(self) -> Iterator[Result]:
        for file in self._files:
            yield from filter(None, (_parse(line, file) for line in _lines(file)))


class ResultStore:
    """`results.jsonl` holds this comparison; `earlier.jsonl` keeps each line that has left it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.current = folder / "results.jsonl"
        self.earlier = folder / "earlier.jsonl"
        self._offsets: dict[str, int] = {}
        self._archiving = threading.Lock()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, so a kill leaves none behind."""
        lock = FileLock(self.folder / ".lock", blocking=False)
        try:
            if self.folder.exists() and not self.folder.is_dir():
                raise InputError(f"{self.folder} is a file, not a folder")
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"another comparison is using {self.folder}; wait for it, or give another --out"
            ) from None
        except OSError as error:
            raise InputError(f"cannot keep results in {self.folder}: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def record(self) -> dict[str, Any]:
        """The content of `comparison.json`."""
        if not (file := self.folder / RECORD).is_file():
            raise InputError(f"{self.folder} holds no comparison: there is no {RECORD} in it")
        with reading_records(self.folder):
            check_format(record := json.loads(file.read_bytes()), file)
            if not all(isinstance(record[key], kind) for key, kind in _IN_A_RECORD.items()):
                raise TypeError
        return dict(record)

    def scoring(self) -> dict[str, dict[str, Any]]:
        """The rows of `scoring.jsonl`, by task."""
        with reading_records(self.folder), (self.folder / SCORING).open("rb") as lines:
            return {row["id"]: row for row in map(json.loads, lines)}

    def rows(self) -> Rows:
        return Rows(self.current)

    def ever_stored(self) -> Rows:
        return Rows(self.earlier, self.current)

    def rewrite(self, keep: Callable[[Result], Result | None], *, recall: bool = False) -> int:
        """Replace each result by what `keep` gives, and return how many were moved out instead.

        With `recall`, `keep` is then offered the results that left earlier.
        """
        archived = {_key(line) for line in _lines(self.earlier)}
        leaving = 0
        # The archive is written first, so a crash loses nothing.
        with replacing(self.current) as new:
            for line in _lines(self.current):
                if (result := _parse(line, self.current)) and (kept := keep(result)):
                    new.write(_line(kept))
                    continue
                leaving += 1
                if _key(line) not in archived:
                    _append(self.earlier, line.rstrip() + b"\n")
            offset = 0
            for line in _lines(self.earlier, with_blank=True) if recall else ():
                if (result := _parse(line, self.earlier)) and result["status"] != "error":
                    self._offsets[result["fingerprint"]] = offset
                    if kept := keep(result):
                        new.write(_line(kept))
                offset += len(line)
        return leaving

    def recalled(self, fingerprint: str) -> Result:
        """A result that `rewrite` saw in the archive."""
        with self.earlier.open("rb") as file:
            file.seek(self._offsets[fingerprint])
            return json.loads(file.readline())

    @contextmanager
    def appending(self) -> Iterator[Callable[[Result], None]]:
        """Gives the function that saves one result. `rewrite` has removed any cut line."""
        with self.current.open("ab") as file:

            def append(result: Result) -> None:
                file.write(_line(result))
                file.flush()

            yield append

    def set_aside(self, result: Result) -> None:
        """Keep a run that is no result of its contestant, such as one that the budget cut short."""
        with self._archiving:
            _append(self.earlier, _line(result))

    def save(self, name: str, content: Any) -> None:
        with replacing(self.folder / name) as file:
            file.write(f"{json.dumps(content, ensure_ascii=False, indent=2)}\n".encode())

    def save_lines(self, name: str, rows: Iterable[Any]) -> None:
        with replacing(self.folder / name) as file:
            file.writelines(map(_line, rows))


@contextmanager
def reading_records(folder: Path) -> Iterator[None]:
    """Names the damaged files, whatever error their contents lead to."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"{RECORD} or {SCORING} in {folder} is damaged; repeat the compare command to repair it"
        ) from None


def check_format(stored: dict[str, Any], file: Path, newest: int = FORMAT) -> None:
    if isinstance(stored.get("format"), int) and stored["format"] > newest:
        raise InputError(f"{file} was written by a newer version; upgrade, or use another folder")


def _parse(line: bytes, file: Path) -> Result | None:
    """None for a line that is not a result, such as one cut short by a kill."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(row, dict):
        return None
    check_format(row, file)
    return row if row.keys() >= Result.__required_keys__ else None  # type: ignore[return-value]


def _append(path: Path, line: bytes) -> None:
    with path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        was_cut = file.read(1) not in (b"", b"\n")
        file.write(b"\n" + line if was_cut else line)


def _lines(path: Path, with_blank: bool = False) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as file:
            yield from (line for line in file if with_blank or line.strip())


def _key(line: bytes) -> bytes:
    return hashlib.blake2b(line.rstrip(), digest_size=16).digest()


def _line(row: Any) -> bytes:
    return json.dumps(row, ensure_ascii=False, default=str).encode(errors="replace") + b"\n"
