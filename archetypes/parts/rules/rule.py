"""A reflex's rule, and the YAML file that holds a list of them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from archetypes.files.data_files import read_yaml
from archetypes.kit import InputError


@dataclass(frozen=True)
class Rule:
    """When the message matches, call the tool and reply.

    Attributes:
        when: A regex, searched anywhere; or keywords, any of which must occur as a whole word;
            or a predicate on the message. Case is ignored, unless the regex is precompiled.
        tool: The tool's name. Without one, `reply` is the whole answer.
        args: Arguments, in which `{input}` is the message and `{name}` a named group. Named
            groups that the tool takes become arguments by themselves. If nothing gives a tool its
            one required argument, the message does.
        reply: The answer, which may also hold `{result}`, or a part of it such as
            `{result.items[0].name}`. The default is the tool's result.
    """

    when: str | re.Pattern[str] | Sequence[str] | Callable[[str], object]
    tool: str | None = None
    args: Mapping[str, Any] | None = None
    reply: str | None = None


class _WrittenRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    when: str | list[str]
    tool: str | None = None
    args: dict[str, Any] | None = None
    reply: str | None = None


def load_rules(path: str | PathLike[str]) -> list[Rule]:
    """Reads a YAML list of rules, which may stand under the key `rules`."""
    # Every value is read as text: `no` and `007` are keywords here, not False and 7.
    # An argument takes its type from the tool when the rule fires.
    data = read_yaml(path)
    entries = _lower_keys(data).get("rules") if isinstance(data, dict) else data
    if not isinstance(entries, list):
        raise InputError(
            f"{path} must hold a list of rules, each with `when` and `tool` or `reply`"
        )
    return [_rule(entry, f"{path}, rule {number}") for number, entry in enumerate(entries, 1)]


def _rule(entry: Any, place: str) -> Rule:
    if not isinstance(entry, dict):
        raise InputError(f"{place}: a rule is a mapping with `when` and `tool` or `reply`")
    given = {key: value for key, value in _lower_keys(entry).items() if value not in ("", None)}
    try:
        return Rule(**dict(_WrittenRule.model_validate(given)))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise InputError(f"{place}: `{error['loc'][0]}`: {error['msg']}") from None


def _lower_keys(mapping: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in mapping.items()}
