"""What a code block gives to the site's search, and to its Copy button."""

import re
from html import escape, unescape

CONTINUED = "# continued"
MOST_SEARCHED_LINES = 12  # a hit shows its whole block, and a long one hides the other hits


def prepared(html: str, markdown: str) -> str:
    """A block that continues the page's first example is copied with it, so that it runs."""
    first = re.search(r"^```python.*\n((?s:.*?))^```", markdown, re.M)

    def marked(block: re.Match[str]) -> str:
        code, attributes = unescape(re.sub(r"<[^>]*>", "", block[1])), ""
        if code.count("\n") > MOST_SEARCHED_LINES:
            attributes += " data-search-exclude"
        if first and code.startswith(CONTINUED):
            whole = f"{first[1]}\n{code}"
            attributes += f' data-copy="{escape(whole)}"'
        return f"<pre{attributes}>{block[1]}</pre>"

    # A file's source holds every word, and would hide the other hits of a search.
    html = html.replace('<details class="listing"', '<details data-search-exclude class="listing"')
    return re.sub(r"<pre>(.*?)</pre>", marked, html, flags=re.S)
