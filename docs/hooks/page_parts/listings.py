"""What is made from an archetype's card and code."""

import inspect
import textwrap
from importlib import import_module

from griffe import Docstring, DocstringSectionParameters
from mkdocs.exceptions import PluginError

from archetypes import registry

from .context import Context
from .diagrams import OUTLINE, picture


def catalog(context: Context) -> str:
    cards = [(registry.get(name), picture(name, OUTLINE)) for name in context.archetypes]
    return context.render("catalog", cards=cards)


def card(context: Context) -> str:
    entry = registry.get(context.name)
    facts = {"Meant for": entry.best_for, "Strength": entry.strengths, "Weakness": entry.weaknesses}
    return context.render("card", facts=facts)


def options(context: Context) -> str:
    build = import_module(f"archetypes.{context.name}").build
    sections = Docstring(inspect.getdoc(build) or "").parse("google", warnings=False)
    meanings = {
        argument.name: " ".join(argument.description.split()).replace("|", r"\|")
        for section in sections
        if isinstance(section, DocstringSectionParameters)
        for argument in section.value
    }
    rows = ["| Option and default | Meaning |", "|---|---|"]
    for name, parameter in inspect.signature(build).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            continue
        if name not in meanings:
            raise PluginError(f"the docstring of {context.name}.build does not describe {name}")
        rows.append(f"| `{name}={parameter.default!r}` | {meanings[name]} |")
    return "\n".join(rows)


def mermaid(context: Context) -> str:
    return _folded("As Mermaid text", "text", registry.get(context.name).mermaid())


def source(context: Context) -> str:
    code = inspect.getsource(import_module(f"archetypes.{context.name}"))
    return _folded(f"archetypes/{context.name}.py, {len(code.splitlines())} lines", "python", code)


def _folded(title: str, language: str, code: str) -> str:
    block = f"````{language}\n{code.rstrip()}\n````"
    return f'??? listing "{title}"\n\n{textwrap.indent(block, "    ")}'
