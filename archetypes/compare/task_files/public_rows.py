"""Know a public benchmark's row by its fields, and give it the benchmark's tools and rules."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from langchain_core.tools import StructuredTool
from pydantic import BaseModel, TypeAdapter

from archetypes.compare.common.tasks import World
from archetypes.compare.task_files.cells import Row, text
from archetypes.compare.task_files.own_rows import Benchmark
from archetypes.errors import InputError
from archetypes.files import data_files

_PARAGRAPHS_PER_SEARCH = 2
_PARAGRAPH_CHARS = 1500
_SEARCH_RULES = Path(__file__).with_name("search_rules.yaml")
_GSM8K_RESULT = re.compile(r"(?:\A|\s)#### *(-?[\d,]*\.?\d+)\Z")
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
_NUMBERS = TypeAdapter(list[int | float])


class _HotpotRow(BaseModel):
    """HotpotQA and 2WikiMultihopQA share this shape."""

    context: list[tuple[str, list[str]]]


class _MusiqueParagraph(BaseModel):
    title: str
    paragraph_text: str


class _MusiqueRow(BaseModel):
    paragraphs: list[_MusiqueParagraph]


class _Aliases(BaseModel):
    Q_id: str
    aliases: list[str] = []
    demonyms: list[str] = []


class _Message(BaseModel):
    role: str
    content: str


class _Parameters(BaseModel):
    type: str = "any"
    description: str | None = None
    enum: list[Any] | None = None
    required: list[str] | None = None
    items: "_Parameters | None" = None
    properties: "dict[str, _Parameters] | None" = None


class _Function(BaseModel):
    name: str
    description: str = ""
    parameters: _Parameters = _Parameters(type="dict")


class _BfclRow(BaseModel):
    id: str
    question: list[list[_Message]]
    function: list[_Function]


class _BfclAnswer(BaseModel):
    id: str
    ground_truth: list[dict[str, dict[str, Any]]]


class PublicTasks:
    """Some benchmarks keep a part of their data in a file beside `path`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path

    def read(self, row: Row) -> tuple[Row, Benchmark] | None:
        """The row in a task file's own columns, or None if it is no benchmark's."""
        if "paragraph_text" in _keys_of_first(row.get("paragraphs")):
            return _musique(row)
        context = row.get("context")
        if isinstance(context, list) and ("_id" in row or any(type(c) is list for c in context)):
            return self._hotpot(row)
        if "function" in row and isinstance(row.get("question"), list):
            return self._bfcl(row)
        if "question" not in row and "query" in row and "tool" in row:
            return self._toole(row)
        answer = row.get("answer")
        if isinstance(answer, str) and (result := _GSM8K_RESULT.search(answer.strip())):
            columns = {"family": "gsm8k", **row, "answer": result[1].replace(",", "")}
            return columns, Benchmark({"scorer": "gsm8k"})
        return None

    def _hotpot(self, row: Row) -> tuple[Row, Benchmark]:
        context = _HotpotRow.model_validate(row).context
        columns = {"family": text(row, "type") or "multi_hop", **row}
        if (entity := text(row, "answer_id")) and entity in self._aliases:
            columns["aliases"] = self._aliases[entity]
        return columns, _searching("hotpotqa", [(t, " ".join(lines)) for t, lines in context])

    def _bfcl(self, row: Row) -> tuple[Row, Benchmark]:
        parsed = _BfclRow.model_validate(row)
        messages = {message.role: message.content for turn in parsed.question for message in turn}
        if sum(map(len, parsed.question)) != len(messages) or messages.keys() - {"user", "system"}:
            raise InputError("only BFCL's single-turn questions are read")
        family = parsed.id.rpartition("_")[0]
        columns = {"id": parsed.id, "family": family, "question": messages.get("user")}
        columns["system_prompt"] = messages.get("system")
        scoring: dict[str, Any] = {"scorer": "bfcl"}
        if "irrelevance" in family:
            scoring["calls"] = []
        elif parsed.id in self._bfcl_calls:
            scoring["calls"] = self._bfcl_calls[parsed.id]
        else:
            raise InputError("its answer is not in possible_answer/, beside the file")
        return columns, _offering(scoring, parsed.function)

    def _toole(self, row: Row) -> tuple[Row, Benchmark]:
        columns = {**row, "question": row["query"], "expected_tools": [text(row, "tool")]}
        if not self._toole_catalog:
            return columns, Benchmark({})
        return columns | {"expected_tools": [_tool_name(text(row, "tool"))]}, self._toole_catalog

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        entries = (_Aliases.model_validate(each) for each in self._beside("id_aliases.json"))
        return {entry.Q_id: entry.aliases + entry.demonyms for entry in entries}

    @cached_property
    def _bfcl_calls(self) -> dict[str, list[dict[str, Any]]]:
        answers = self._beside(f"possible_answer/{self._path and self._path.name}")
        return {
            answer.id: [
                {"name": _tool_name(name), "args": arguments}
                for call in answer.ground_truth
                for name, arguments in call.items()
            ]
            for answer in map(_BfclAnswer.model_validate, answers)
        }

    @cached_property
    def _toole_catalog(self) -> Benchmark | None:
        functions = [
            _Function(name=name, description=description)
            for catalog in self._beside("plugin_des.json")
            if isinstance(catalog, dict)
            for name, description in catalog.items()
        ]
        return _offering({}, functions) if functions else None

    def _beside(self, name: str) -> Iterator[Any]:
        if self._path and (file := self._path.parent / name).is_file():
            content = data_files.as_text(data_files.read_bytes(file), file)
            yield from (value for _, value in data_files.json_values(content, file))


def _keys_of_first(items: Any) -> Mapping[str, Any]:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def _musique(row: Row) -> tuple[Row, Benchmark]:
    paragraphs = [(p.title, p.paragraph_text) for p in _MusiqueRow.model_validate(row).paragraphs]
    hops = text(row, "id").partition("hop")[0]
    family = f"{hops}hop" if hops.isdigit() else "musique"
    return {"family": family, **row}, _searching("musique", paragraphs)


def _searching(scorer: str, paragraphs: list[tuple[str, str]]) -> Benchmark:
    if not any(body.strip() for _, body in paragraphs):
        raise InputError("it has no paragraphs to search")
    world = partial(_paragraph_world, paragraphs)
    return Benchmark({"scorer": scorer}, world, paragraphs, _SEARCH_RULES)


@contextmanager
def _paragraph_world(paragraphs: list[tuple[str, str]]) -> Iterator[World]:
    from shared_tools.documents import document_search

    documents = [{"title": title, "text": body} for title, body in paragraphs]
    search = document_search(documents, k=_PARAGRAPHS_PER_SEARCH, passage_chars=_PARAGRAPH_CHARS)
    yield World([search])


def _offering(scoring: dict[str, Any], functions: list[_Function]) -> Benchmark:
    tools = [[_tool_name(f.name), f.description, _json_schema(f.parameters)] for f in functions]
    return Benchmark(scoring, partial(_described_world, tools), tools)


@contextmanager
def _described_world(tools: list[list[Any]]) -> Iterator[World]:
    """These benchmarks describe their tools and score the calls, so there is nothing to run."""
    yield World(
        [
            StructuredTool(
                name=name,
                description=description,
                args_schema={"properties": {}} | schema,
                func=lambda **arguments: "The call was made. It gives no data.",
                metadata={"effect": "read"},
            )
            for name, description, schema in tools
        ]
    )


def _tool_name(name: str) -> str:
    """Providers allow no dot or ampersand."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def _json_schema(parameters: _Parameters) -> dict[str, Any]:
    """BFCL names Python's types."""
    schema = parameters.model_dump(include={"description", "enum", "required"}, exclude_none=True)
    if parameters.type != "any":
        schema["type"] = _JSON_TYPES.get(parameters.type, parameters.type)
    if parameters.enum and parameters.type in ("integer", "float"):  # they were read as text
        schema["enum"] = _NUMBERS.validate_python(parameters.enum)
    if parameters.items:
        schema["items"] = _json_schema(parameters.items)
    if parameters.properties is not None:
        schema["properties"] = {k: _json_schema(v) for k, v in parameters.properties.items()}
    return schema
