"""What a reflex's rule matches, the call that it makes, and what can be wrong with it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.tools import BaseTool

from archetypes.kit import Action, InputError, fit_arguments, known_name, parameters_of
from archetypes.parts.rules.rule import Rule
from archetypes.parts.rules.templates import check_placeholders, fill

Matcher = Callable[[str], dict[str, str] | None]


def action_for(rule: Rule, tool: BaseTool, groups: dict[str, str], message: str) -> Action:
    parameters = parameters_of(tool)
    args = {
        name: text for name, text in groups.items() if text and name in parameters["properties"]
    }
    args |= fill(dict(rule.args or {}), {"input": message, **groups})
    if not args and len(required := parameters.get("required", ())) == 1:
        args = {required[0]: message}
    return Action(tool=tool.name, args=fit_arguments(tool, args))


def matcher_for(when: Any) -> Matcher:
    if callable(when):
        return lambda message: {} if when(message) else None
    if isinstance(when, list | tuple) and when and all(isinstance(w, str) and w for w in when):
        when = rf"(?<!\w)(?:{'|'.join(map(re.escape, when))})(?!\w)"
    if not isinstance(when, str | re.Pattern):
        raise ValueError("`when` must be a regex, a list of keywords or a function")
    pattern = re.compile(when, re.IGNORECASE) if isinstance(when, str) else when
    return lambda message: found.groupdict("") if (found := pattern.search(message)) else None


def checked(rules: Sequence[Rule], tools: Mapping[str, BaseTool]) -> list[tuple[Matcher, Rule]]:
    """A wrong rule fails at build time, and not when some user's message first reaches it."""
    ready = []
    for number, rule in enumerate(rules, 1):
        try:
            check_parts(rule, tools)
            ready.append((matcher_for(rule.when), rule))
            known = ["input"]
            if isinstance(rule.when, str | re.Pattern):
                known += re.compile(rule.when).groupindex
            check_placeholders(rule.args, known)
            check_placeholders(rule.reply, [*known, "result"] if rule.tool else known)
        except (ValueError, re.error) as error:
            raise InputError(f"rule {number}: {error}") from None
    return ready


def check_parts(rule: Rule, tools: Mapping[str, BaseTool]) -> None:
    if not isinstance(rule, Rule):
        raise ValueError(f"it is a {type(rule).__name__}; write Rule(when, tool, args, reply)")
    if not isinstance(rule.tool, str | None):
        raise ValueError("`tool` must be the tool's name")
    if not isinstance(rule.args, Mapping | None) or not isinstance(rule.reply, str | None):
        raise ValueError("`args` must be a mapping, and `reply` a text")
    if rule.tool is None:
        if not rule.reply:
            raise ValueError("it needs a tool or a reply")
    elif rule.tool not in tools:
        raise ValueError(f"there is no tool {rule.tool!r}; the tools are {list(tools)}")
    else:
        schema = parameters_of(tools[rule.tool])
        taken = list(schema["properties"])
        takes_any = schema.get("additionalProperties") or {"kwargs", "__arg1"} & set(taken)
        for name in rule.args or ():
            if not takes_any and known_name(str(name), taken) not in taken:
                raise ValueError(f"{rule.tool} has no argument {name!r}; it takes {taken}")
