"""References in a plan: `#E1` or `#item`, with a plain path: `.field`, `[0]`, `[*].field`.

Only the plan's own text is searched for them, so data that holds "#E1" stays as it is.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from archetypes.kit import Unusable, to_json

ITEM, EACH = "#item", "[*]"
# A colour such as #E6E6FA is no reference, and nor is a ticket such as #E1042.
_NAME = r"#E\d{1,3}(?![A-Za-z0-9])|#item(?!\w)"
_PART = r'\.\w+|\."[^"]*"|\[(?:-?\d+|\*)\]'
_PLAIN = rf"(?:{_NAME})(?:{_PART})*"
_REFERENCE = re.compile(rf"\{{\{{(?:'(?P<quoted>{_NAME})'| *(?P<braced>{_PLAIN}) *)\}}\}}|{_PLAIN}")
# What a query language adds to a path. Here § stands for a reference that is not in braces.
_COMPUTES = re.compile(
    r"""§ (\.?\[ | \.\{ | \.\*([.\[]|$) | \([@&]) | \{\{[^{}]*§ | ^!§
    | § \s*\|\s* (\w+\( | \[[-\d?*:\]] | \{) | § \s* (\|\||&&|[=!]=|[<>]=?) \s* ['`]
    | \b(length|count|sum|avg|join|keys|sort|reverse|contains|not_null|\w+_by|\w+s_with|to_[a-z]+)
      \([^()]*§ | \b(min|max)\(§\) | ^§ \s* (\|\||[=!]=) \s* (§|\w+$)""",
    re.VERBOSE,
)


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts_in(member)


def references_in(*values: Any) -> list[str]:
    found = (match for text in texts_in([*values]) for match in _REFERENCE.finditer(text))
    return [match["braced"] or match[0] for match in found if not match["quoted"]]


def is_reference(value: Any) -> bool:
    whole = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return bool(whole and not whole["quoted"])


def split(reference: str) -> tuple[int | None, list[str]]:
    """The number of its step, or None for `#item`, and the parts of its path."""
    name = re.split(r"[.\[]", reference)[0]
    return None if name == ITEM else int(name[2:]), re.findall(_PART, reference)


def steps_in(*values: Any) -> set[int]:
    return {number for number, _ in map(split, references_in(*values)) if number is not None}


def check_plain(*values: Any) -> None:
    for text in texts_in([*values]):
        marked = _REFERENCE.sub(lambda m: "_" if m[0][0] == "{" else "§", text.replace("§", ""))
        if _COMPUTES.search(marked):
            raise Unusable(
                f"{text} is more than a path (.field, [0], [*].field). A plan has no filters, "
                "tests or functions: to choose or work something out, give an instruction"
            )


def follow(reference: str, value: Any) -> Any:
    """What the reference's path leads to. No record is passed over for lacking a field."""
    values, (_, path) = [value], split(reference)
    for part in path:
        values = [member for each in values for member in _members(each, part, reference)]
    return values if EACH in path else values[0]


def _members(value: Any, part: str, reference: str) -> list[Any]:
    key = part.removeprefix(".")[1:-1] if part[-1] in '"]' else part[1:]
    if isinstance(value, dict) and key in value:
        return [value[key]]
    if isinstance(value, list) and part == EACH:
        return value
    if isinstance(value, list) and re.fullmatch(r"-?\d+", key):
        with suppress(IndexError):
            return [value[int(key)]]
    raise Unusable(f"{reference} leads nowhere: there is no {part}")


def filled(value: Any, look_up: Callable[[str], Any], only: Collection[str], request: str) -> Any:
    """A text that is one reference becomes its value. In a longer text, that is written out."""

    def in_words(match: re.Match[str]) -> str:
        if (reference := match["braced"] or match[0]) not in only:
            return match["quoted"] or match[0]
        as_is = f"to keep it as it is written, put {{{{'{reference}'}}}}"
        if not match["braced"] and reference in request:
            raise Unusable(f"the user wrote {reference} too. Put it in {{{{ }}}}, or, {as_is}")
        if not isinstance(found := look_up(reference), str | int | float):
            raise Unusable(f"{reference} is no plain value, so it cannot stand in text; {as_is}")
        text = found if isinstance(found, str) else to_json(found)
        is_raised = re.match(r"\s*\^|\*\*[-\d(#]| \*\* ", value[match.end() :])
        return f"({text})" if is_raised and text.startswith("-") else text  # -3^2 would be -9

    if isinstance(value, dict):
        return {key: filled(member, look_up, only, request) for key, member in value.items()}
    if isinstance(value, list):
        return [filled(member, look_up, only, request) for member in value]
    if is_reference(value) and (whole := value.strip("{ }")) in only:
        return look_up(whole)
    return _REFERENCE.sub(in_words, value) if isinstance(value, str) else value
