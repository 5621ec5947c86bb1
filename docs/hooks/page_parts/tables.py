"""Lets a phone show a wordy Markdown table as one block for each row."""

import re
from itertools import cycle

WIDEST_ROW = 45  # characters that fit a phone side by side


def labelled(html: str) -> str:
    """Each cell of such a table gets its column's name, which theme.css shows on a phone."""
    return re.sub(r"<table>.*?</table>", lambda table: _labelled(table[0]), html, flags=re.S)


def _labelled(table: str) -> str:
    if max(len(_text(row)) for row in table.split("</tr>")) <= WIDEST_ROW:
        return table
    names = cycle(map(_text, re.findall(r"<th\b[^>]*>(.*?)</th>", table, re.S)))
    table = re.sub(r"<td\b", lambda _: f'<td data-label="{next(names)}"', table)
    return table.replace("<table>", "<table data-stacked>")


def _text(html: str) -> str:
    return re.sub(r"<[^>]*>", "", html).strip().replace('"', "&quot;")
