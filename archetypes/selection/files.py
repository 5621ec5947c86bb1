"""Read a catalog of tools, and a table of queries labelled with the tool that should serve them."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from archetypes.errors import InputError
from archetypes.files.data_files import read_json, without_repeats
from archetypes.files.tables import cell_text, read_table
from archetypes.loading import load_object, one_line

_SHAPES = "a JSON object of names and descriptions, or an OpenAI tool list"


class Labelled(NamedTuple):
    query: str
    tool: str


def read_catalog(source: str) -> dict[str, str]:
    """Each tool's name and description, from a JSON file or from `module:attr`."""
    is_code = ":" in source and not Path(source).exists() and not source.lower().endswith(".json")
    data = load_object(source) if is_code else read_json(Path(source))
    if isinstance(data, dict) and isinstance(data.get("tools"), list):
        data = data["tools"]
    if isinstance(data, dict):
        entries = list(data.items())
    elif isinstance(data, list | tuple):
        entries = [_entry(item, f"{source}, tool {n}") for n, item in enumerate(data, 1)]
    else:
        raise InputError(f"{source} gives a {type(data).__name__}; it should be {_SHAPES}")
    for name, description in entries:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{source}: a tool has no name")
        if not isinstance(description, str):
            raise InputError(f"{source}: the description of {name!r} is not text; give {_SHAPES}")
    if not entries:
        raise InputError(f"{source} holds no tools")
    return without_repeats([(name.strip(), text.strip()) for name, text in entries], source)


def _entry(item: Any, place: str) -> tuple[Any, Any]:
    if isinstance(item, BaseTool):
        return item.name, item.description
    if callable(item):
        try:
            item = convert_to_openai_function(item)
        except Exception as error:
            raise InputError(f"{place} cannot be made a tool: {one_line(error)}") from error
    function = item.get("function", item) if isinstance(item, dict) else None
    if not isinstance(function, dict) or "name" not in function:
        raise InputError(f"{place} has no name; give {_SHAPES}")
    return function["name"], function.get("description") or ""


def read_queries(path: Path, tools: Collection[str]) -> list[Labelled]:
    if path.suffix.lower() in (".json", ".jsonl"):
        raise InputError(f"{path}: {path.suffix} files are not read as queries; save it as CSV")
    folded = Counter(name.casefold() for name in tools)
    by_case = {name.casefold(): name for name in tools if folded[name.casefold()] == 1}
    queries = []
    for row in read_table(path, [["query", "tool"]]).rows:
        query, label = cell_text(row, "query"), cell_text(row, "tool")
        if not query or not label:
            raise InputError(f"{row.place} has no {'tool' if query else 'query'}")
        if not (tool := label if label in tools else by_case.get(label.casefold())):
            raise InputError(f"{row.place}: the catalog has no tool {label[:80]!r}")
        queries.append(Labelled(query, tool))
    if not queries:
        raise InputError(f"{path} holds no queries")
    return queries
