"""A MkDocs hook that gives each cell of a table of figures its column's name.

On a phone, figures.css hides the header and shows each row as a card with these names. It must run
after fill_pages.py, which makes the tables.
"""

import re
from itertools import cycle

_TABLE = re.compile(r'<table class="figures\b.*?</table>', re.S)


def on_page_content(html: str, **_: object) -> str:
    return _TABLE.sub(lambda table: _labelled(table[0]), html)


def _labelled(table: str) -> str:
    head, body = table.split("</thead>")
    # The first column has the rows' own headers.
    _, *headers = re.findall(r"<th\b[^>]*>(.*?)</th>", head, re.S)
    names = cycle(map(_name, headers))
    return f"{head}</thead>" + re.sub(r"<td\b", lambda _: f'<td data-label="{next(names)}"', body)


def _name(header: str) -> str:
    """Small print, such as a family's number of tasks, keeps its own line."""
    text = header.replace("<small>", "&#10;").replace("</span> <span", "</span>, <span")
    return re.sub(r"<[^>]*>", "", text).replace('"', "&quot;")
