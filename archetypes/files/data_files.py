"""Read a user's text, JSON or YAML file, within limits on size and nesting."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from archetypes.errors import InputError
from shared_tools._text import NotUnicode, decode

MAX_BYTES = 200_000_000
MAX_DEPTH = 50
MAX_YAML_BYTES = 5_000_000
MAX_YAML_VALUES = 500_000

_SPACE = re.compile(r"[\s\ufeff]*")
_LITERAL = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?", re.IGNORECASE)
_YAML_TAG = "tag:yaml.org,2002:"
_YAML_HINTS = (
    (r"(?m)^ *\t", "indent with spaces, not tabs"),
    (r"[:\n-]\xa0", "it has a no-break space where a plain one belongs"),
    (r": [^\n\"']{1,300}: ", "quote text that holds `: `"),
)
_FastLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class Unquoted(str):
    """A number, true or false, kept as it was typed, for a reader that must know it was no text."""

    __slots__ = ()


def read_bytes(path: str | PathLike[str], max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with Path(path).open("rb") as file:
            # A pipe has no size, so the read is bounded too.
            content = None if Path(path).stat().st_size > max_bytes else file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if content is None or len(content) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 10**6} MB")
    return content


def as_text(content: bytes, source: object) -> str:
    try:
        return decode(content, source)
    except NotUnicode as error:
        raise InputError(str(error)) from None


def read_json(path: str | PathLike[str]) -> Any:
    values = list(json_values(as_text(read_bytes(path), path), path))
    if len(values) != 1:
        raise InputError(f"{path} should hold one JSON value, not {len(values)}")
    return values[0][1]


def json_values(
    text: str, source: object, *, numbers_as_text: bool = False
) -> Iterator[tuple[int, Any]]:
    """Each value of a JSON or JSON Lines text, with the line that it starts on."""
    number = Unquoted if numbers_as_text else None
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: without_repeats(pairs, source),
        parse_int=number,
        parse_float=number,
        parse_constant=lambda name: None,  # pandas writes NaN for an empty cell
    )
    line, counted, end = 1, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = min(error.lineno, text.rstrip().count("\n") + 1)
            raise InputError(f"{source}, line {at}: not JSON: {error.msg}") from None
        except RecursionError:
            raise _too_deep(source) from None
        except InputError:
            raise
        except ValueError:
            raise InputError(f"{source}, line {line}: a number is too long") from None
        check_depth(value, source)
        yield line, value


def without_repeats(pairs: list[tuple[str, Any]], source: object) -> dict[str, Any]:
    if len(unique := dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InputError(f"{source} has {name[:80]!r} twice")
    return unique


def check_depth(value: Any, source: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = {id(each): each for each in level if isinstance(each, dict | list | tuple)}
        if not nested:
            return
        level = [x for it in nested.values() for x in (it.values() if isinstance(it, dict) else it)]
    raise _too_deep(source)


def _too_deep(source: object) -> InputError:
    return InputError(f"{source} is nested too deeply; the limit is {MAX_DEPTH} levels")


class _TextLoader(_FastLoader):
    """Of YAML's guesses at a type, only null is kept: `no` and `007` stay as typed."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.tag != f"{_YAML_TAG}merge":
                if key.value in seen:
                    problem = f"the key {key.value[:80]!r} is there twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = f"{_YAML_TAG}str"
        return super().construct_mapping(node, deep)

    def construct_text(self, node: yaml.ScalarNode) -> str:
        text = self.construct_scalar(node)
        return Unquoted(text) if not node.style and _LITERAL.fullmatch(text) else text


def _resolve(loader: Any, kind: str, pattern: str) -> None:
    loader.add_implicit_resolver(_YAML_TAG + kind, re.compile(rf"(?:{pattern})\Z"), None)


class _TypedLoader(_TextLoader):
    """Also true, false and plain decimal numbers."""


_TextLoader.add_constructor(f"{_YAML_TAG}str", _TextLoader.construct_text)
_resolve(_TextLoader, "null", "|~|null|Null|NULL")
_resolve(_TextLoader, "merge", "<<")
_resolve(_TypedLoader, "bool", "true|True|TRUE|false|False|FALSE")
_resolve(_TypedLoader, "int", "-?(?:0|[1-9][0-9]{0,17})")
_resolve(_TypedLoader, "float", r"-?(?:0|[1-9][0-9]*)\.[0-9]+")


def read_yaml(path: str | PathLike[str], *, typed: bool = False) -> Any:
    """The file's document, or a list if it holds several."""
    text = as_text(read_bytes(path, MAX_YAML_BYTES), path)
    try:
        _check_yaml_size(text, path)
        loaded = yaml.load_all(text, _TypedLoader if typed else _TextLoader)
        documents = [document for document in loaded if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = " ".join(filter(None, [error.context, error.problem]))
        hint = next((f"; {fix}" for sign, fix in _YAML_HINTS if re.search(sign, text)), "")
        hint = "" if "twice" in cause else hint
        raise InputError(f"cannot read {path}{line}: {cause[:200]}{hint}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as `!!int x` gives
        raise InputError(f"cannot read {path}: {' '.join(str(error).split())[:200]}") from None
    check_depth(documents[0] if len(documents) == 1 else documents, path)
    return documents if len(documents) > 1 else next(iter(documents), None)


def _check_yaml_size(text: str, source: object) -> None:
    """Counts each alias as all that it stands for, before anything is built."""
    values = characters = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    open_at: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _FastLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_at.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_at.pop()
            anchored[anchor] = values - values_before, characters - characters_before
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1, len(event.value)
            values, characters = values + 1, characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in open_at):
                raise _too_deep(source)
            more_values, more_characters = anchored.get(event.anchor, (0, 0))
            values, characters = values + more_values, characters + more_characters
        if len(open_at) > MAX_DEPTH:
            raise _too_deep(source)
        if values > MAX_YAML_VALUES or characters > 10 * MAX_YAML_BYTES:
            raise InputError(
                f"{source} is over the limit of {MAX_YAML_VALUES:,} values and "
                f"{10 * MAX_YAML_BYTES // 10**6} MB of text, counting what its aliases repeat"
            )
