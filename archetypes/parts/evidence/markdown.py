"""Writes a model's Markdown afresh, so that it holds no markup but what is listed here.

Headings, lists, tables, quotations, code and emphasis stay. HTML becomes text, and an image or a
link becomes its words. So nothing that a source got a model to copy can load or lead anywhere.
"""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

URL = re.compile(r"(?:(?:https?|ftp)://|\bwww\.)[^\s<>\[\]\"`\U000f0000-\U0010ffff]+", re.I)
# While a text is edited, each piece of vetted markup is one private character in it.
HELD = re.compile(r"[\U000f0000-\U000fffff]")
_FIRST_HELD = 0xF0000
_UNWANTED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\U000f0000-\U0010ffff]")
_ENTITY_OR_TAG = re.compile(r"&(?=#?\w+;)|<(?=[^\s<>]*>|[A-Za-z/!?])")
_INLINE_MARKUP = re.compile(
    r"\\(?![^\W_])|`|(?<=\S)\*|\*(?=\S)|(?<![^\W_])_|_(?![^\W_])|~(?=~)|(?<=\])\("
)
_BLOCK_MARKUP = re.compile(
    r"^(\d+(?=[.)](?: |$))|(?=[-+*](?: |$)|#+(?: |$)|>|~~~|[-=|:* ]+$|\[(?!\d+\](?!:))))", re.M
)


class _Parser(MarkdownIt):
    """Leaves a link's address as it was written, since it may be a source's id."""

    def normalizeLink(self, url: str) -> str:
        return url

    def validateLink(self, url: str) -> bool:
        return True


_PARSER = _Parser("js-default").disable("reference")


def as_text(text: str) -> str:
    """One line that Markdown shows as it is."""
    return Rewriter().finished(" ".join(_UNWANTED.sub(" ", text).split()))


def address_in(found: re.Match[str]) -> str:
    """A match of `URL`, without the punctuation of the sentence around it."""
    address = found[0].rstrip(".,;:!?'»”")
    while address.endswith(")") and address.count(")") > address.count("("):
        address = address[:-1].rstrip(".,;:!?")
    return address


class Rewriter:
    """A subclass edits the text, by way of `link`, `heading`, `prose` and `table`."""

    def __init__(self) -> None:
        self._held: dict[str, str] = {}
        self._markup: list[str] = []

    def link(self, label: str, address: str) -> str:
        return label

    def heading(self, text: str) -> str:
        return self.prose(text)

    def prose(self, text: str) -> str:
        return text

    def table(self, rows: list[list[str]]) -> list[list[str]]:
        return [[self.prose(cell) for cell in row] for row in rows]

    def blocks(self, markdown: str) -> list[str]:
        tree = SyntaxTreeNode(_PARSER.parse(markdown))
        return list(filter(None, map(self._block, tree.children)))

    def revealed(self, text: str) -> str:
        return HELD.sub(lambda found: self._markup[ord(found[0]) - _FIRST_HELD], text)

    def finished(self, text: str, *, starts_line: bool = True) -> str:
        """Escaping comes last, since an edit may bring two harmless pieces together."""

        def as_code(found: re.Match[str]) -> str:  # many viewers make a link of a bare address
            address = address_in(found)
            return self._code(address) + found[0][len(address) :]

        def apart(found: re.Match[str]) -> str:
            left, right = self.revealed(found[0]), self.revealed(found[1])
            return found[0] + " " * (left.endswith("`") and right.startswith("`"))

        text = "\n".join(filter(None, map(str.strip, URL.sub(as_code, text).split("\n"))))
        text = re.sub(f"{HELD.pattern}(?=({HELD.pattern}))", apart, text)
        text = _ENTITY_OR_TAG.sub(lambda found: "&lt;" if found[0] == "<" else "&amp;", text)
        text = self.revealed(_INLINE_MARKUP.sub(r"\\\g<0>", text))
        return _BLOCK_MARKUP.sub(r"\1\\", text) if starts_line else text.replace("\n", " ")

    def _hold(self, markup: str) -> str:
        if markup not in self._held:
            self._held[markup] = chr(_FIRST_HELD + len(self._markup))
            self._markup.append(markup)
        return self._held[markup]

    def _code(self, text: str) -> str:
        ticks, space = _fence_for(text, 1), " " * ("`" in text)
        return self._hold(f"{ticks}{space}{text}{space}{ticks}")

    def _inline(self, node: SyntaxTreeNode) -> str:
        return "".join(self._pieces(node))

    def _pieces(self, parent: SyntaxTreeNode) -> Iterator[str]:
        for node in parent.children:
            if node.type in ("strong", "em", "s"):
                yield self._hold(node.markup) + self._inline(node) + self._hold(node.markup)
            elif node.type == "link":
                yield self.link(self._inline(node), _UNWANTED.sub("", str(node.attrs["href"])))
            elif node.type == "code_inline":
                yield self._code(_UNWANTED.sub(" ", node.content))
            elif node.type in ("softbreak", "hardbreak"):
                yield self._hold("  ") + "\n" if node.type == "hardbreak" else "\n"
            elif node.type in ("inline", "image"):
                yield self._inline(node)
            else:
                yield _UNWANTED.sub("", node.content)

    def _block(self, node: SyntaxTreeNode) -> str:
        if node.type == "paragraph":
            return self.finished(self.prose(self._inline(node)))
        if node.type == "heading":
            text = self.finished(self.heading(self._inline(node)), starts_line=False)
            return f"{'#' * int(node.tag[1])} {text}"
        if node.type in ("fence", "code_block"):
            code = _UNWANTED.sub(" ", node.content).removesuffix("\n")
            fence, language = _fence_for(code, 3), re.split(r"[^\w+#-]", node.info.strip())[0]
            return f"{fence}{language}\n{code}\n{fence}"
        if node.type == "table":
            return self._table(node)
        if node.type == "blockquote":
            return re.sub(r"(?m)^", "> ", "\n\n".join(map(self._block, node.children)))
        return "---" if node.type == "hr" else self._list(node)

    def _list(self, node: SyntaxTreeNode) -> str:
        first: Any = node.attrs.get("start", 1)
        items = []
        for number, item in enumerate(node.children, first):
            marker = f"{number}{node.markup} " if node.type == "ordered_list" else f"{node.markup} "
            body = "\n\n".join(filter(None, map(self._block, item.children)))
            items.append(marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), body))
        return "\n".join(items).rstrip()

    def _table(self, node: SyntaxTreeNode) -> str:
        cells = [row.children for part in node.children for row in part.children]
        rows = self.table([[self._inline(cell) for cell in row] for row in cells])
        lines = [[self.finished(cell, starts_line=False) for cell in row] for row in rows]
        sides = [str(cell.attrs.get("style", "")).partition(":")[2] for cell in cells[0]]
        lines.insert(1, [{"right": "---:", "center": ":---:"}.get(side, "---") for side in sides])
        escaped = (" | ".join(cell.replace("|", r"\|") for cell in line) for line in lines)
        return "\n".join(f"| {line} |" for line in escaped)


def _fence_for(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", code))])
