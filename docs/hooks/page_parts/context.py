"""The page that is being built, and the rendering of a template for it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from archetypes import registry
from archetypes.compare.common import wording

from .published import Published

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "show": wording.show,
    "counted": wording.count,
    "json": lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent),
    "highlighted": lambda code, language: Markup(
        highlight(code, get_lexer_by_name(language), HtmlFormatter(wrapcode=True))
    ),
}


@dataclass(frozen=True)
class Context:
    page: Page
    files: Files
    published: Published

    @property
    def name(self) -> str:
        """On an archetype's page, that archetype."""
        return self.page.file.name

    @property
    def archetypes(self) -> list[str]:
        """Leaves out those that other installed packages add."""
        return [name for name in registry.names() if f"archetypes/{name}.md" in self.files.src_uris]

    def link(self, source: str) -> str:
        """MkDocs checks only the links that are written in Markdown, so this checks its own."""
        path, mark, anchor = source.partition("#")
        if (file := self.files.get_file_from_path(path)) is None:
            raise PluginError(f"{self.page.file.src_uri} links to {source}, which does not exist")
        return file.url_relative_to(self.page.file) + mark + anchor

    def render(self, template: str, **values: Any) -> str:
        shared = {"link": self.link, "archetypes": self.archetypes, "published": self.published}
        html = _TEMPLATES.get_template(f"{template}.html").render(shared | values)
        # A model can write half of a surrogate pair, which UTF-8 cannot hold.
        return html.encode(errors="replace").decode()
