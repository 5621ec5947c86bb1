"""The table of a published comparison, and how a phone shows a wide table."""

import re
from collections.abc import Sequence
from itertools import cycle

from .context import Context

WIDEST_ROW = 45  # characters that fit a phone side by side


def trade_offs(context: Context, name: str = "suite") -> str:
    return context.render("trade_offs", results=name, summary=context.published.summary(name))


def labelled(html: str) -> str:
    """Each cell of such a table gets its column's name, which the style sheets show on a phone."""
    html = re.sub(r"<table>.*?</table>", lambda table: _of_words(table[0]), html, flags=re.S)
    return re.sub(
        r'<table class="figures\b.*?</table>', lambda t: _of_figures(t[0]), html, flags=re.S
    )


def _of_words(table: str) -> str:
    if max(len(_text(row)) for row in table.split("</tr>")) <= WIDEST_ROW:
        return table
    return _named(table, _headers(table)).replace("<table>", "<table data-stacked>")


def _of_figures(table: str) -> str:
    """The first column has the rows' own headers."""
    return _named(table, _headers(table)[1:])


def _headers(table: str) -> list[str]:
    """Small print, such as a family's number of tasks, keeps its own line."""
    head = table.split("</thead>")[0].replace("<small>", "&#10;")
    head = head.replace("</span> <span", "</span>, <span")
    return [_text(header) for header in re.findall(r"<th\b[^>]*>(.*?)</th>", head, re.S)]


def _named(table: str, headers: Sequence[str]) -> str:
    names = cycle(headers)
    return re.sub(r"<td\b", lambda _: f'<td data-label="{next(names)}"', table)


def _text(html: str) -> str:
    return re.sub(r"<[^>]*>", "", html).strip().replace('"', "&quot;")
