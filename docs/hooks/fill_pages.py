"""The MkDocs hook that fills placeholders such as `<!-- diagram -->` from the code and the results.

In mkdocs.yml, `extra.results` names the results' folder, and `extra.measured` what to say of them.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from page_parts import chooser, diagrams, lesson, listings, measurements, tables, traces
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
HTML: Parts = {"catalog": measurements.catalog, "diagram": diagrams.diagram}
# HTML too. The first of these on a page gets the notice of what was measured.
RECORDED: Parts = {
    "notice": lambda context: "",
    "chart": measurements.chart,
    "measured": measurements.measured,
    "trade-offs": measurements.trade_offs,
    "stepper": traces.stepper,
    "failure": traces.failure,
    "six-ways": traces.six_ways,
    "example-report": traces.example_report,
    "chooser": chooser.chooser,
    "lesson": lesson.part,
}

_published: Published


def on_files(files: Files, config: MkDocsConfig) -> None:
    global _published
    folder = Path(config.config_file_path).parent / config.extra["results"]
    _published = Published(folder, **config.extra.get("measured", {}))
    files.append(File.generated(config, "example-report.html", content=_published.report()))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    return _filled(markdown, MARKDOWN, Context(page, files, _published))


def on_page_content(html: str, page: Page, files: Files, **_: object) -> str:
    context = Context(page, files, _published)
    # A file's source holds every word, and would hide the other hits of a search.
    html = html.replace('<details class="listing"', '<details data-search-exclude class="listing"')
    if _published.notice and context.name not in _published.rebuilt:
        notice = context.render("notice")
        html = _placeholder(RECORDED).sub(lambda found: f"{notice}\n{found[0]}", html, count=1)
    return tables.labelled(_filled(html, {**HTML, **RECORDED}, context))


def _placeholder(parts: Parts) -> re.Pattern[str]:
    return re.compile(rf"(?m)^<!-- ({'|'.join(parts)})((?: [\w.-]+)*) -->")


def _filled(text: str, parts: Parts, context: Context) -> str:
    return _placeholder(parts).sub(lambda found: parts[found[1]](context, *found[2].split()), text)
