"""HTML as Markdown with no links or emphasis, by turbohtml."""

import re
from itertools import takewhile

import turbohtml.detect  # noqa: F401  # it registers the whatwg-* codecs
from turbohtml import Document, Element, Markdown, Text, parse

from shared_tools._formats import Unreadable, marks
from shared_tools._formats.marks import APART, CLOSE, EDGE, LINK, LOWERED, OPEN, RAISED, STRUCK
from shared_tools._text import NotUnicode, decode

_UNSEEN = """script, style, template, svg, rp, annotation, annotation-xml, .katex-html,
    body :is([style*="display:none" i], [style*="display: none" i]),
    body [hidden]:not([hidden=until-found], [id^="S:"])"""  # S: is what React streams in
_AROUND = {
    """sup, [style*="align:super"], [style*="align: super"],
    :is(msup, mover) > :nth-child(2),
    :is(msubsup, munderover) > :nth-child(3)""": RAISED,
    """sub, [style*="align:sub"], [style*="align: sub"],
    :is(msub, msubsup, munder, munderover) > :nth-child(2)""": LOWERED,
    "del, s, strike, [style*=line-through], tr[style*=line-through] > *": STRUCK,
    "mfrac > :first-child": (EDGE + OPEN, f"{CLOSE}/"),
    "mfrac > :nth-child(2)": (OPEN, CLOSE),
    "mfrac": APART,
    "msqrt": (f"√{OPEN}", CLOSE),
    "rt, mroot > :nth-child(2)": ("(", ")"),
    "a": (LINK, EDGE),
    # A style sheet may set these apart. Editors cut one number into bold or styled runs.
    """span[class], span:not([style], [lang]) + span, span[style*=display], span[style*=margin],
    small, ins, time, data, label, output, button, option, mn""": (EDGE, EDGE),
    "mtd, :is(td, th, caption) :is(p, div, li, dt, dd, td, th, pre, h1, h2, h3, h4, h5, h6)": APART,
}
_FURNITURE = """nav, dialog, select, footer:not(article *, section *, blockquote *, figure *),
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog]"""
# A table that only arranges a page, so that its cells are best read one after another.
_LAYOUT = """table:is([role=presentation], :has(table, h1, h2, pre))\
:not(:has(> * > tr > th), table:has(> * > tr > th) *)"""
_OWN_PARTS = ":scope > *, :scope > * > tr, :scope > * > tr > *"
_HEAD = "thead > tr, tr:not(:has(> td:not(:empty)))"
_REPEATED_CHARS, _SPANNED_TIMES = 40, 100
_PLAIN = Markdown(
    inline=Markdown.Inline(ignore_emphasis=True),
    links=Markdown.Links(ignore=True),
    escaping=Markdown.Escaping("none", asterisks=False, underscores=False),
    converters={"table": lambda table, _: f"\n\n{_table(table)}\n\n"},
)


def read(content: bytes) -> tuple[str, list[str]]:
    """A file is Unicode, unless it names its charset."""
    try:
        document = parse(decode(content, "It"))
    except NotUnicode:
        document = parse(content)
        if not document.select_one("meta[charset], meta[content*=charset i]"):
            raise Unreadable("is not text in UTF-8; save it with that encoding") from None
    return _title(document), [text_of(document)]


def read_page(kind: str, charset: str | None, body: bytes) -> tuple[str, list[str]]:
    """Decoded as a browser would. Only what a page itself marks as furniture is left out."""
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise Unreadable(f"is {kind[:60]}, not text")
    if kind == "application/xhtml+xml":  # in HTML, <script/> would run to the end
        body = re.sub(rb"<(script|style|title|textarea|iframe)\b[^<>]*/>", b"", body)
    try:
        document = parse(body, encoding=charset, detect_encoding=True)
    except LookupError:  # a label that names no charset counts as none
        document = parse(body, detect_encoding=True)
    if kind not in ("text/html", "application/xhtml+xml"):
        return "", [body.decode(f"whatwg-{document.encoding}", "replace").removeprefix("\ufeff")]
    mains = [main for main in document.select("main, [role=main]") if main.text.strip()]
    root = mains[0] if len(mains) == 1 else document
    return _title(document), [text_of(root.remove(_FURNITURE))]


def _title(document: Document) -> str:
    title = document.select_one("head > title")
    return title.text if title else ""


def text_of(root: Document | Element) -> str:
    """Changes the tree."""
    root.remove(_UNSEEN)
    for blank in root.select("img, :is(td, th, caption) br"):
        blank.replace_with(Text(f" {blank.attr('alt') or ''} "))
    for selector, (before, after) in _AROUND.items():
        for element in root.select(selector):
            element.insert(0, Text(before))
            element.append(Text(after))
    for table in root.select(_LAYOUT):
        for part in [table, *table.select(_OWN_PARTS)]:
            part.tag = "div"
    return marks.spelled(root.to_markdown(_PLAIN))


def _table(table: Element) -> str:
    """A merged cell is repeated in each place that it covers, so that every row stands alone."""
    rows = [[*map(_unless_long_repeat, ["", *cells], cells)] for cells in table.rows()]
    if sum(len(cell) for cells in rows for cell in cells) > _SPANNED_TIMES * len(table.html):
        raise Unreadable("has a table whose merged cells are too large")
    lines = [marks.row(cells) for cells in rows]
    heads = sum(1 for _ in takewhile(lambda line: line.matches(_HEAD), table.select("tr")))
    if not heads and table.select_one("tr:first-child > [colspan]"):  # a header in two tiers
        heads = 2 * bool(table.select_one("tr:first-child > [rowspan='2']"))
    if 0 < heads < len(lines):
        lines.insert(heads, marks.row(["---"] * len(rows[0])))
    captions = [" ".join(caption.text.split()) for caption in table.select("caption")]
    return "\n".join([*captions, *lines])


def _unless_long_repeat(left: str, cell: str) -> str:
    return "" if cell is left and len(cell) > _REPEATED_CHARS else cell
