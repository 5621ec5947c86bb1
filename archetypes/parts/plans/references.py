"""References in a plan: `#E1` or `#item`, and then any JMESPath expression.

Only the plan's own text is searched for them, so data that holds "#E1" stays as it is.
"""

import json
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.visitor import TreeInterpreter

from archetypes.kit import Unusable, to_json

ITEM = "#item"
Node = Any  # of the library's syntax tree

# A colour such as #E6E6FA is no reference, and nor is a ticket such as #E1042.
_NAME = r"#E\d{1,3}(?![A-Za-z0-9])|#item(?!\w)"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`"""
_FUNCTION = rf"(?:{'|'.join(Functions.FUNCTION_TABLE)})(?=\()"
_START = re.compile(rf"{_NAME}|(?<![\w.]){_FUNCTION}|\{{\{{")
_BRACKET = re.compile(rf"{_QUOTED}|([\[({{])|([\])}}])")
# In the middle of a sentence, an expression goes on only in ways that prose does not.
_OPENS = re.compile(
    rf"\.?(?=\[)|\.(?=\{{)|\.{_FUNCTION}|\s*\|\s*(?:\w+(?=\()|(?=\{{|\[[-\d?*:\]]))"
)
_GOES_ON = re.compile(rf'\.(?:\w+|"(?:[^"\\]|\\.)*"|\*(?=[.\[]|\s*\||$))|\s*\|\|\s*(?:{_QUOTED})')
_OPERATOR = re.compile(r"\s*(\|\||\||&&|[<>]|[=!]=)")
_TOKEN = re.compile(rf"{_QUOTED}|(?P<name>{_NAME})|(?<=\.)(?P<index>\d+)\b|(?P<word>\w+)")
_IN_BRACES = re.compile(r"\{\{((?:(?!\{\{).)*?\}*)\}\}", re.DOTALL)


@dataclass(frozen=True)
class Reference:
    """One expression, as it was written and as it was parsed."""

    text: str
    names: tuple[str, ...]
    tree: Node = field(compare=False)

    @property
    def is_bare(self) -> bool:
        return (self.text,) == self.names


@lru_cache(maxsize=2048)
def parse(text: str) -> Reference:
    """Reads the whole text as one expression, or raises `Unusable`."""
    names = []

    def translated(token: re.Match[str]) -> str:
        if token["name"]:
            names.append(token["name"])
            return f"_result('{token['name']}')"
        if token[0] in ("`True`", "`False`", "`None`"):  # the library would read them as text
            return token[0].lower().replace("none", "null")
        # JMESPath itself wants quotes around "почта" and "0".
        needs_quotes = token["index"] or not (token["word"] or "").isascii()
        return f'"{token[0]}"' if needs_quotes else token[0]

    try:
        tree = _not_outermost(jmespath.compile(_TOKEN.sub(translated, text)).parsed)
        _check_functions(tree)
    except (ValueError, RecursionError) as error:
        near = getattr(error, "token_value", None) or getattr(error, "lexer_value", None)
        fault = f"unexpected {near!r}" if near else str(error).partition(":\n")[0]
        raise Unusable(
            f"{text} is not valid JMESPath ({fault}); write numbers as `5` and text as 'x'"
        ) from None
    return Reference(text.strip(), tuple(dict.fromkeys(names)), tree)


def _not_outermost(node: Any) -> Any:
    """The library reads `!a.b` as `(!a).b`, which is always null."""
    if not isinstance(node, dict):
        return node
    children = [_not_outermost(child) for child in node["children"]]
    is_path = node["type"].endswith(("subexpression", "index_expression", "projection", "flatten"))
    if is_path and (first := children[0])["type"] == "not_expression":
        path = node | {"children": [*first["children"], *children[1:]]}
        return first | {"children": [path]}
    return node | {"children": children}


def _check_functions(node: Any) -> None:
    """The library checks a function's name and arguments only when it is called."""
    if not isinstance(node, dict):
        return
    if node["type"] == "function_expression" and (name := node["value"]) != "_result":
        if name not in Functions.FUNCTION_TABLE:
            raise ValueError(f"there is no function {name}")
        takes, given = Functions.FUNCTION_TABLE[name]["signature"], len(node["children"])
        if given < len(takes) or (given > len(takes) and not takes[-1].get("variadic")):
            raise ValueError(f"{name} takes {len(takes)} arguments")
    for child in node["children"]:
        _check_functions(child)


@lru_cache(maxsize=2048)
def _pieces(text: str) -> tuple[str | Reference, ...]:
    """Splits an argument into its words and its references."""
    if not mentions_one(text):
        return (text,)
    pieces: list[str | Reference] = []
    taken = at = 0
    while start := _START.search(text, at):
        found, at = _reference_at(text, start) or (None, start.start() + 1)
        if found:
            pieces += [text[taken : start.start()], found]
            taken = at
    return tuple(filter(None, [*pieces, text[taken:]]))


def _reference_at(text: str, start: re.Match[str]) -> tuple[Reference, int] | None:
    if start[0] == "{{":
        braces = _IN_BRACES.match(text, start.start())
        return (parse(braces[1]), braces.end()) if braces and mentions_one(braces[1]) else None
    if not start[0].startswith("#"):  # `length(#E1)`, but not a calculator's `max(#E1, 2)`
        call = text[start.start() : _after_brackets(text, start.end())]
        with suppress(Unusable):
            if parse(call).names:
                end = _end_of_path(text, start.start() + len(call))
                return parse(text[start.start() : end]), end
        return None
    end = _end_of_path(text, start.end())
    operator = _OPERATOR.match(text, end) if start.start() == 0 else None
    # "#item.name | #item.email" is a line of text.
    if operator and (operator[1] == "||" or not mentions_one(text[end:])):
        with suppress(Unusable):
            return parse(text), len(text)
    return parse(text[start.start() : end]), end


def _end_of_path(text: str, at: int) -> int:
    while True:
        if opening := _OPENS.match(text, at):
            at = _after_brackets(text, opening.end())
        elif part := _GOES_ON.match(text, at):
            at = part.end()
        else:
            return at


def _after_brackets(text: str, at: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, at):
        depth += bool(bracket[1]) - bool(bracket[2])
        if depth == 0:
            return bracket.end()
    return len(text)


def mentions_one(value: Any) -> bool:
    """Whether any text in the value may hold a reference."""
    return any(re.search(_NAME, text) for text in texts_in(value))


def references_in(value: Any) -> list[Reference]:
    """Raises `Unusable` for one that is not valid."""
    pieces = (piece for text in texts_in(value) for piece in _pieces(text))
    return [piece for piece in pieces if isinstance(piece, Reference)]


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def filled(value: Any, look_up: Callable[[Reference], Any], only: Collection[Reference]) -> Any:
    """A text that is one reference becomes its value. In a longer text, that is written out."""
    if isinstance(value, dict):
        return {key: filled(member, look_up, only) for key, member in value.items()}
    if isinstance(value, list):
        return [filled(member, look_up, only) for member in value]
    if not isinstance(value, str) or not any(each.text in value for each in only):
        return value

    def in_words(piece: str | Reference) -> str:
        if isinstance(piece, str) or piece not in only:
            return getattr(piece, "text", piece)  # type: ignore[arg-type]
        if (found := look_up(piece)) is None:
            raise Unusable(f"{piece.text} gives null")
        return found if isinstance(found, str) else to_json(found)

    match _pieces(value):
        case [Reference() as whole] if whole in only:
            return look_up(whole)
        case pieces:
            return "".join(map(in_words, pieces))


def expression(written: Any) -> Any:
    """A `for_each` or a `when`: a `Reference`, or the value itself if it is written out."""
    if not isinstance(written, str):
        return written
    with suppress(ValueError, RecursionError):
        return json.loads(written)
    braces = _IN_BRACES.fullmatch(written.strip())
    return parse(braces[1] if braces else written)


def names_in(*parts: Any) -> set[str]:
    """What these parts of a step refer to, as "#E1" or "#item"."""
    values = map(expression, parts)
    found = ([value] if isinstance(value, Reference) else references_in(value) for value in values)
    return {name for references in found for each in references for name in each.names}


def steps_in(*parts: Any) -> set[int]:
    return {int(name[2:]) for name in names_in(*parts) - {ITEM}}


def is_true(value: Any) -> bool:
    """As JMESPath counts truth, so 0 is true."""
    return not (value is None or value is False or value in ("", [], {}))


class Evaluator(TreeInterpreter):
    """Evaluates references, and notices a test of a field that no record has.

    A model often guesses a field's name. JMESPath would then quietly choose no record, or all.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__()
        self._values = ChainMap[str, Any]({}, values)  # type: ignore[arg-type]
        self._is_testing = False
        self._tested: dict[str, bool] = {}  # whether any record had the field
        self.last_field_was_there = False

    def on(self, item: Any) -> Self:
        self._values[ITEM] = item
        return self

    def __call__(self, reference: Reference) -> Any:
        self.last_field_was_there = False
        try:
            root = self._values[reference.names[0]] if reference.names else {}
            return self.visit(reference.tree, root)
        except (JMESPathError, TypeError, ValueError, RecursionError) as error:
            if isinstance(error, Unusable):
                raise
            # The library's own message would quote the data.
            where = f" in {name}()" if (name := getattr(error, "function_name", "")) else ""
            raise Unusable(f"{reference.text} meets a value of the wrong type{where}") from None

    def check_fields(self) -> None:
        """Call it once all items have been seen, since a field may be in only some of them."""
        if absent := [name for name, was_there in self._tested.items() if not was_there]:
            raise Unusable(f"it tests the field {absent[0]!r}, which no record has")

    def visit_function_expression(self, node: Node, value: Any) -> Any:
        if node["value"] == "_result":
            return self._values[node["children"][0]["value"]]
        return super().visit_function_expression(node, value)

    def visit_field(self, node: Node, value: Any) -> Any:
        name = node["value"]
        if isinstance(value, list) and name.isdecimal():  # `#E1.ids.0`
            value = {name: value[int(name)]} if int(name) < len(value) else {}
        self.last_field_was_there = isinstance(value, dict) and name in value
        if self._is_testing and value is not None:
            self._tested[name] = self._tested.get(name, False) or self.last_field_was_there
        return super().visit_field(node, value)

    def visit_not_expression(self, node: Node, value: Any) -> Any:
        was_testing, self._is_testing = self._is_testing, True
        try:
            return super().visit_not_expression(node, value)
        finally:
            self._is_testing = was_testing

    def visit_comparator(self, node: Node, value: Any) -> Any:
        sides = node["children"]
        expects_absence = any(s["type"] == "literal" and s["value"] is None for s in sides)
        was_testing, self._is_testing = self._is_testing, not expects_absence
        try:
            return super().visit_comparator(node, value)
        finally:
            self._is_testing = was_testing
