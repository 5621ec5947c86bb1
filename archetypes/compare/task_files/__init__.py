"""Read a task file of any format, or rows given in Python, into tasks."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from archetypes.compare.common.tasks import Task
from archetypes.compare.scoring import ScorerChoice
from archetypes.compare.task_files.columns import without_old_replies
from archetypes.compare.task_files.own_rows import OwnTasks
from archetypes.compare.task_files.public_rows import PublicTasks
from archetypes.errors import InputError
from archetypes.files import data_files, tables
from archetypes.files.tables import MAX_ROWS, column_name

_HEADERS = [["question"], ["turns"], ["query", "tool"]]  # the last is ToolE's
_TABLES = re.compile(r"\.(?:csv|tsv|ods|numbers|parquet|xls[xmb]?(?:#.+)?)\Z", re.IGNORECASE)
_JSON = {".json", ".jsonl", ".ndjson"}

_Placed = tuple[str, Any]


def read_tasks(
    path: str | PathLike[str], *, scorer: ScorerChoice = None, allowed: Collection[str] = ()
) -> list[Task]:
    """Every row as a task. The user's own questions come with no tools and no `material`.

    `scorer` is for the rows that name none: a scorer's name, `module:attr`, or a function.
    A row may name only that function, or one that is `allowed`.
    """
    path = Path(path)
    if _TABLES.search(path.name):
        return _from_table(partial(tables.read_table, path), path, scorer, allowed)
    if path.suffix.lower() in (".yaml", ".yml"):
        rows = _numbered(data_files.read_yaml(path), path)
    else:
        content = data_files.read_bytes(path)
        if path.suffix.lower() not in _JSON and not re.match(rb"[\s\0\x80-\xff]*[\[{]", content):
            return _from_table(
                partial(tables.parse_table, content, str(path)), path, scorer, allowed
            )
        rows = _json_rows(data_files.as_text(content, path), path)
    return _tasks(rows, str(path), OwnTasks(scorer, allowed), PublicTasks(path))


def tasks_from_rows(rows: Iterable[Any], *, scorer: ScorerChoice = None) -> list[Task]:
    """From dicts with a task file's columns, from bare questions, or from a pandas DataFrame."""
    if hasattr(rows, "to_dict") and hasattr(rows, "columns"):
        rows = rows.to_dict("records")
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InputError("the tasks should be a list, each a dict with a `question`")
    placed = ((f"task {number}", row) for number, row in enumerate(rows, 1))
    return _tasks(placed, "the list of tasks", OwnTasks(scorer), PublicTasks(None))


def _from_table(
    read: Callable[[tables.Headers], tables.Table],
    path: Path,
    scorer: ScorerChoice,
    allowed: Collection[str],
) -> list[Task]:
    try:
        table = read(_HEADERS)
    except tables.NoHeader as error:
        try:  # only now, since "User" is also common in a title, or on another sheet
            table = read([["user"]])
        except tables.NoHeader:
            raise error from None
    own = OwnTasks(scorer, allowed, decimal_commas=table.separator == ";")
    return _tasks(table.rows, str(path), own, PublicTasks(path))


def _json_rows(text: str, path: Path) -> Iterable[_Placed]:
    # Numbers stay as typed: a long id loses no digits.
    values = []
    for line, value in data_files.json_values(text, path, numbers_as_text=True):
        values.append((f"{path}, line {line}", value))
        if len(values) > MAX_ROWS:
            break
    return _numbered(values[0][1], path) if len(values) == 1 else values


def _numbered(data: Any, path: Path) -> Iterable[_Placed]:
    """A list of tasks, one task, or a mapping that holds the list."""
    if isinstance(data, dict) and not {"question", "turns"} & (fields := _named(data)).keys():
        lists = [key for key in ("tasks", "questions", "data") if isinstance(fields.get(key), list)]
        data = fields[lists[0]] if lists else data
    if not isinstance(data, list | dict | None):
        raise InputError(f"{path} should hold a list of tasks, each with a `question`")
    rows = [data] if isinstance(data, dict) else data or []
    return ((f"{path}, task {number}", row) for number, row in enumerate(rows, 1))


def _tasks(rows: Iterable[_Placed], source: str, own: OwnTasks, public: PublicTasks) -> list[Task]:
    tasks: list[Task] = []
    places: dict[str, str] = {}
    named = []
    for place, raw in islice(rows, MAX_ROWS + 1):
        with _at(place):
            named.append((place, _row(raw)))
    if len(named) > MAX_ROWS:
        raise InputError(f"{source} is over the limit of {MAX_ROWS:,} tasks")
    without_old_replies([row for _, row in named])
    for place, row in named:
        with _at(place):
            if not (task := row and own.task(*(public.read(row) or (row, None)))):
                continue
            if task.id in places:
                first = places[task.id].rpartition(", ")[2]
                raise InputError(f"the id {task.id[:80]!r} is used twice, first at {first}")
        if task.id:
            places[task.id] = place
        tasks.append(task)
    if not tasks:
        raise InputError(f"{source} holds no tasks")
    _warn_of_unread(own, tasks, source)
    return _labelled(tasks)


def _warn_of_unread(own: OwnTasks, tasks: Sequence[Task], source: str) -> None:
    log = logging.getLogger(__name__)
    for name, advice in list(own.unread.items())[:20]:
        log.warning("%s: the column %r is not read; %s", source, name[:40], advice)
    if own.ignored and all(t.scoring["scorer"] == "none" and not t.expected for t in tasks):
        log.warning(
            "%s has no answers, so nothing will be scored; if they are in one of %s, "
            "name that column `answer`",
            source,
            [name[:40] for name in own.ignored][:20],
        )


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{place}: {field}: {error.errors()[0]['msg']}") from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _row(raw: Any) -> dict[str, Any]:
    if not isinstance(raw, Mapping | str | None):
        raise InputError("a task must be an object with a `question`")
    return {"question": raw} if isinstance(raw, str) else _named(raw or {})


def _named(raw: Mapping[Any, Any]) -> dict[str, Any]:
    return data_files.without_repeats([(column_name(k), v) for k, v in raw.items()], "it")


def _labelled(tasks: Sequence[Task]) -> list[Task]:
    """A task with no id gets its position, marked if another task has that for its id.

    Families that differ only in case get the first spelling.
    """
    families = {task.family.casefold(): task.family for task in reversed(tasks)}
    taken = {task.id for task in tasks}
    named = []
    for number, task in enumerate(tasks, 1):
        task_id = task.id or str(number)
        while not task.id and task_id in taken:
            task_id = f"#{task_id}"
        named.append(replace(task, id=task_id, family=families[task.family.casefold()]))
    return named
