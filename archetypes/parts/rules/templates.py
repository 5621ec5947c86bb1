"""The placeholders in a rule's arguments and reply: `{input}`, `{name}` and `{result.a[0].b}`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from archetypes.kit import Unusable, as_data, to_json

# It also takes in what was meant as a placeholder and cannot work, so that `build` can say so.
_INSIDE = r"(\w+)([.\[][^{}]*|[:!][^{}\s]*)?"
_PLACEHOLDER = re.compile(rf"\{{(?:(?!\d){_INSIDE}|(\{{{_INSIDE}\}}))\}}")
_PART = re.compile(r"\.([\w-]+)|\[(-?\d+)\]")


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """One pass, so that braces in a message or result stay text. Raises `Unusable` at a gap."""

    def value_of(found: re.Match[str]) -> str:
        name, path, escaped = found.group(1, 2, 3)
        if name not in values:
            return escaped or found[0]
        value = as_data(values[name]) if path else values[name]
        for field, index in _PART.findall(path or ""):
            if index and isinstance(value, list) and -len(value) <= int(index) < len(value):
                value = value[int(index)]
            else:
                value = value.get(field) if field and isinstance(value, dict) else None
        if value is None or (name == "result" and not str(value).strip()):
            raise Unusable(f"the tool returned nothing for {name}{path or ''}")
        return value if isinstance(value, str) else to_json(value)

    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    return _PLACEHOLDER.sub(value_of, template) if isinstance(template, str) else template


def check_placeholders(template: Any, known: Collection[str]) -> None:
    for found in _PLACEHOLDER.finditer(str(template)):
        name, path = found[1], found[2] or ""
        if name in known and path and (name != "result" or _PART.sub("", path)):
            fault = "can never be filled in: only the result has parts, as {result.items[0].name}"
        elif name and name not in known and not path.startswith((":", "!")):
            fault = f"is not one of {known}"
        else:
            continue
        raise ValueError(f"{found[0]} {fault}; write {{{found[0]}}} to keep it as text")
