"""The MkDocs hook that fills placeholders such as `<!-- diagram -->` from the code and the results.

In mkdocs.yml, `extra.results` names the results' folder.
"""

import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

sys.path.append(str(Path(__file__).parents[2]))  # `benchmarks` and `examples` are not installed

from page_parts import chooser, code_blocks, diagrams, lesson, listings, tables, traces
from page_parts.context import Context
from page_parts.published import Published

Parts = Mapping[str, Callable[..., str]]

MARKDOWN: Parts = {
    "card": listings.card,
    "options": listings.options,
    "mermaid": listings.mermaid,
    "source": listings.source,
}
# Filled after Markdown has run, so that what a model wrote is never read as markup.
HTML: Parts = {
    "catalog": listings.catalog,
    "diagram": diagrams.diagram,
    "trade-offs": tables.trade_offs,
    "stepper": traces.stepper,
    "side-by-side": traces.side_by_side,
    "example-report": traces.example_report,
    "chooser": chooser.chooser,
    "lesson": lesson.part,
}

_published: Published


def on_files(files: Files, config: MkDocsConfig) -> None:
    global _published
    folder = Path(config.config_file_path).parent / config.extra["results"]
    _published = Published(folder)
    files.append(File.generated(config, "example-report.html", content=_published.report()))
    for name, path in _published.run_files().items():
        files.append(File.generated(config, f"runs/{name}", abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    return _filled(markdown, MARKDOWN, Context(page, files, _published))


def on_page_content(html: str, page: Page, files: Files, **_: object) -> str:
    context = Context(page, files, _published)
    html = code_blocks.prepared(html, page.markdown or "")
    return tables.labelled(_filled(html, HTML, context))


def _filled(text: str, parts: Parts, context: Context) -> str:
    placeholder = rf"(?m)^<!-- ({'|'.join(parts)})((?: [\w.-]+)*) -->"
    return re.sub(placeholder, lambda found: parts[found[1]](context, *found[2].split()), text)
