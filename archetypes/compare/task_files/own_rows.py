"""Make a task from one row: what each column means."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, time
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

from archetypes.compare import scoring
from archetypes.compare.tasks import Spec, Task, World
from archetypes.errors import InputError
from archetypes.files import data_files
from archetypes.files.tables import tidied
from archetypes.files.workbooks import Unreadable, scalar_text

MAX_TEXT_CHARS = 131_072

# Each column's names, of which the first that a row has is used.
_COLUMNS = {
    "id": ("id", "_id", "task_id"),
    "answer": ("answer", "answers", "expected", "expected_answer", "correct_answer", "ответ"),
    "aliases": (
        *("aliases", "answer_aliases", "accepted", "accepted_answers", "alternatives"),
        *("other_answers", "other_accepted_answers"),
    ),
    "family": ("family", "category"),
    "tools": ("expected_tools", "expected_tool", "tools"),
    "sources": ("sources", "expected_sources"),
}
_READ = {
    *(name for names in _COLUMNS.values() for name in names),
    *("question", "scorer", "tolerance", "rubric", "end_state", "system_prompt"),
}
_TRUTH = {"true": "yes", "false": "no"}
_THOUSANDS_OR_DECIMAL = re.compile(r"(?<![\d.,])(?<!\d\s)[1-9]\d{0,2},\d{3}(?![\d.,])")

Row = Mapping[str, Any]


class Benchmark(NamedTuple):
    """What a public format brings beside its columns."""

    scoring: Spec
    open_world: Any = None
    material: Any = None
    rules_file: Path | None = None


class OwnTasks:
    """`decimal_commas` says that the file comes from where 1,5 is one and a half."""

    def __init__(self, scorer: scoring.ScorerChoice, *, decimal_commas: bool = False) -> None:
        self._default = scoring.choose(scorer) if scorer else None
        self._chosen: dict[str, tuple[dict[str, Any], Callable[..., Any] | None]] = {}
        self._decimal_commas = decimal_commas
        self.ignored: dict[str, None] = {}  # the columns that mean nothing here, in order

    def task(self, row: Row, benchmark: Benchmark | None = None) -> Task | None:
        """None for a row that was prepared and left blank. The id is empty if the row has none."""
        question = text(row, "question")
        if not question:
            prepared = {*_COLUMNS["id"], *_COLUMNS["family"], "scorer", "#", "№", "no", "no."}
            if not any(_is_filled(value) for key, value in row.items() if key not in prepared):
                return None
            if "question" not in row:
                found = [key[:40] for key in row][:20]
                raise InputError(f"there is no `question` among its fields {found}")
            raise InputError("`question` is empty")
        spec, own = self._spec(row, question, benchmark.scoring if benchmark else {})
        self.ignored |= dict.fromkeys(name for name in row if name and name not in _READ)
        task = Task(
            id=text(row, "id"),
            question=question,
            family=text(row, "family") or "all",
            expected=tuple(spec["answers"]),
            open_world=_no_tools,
            scorer=scoring.scorer_for(spec, own=own),
            system_prompt=text(row, "system_prompt") or scoring.prompt_for(spec),
            scoring=spec,
        )
        if benchmark and benchmark.open_world:
            _, open_world, material, rules_file = benchmark
            return replace(task, open_world=open_world, material=material, rules_file=rules_file)
        return task

    def _spec(
        self, row: Row, question: str, brought: Spec
    ) -> tuple[dict[str, Any], Callable[..., Any] | None]:
        named = row["scorer"] if callable(row.get("scorer")) else text(row, "scorer")
        if isinstance(named, str) and named:
            chosen, own = self._chosen[named] = self._chosen.get(named) or scoring.choose(named)
        else:
            chosen, own = scoring.choose(named) if named else self._default or ({}, None)
        spec = {**brought, **chosen}
        names = scoring.names_in(spec) if "scorer" in spec else []
        separators = ["\n"] if "regex" in names else [r"[|\n]", ";"]
        answers = [*_items(row, "answer", []), *_items(row, "aliases", separators)]
        if answers and "regex" not in names and answers[0].lower() in _TRUTH:
            answers.append(_TRUTH[answers[0].lower()])
        spec["answers"] = list(dict.fromkeys(answers))
        spec |= {key: given for key in ("tolerance", "rubric") if (given := text(row, key))}
        if sources := _items(row, "sources", [r"[|\n;]|,\s"]):
            spec["sources"] = sources
        if tools := _items(row, "tools", [r"[|\n;,]"]):
            spec["tools"] = [] if [name.lower() for name in tools] == ["none"] else tools
        if _is_filled(row.get("end_state")):
            spec["end_state"] = _state(row["end_state"])
        elif names == ["end_state"] and answers:
            spec["end_state"] = _state(answers[0])
        spec.setdefault("scorer", _usual_scorer(spec))
        if not scoring.is_rescorable(spec):
            spec["question"] = question
        if own:
            spec["row"] = _plain({k: v for k, v in row.items() if k != "scorer" and not brought})
        self._check(spec)
        return spec, own

    def _check(self, spec: Spec) -> None:
        scoring.check(spec)
        if self._decimal_commas and "number" in scoring.names_in(spec):
            for written in [*spec["answers"], spec.get("tolerance", "")]:
                if found := _THOUSANDS_OR_DECIMAL.search(written):
                    readings = " or ".join(found[0].replace(",", mark) for mark in ("", "."))
                    raise InputError(f"{found[0]} can be read in two ways; write {readings}")


def _usual_scorer(spec: Spec) -> str:
    if spec["answers"]:
        return "number" if "tolerance" in spec else "exact"
    by_column = {"end_state": "end_state", "sources": "citations", "tools": "tools"}
    return next((name for column, name in by_column.items() if column in spec), "none")


def text(row: Row, column: str) -> str:
    return _scalar(*_cell(row, column))


def _cell(row: Row, column: str) -> tuple[Any, str]:
    name = next((name for name in _COLUMNS.get(column, ()) if name in row), column)
    return row.get(name), name


def _scalar(value: Any, name: str) -> str:
    if isinstance(value, Unreadable):
        raise InputError(f"`{name}` {value.why}")
    if not isinstance(value, str | Number | date | time | None):
        raise InputError(f"`{name}` must be text or a number")
    written = tidied(scalar_text(value))
    if len(written) > MAX_TEXT_CHARS:
        raise InputError(f"`{name}` is over the limit of {MAX_TEXT_CHARS:,} characters")
    if re.search("[\ud800-\udfff]", written):
        raise InputError(f"`{name}` holds half of a \\u escape pair")
    return written


def _items(row: Row, column: str, separators: list[str]) -> list[str]:
    """A list, or text that is split at the first of the separators that it holds."""
    value, name = _cell(row, column)
    value = value.tolist() if _is_array(value) else value
    if isinstance(value, Unreadable) or not isinstance(value, list | tuple):
        written = _scalar(value, name)
        separator = next((each for each in separators if re.search(each, written)), None)
        value = re.split(separator, written) if separator else [written]
        if separators and (listed := _list_in(written)) is not None:
            value = listed
    return [item for each in value if (item := _scalar(each, name))]


def _list_in(written: str) -> list[Any] | None:
    """A list as JSON or pandas writes one into a cell."""
    if re.fullmatch(r"""\[\s*(?:["'].*["']\s*)?\]""", written, re.DOTALL):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            return list(ast.literal_eval(written))
    return None


def _state(value: Any) -> Any:
    if not isinstance(value, str | Unreadable):
        data_files.check_depth(value, "`end_state`")
        return _plain(value)
    written = _scalar(value, "end_state")
    if not written.startswith(("{", "[")):
        return written
    (_, state), *more = data_files.json_values(written, "`end_state`", numbers_as_text=True)
    if more:
        raise InputError("`end_state` should be one JSON value")
    return state


def _plain(value: Any, depth: int = 0) -> Any:
    """As JSON whose values are text, whichever format they came from."""
    if depth > data_files.MAX_DEPTH:
        raise InputError(f"it is nested too deeply; the limit is {data_files.MAX_DEPTH} levels")
    if value is None or isinstance(value, Unreadable):
        return None
    if isinstance(value, Mapping):
        return {str(key): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple) or _is_array(value):
        return [_plain(each, depth + 1) for each in value]
    return scalar_text(value)


def _is_filled(value: Any) -> bool:
    is_many = isinstance(value, Mapping | list | tuple) or _is_array(value)
    return is_many or bool(scalar_text(value).strip())


def _is_array(value: Any) -> bool:
    """A data frame from Parquet or Arrow holds its lists as arrays."""
    return bool(getattr(value, "ndim", 0))


@contextmanager
def _no_tools() -> Iterator[World]:
    yield World(tools=())
