"""A MkDocs hook that fills the reference from the code, so that it cannot drift.

`<!-- reference: command run -->` becomes a table, and `{{ module:CONSTANT }}` that number. With
`MB` after its name, a number of bytes is given in megabytes.
"""

import argparse
import html
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from mkdocs.exceptions import PluginError

from archetypes._types.options import Options
from archetypes._types.tools import effect_of, parameters_of, undo_of
from archetypes.cli.main import _parser
from archetypes.errors import InputError
from archetypes.loading import load_object
from archetypes.toolbox.catalog import FAMILIES

_MARKER = re.compile(r"<!-- reference: (\w+) ?(\w*) -->")
_CONSTANT = re.compile(r"\{\{ ([\w.]+:\w+)( MB)? \}\}")
_LARGEST_SHOWN = 10**6  # a higher bound only guards against overflow

Flags = tuple[tuple[str, str], ...]


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if not page.file.src_uri.startswith("reference/"):
        return markdown
    parts = {"command": command, "shared": shared_flags, "tools": tools, "options": options}
    filled = _MARKER.sub(lambda found: parts[found[1]](*filter(None, [found[2]])), markdown)
    if "<!-- reference: command " in markdown and (
        missing := [name for name in _commands() if f"command {name} -->" not in markdown]
    ):
        raise PluginError(f"{page.file.src_uri} has no section for `archetypes {missing[0]}`")
    return _CONSTANT.sub(_number, filled)


def _number(found: re.Match[str]) -> str:
    try:
        value = load_object(found[1])
    except InputError as error:
        raise PluginError(f"the reference names a constant that is gone: {error}") from None
    return f"{value / 10**6:g} MB" if found[2] else f"{value:,}"


def options() -> str:
    return ", ".join(map(_code, Options.__annotations__))


def command(name: str) -> str:
    parser = _commands()[name]
    places = [_spelling(action) for action in parser._actions if not action.option_strings]
    groups = _groups(parser)
    own = [flag for group in groups if group not in _shared() for flag in group[1]]
    links = [
        f"[{title}](#{title.replace(' ', '-')}-flags)"
        for title, flags in groups
        if (title, flags) in _shared()
    ]
    parts = [
        f"```text\n{' '.join([parser.prog, *places])} [flags]\n```",
        _text(parser.description or ""),
        _table(["Argument", "Meaning"], own),
        f"Shared flags: {', '.join(links)}." if links else "",
    ]
    return "\n\n".join(filter(None, parts))


def shared_flags() -> str:
    return "\n\n".join(
        f"### {title.capitalize()} {{#{title.replace(' ', '-')}-flags}}\n\n"
        + _table(["Flag", "Meaning"], flags)
        for title, flags in _shared()
    )


@cache
def _commands() -> dict[str, argparse.ArgumentParser]:
    [commands] = [a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return commands.choices


@cache
def _shared() -> list[tuple[str, Flags]]:
    """The named groups of flags that several commands take."""
    uses = Counter(group for parser in _commands().values() for group in _groups(parser)[2:])
    return [group for group, count in uses.items() if count > 1]


def _groups(parser: argparse.ArgumentParser) -> list[tuple[str, Flags]]:
    """The first two are argparse's own: positional arguments, and options."""
    return [
        (
            str(group.title),
            tuple(
                (_code(_spelling(action)), _text(action.help))
                for action in group._group_actions
                if action.help and action.help != argparse.SUPPRESS and action.dest != "help"
            ),
        )
        for group in parser._action_groups
    ]


def _spelling(action: argparse.Action) -> str:
    value = str(action.metavar or "|".join(action.choices or ()) or action.dest.upper())
    if not action.option_strings:
        return f"[{value}]" if action.nargs == "?" else value
    return ", ".join(action.option_strings) + ("" if action.nargs == 0 else f" {value}")


def tools() -> str:
    rows = []
    for family in FAMILIES:
        for tool in family.build(*filter(None, [family.stand_in])):
            effect: str = effect_of(tool)
            if undo := undo_of(tool):
                effect += f", undone by {_code(undo)}"
            flag = f"<br>from `--{family.flag}`" if family.flag else ""
            schema = parameters_of(tool)
            arguments = [_argument(name, field) for name, field in schema["properties"].items()]
            described = "<br>".join([_text(" ".join(tool.description.split())), *arguments])
            rows.append((f"{_code(tool.name)}<br>{effect}{flag}", described))
    return _table(["Tool and effect", "Description and arguments"], rows)


def _argument(name: str, field: dict[str, Any]) -> str:
    field = field | field.get("anyOf", [{}])[0]
    facts = [field.get("type", "")]
    if len(choices := field.get("enum", ())) > 1:  # a single choice is the stand-in's
        facts = [" or ".join(map(_code, choices))]
    if "maxLength" in field:
        facts = [f"up to {field['maxLength']:,} characters"]
    if "minimum" in field and field.get("maximum", _LARGEST_SHOWN) < _LARGEST_SHOWN:
        facts = [f"{field['minimum']:,} to {field['maximum']:,}"]
    if "description" in field:
        facts.append(_text(field["description"]))
    if "default" in field:
        facts.append(
            "optional" if field["default"] is None else f"default {_code(field['default'])}"
        )
    return f"{_code(name)}: {', '.join(filter(None, facts))}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _code(value: object) -> str:
    return f"`{value}`"


def _text(text: str) -> str:
    """Plain text as Markdown. Only its `code` keeps a meaning."""
    pieces = text.split("`")
    pieces[::2] = [re.sub(r"([\\*_\[\]|])", r"\\\1", html.escape(p, False)) for p in pieces[::2]]
    return "`".join(pieces)
