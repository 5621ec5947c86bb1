"""The one reader of the citations in Markdown: for a report's checks, and for the scorer."""

import re
from collections.abc import Iterable

from archetypes.parts.evidence.markdown import URL, Rewriter, address_in
from archetypes.parts.evidence.sources import MAX_ID_CHARS

# While a text is edited, each citation is one private character in it.
CITATION = r"[\U00100000-\U0010ffff]"
_FIRST_CITATION = 0x100000
DERIVED = re.compile(r"derived(?:: *(?P<formula>.*))?", re.IGNORECASE)
BRACKETED = re.compile(rf"\[\^?(?P<inside>[^\[\]\n]{{1,{MAX_ID_CHARS}}})\]")
_NUMBERS = re.compile(r"[1-9]\d{0,2}(?:[,–-] ?\d{1,3})*")


def place_of(source: str) -> str:
    """How a source's id is shown: `a.pdf#page=3` is `a.pdf, p. 3`."""
    return source if re.match(r"https?://", source) else re.sub(r"#page=(?=\d)", ", p. ", source)


class CitationReader(Rewriter):
    """Finds ids in square brackets, links and addresses, outside code. `written` lists them.

    Args:
        sources: The ids that are known to be sources.
        quoted: An address that is in this text is no citation, but something that a source says.
    """

    def __init__(self, sources: Iterable[str], quoted: str = "") -> None:
        super().__init__()
        self.written: list[list[str]] = []
        self._sources = {name: each for each in sources for name in (place_of(each), each)}
        self._quoted = quoted

    def link(self, label: str, address: str) -> str:
        if address in self._sources:
            is_named = label not in (address, "") and not _NUMBERS.fullmatch(label)
            return f"{label if is_named else ''} [{address}]"
        if label in self._sources or _NUMBERS.fullmatch(label):
            return f"[{label}]"
        return f"{label} {address}" if label != address and URL.fullmatch(address) else label

    def prose(self, text: str) -> str:
        """With each citation, and each `[derived]`, as one character."""
        text = URL.sub(self._address, BRACKETED.sub(self._bracketed, text))
        return re.sub(f"[ \n](?={CITATION})", "", text)

    def held_in(self, text: str) -> list[str]:
        """What was written for each of those characters."""
        held = re.findall(CITATION, text)
        return [each for one in held for each in self.written[ord(one) - _FIRST_CITATION]]

    def _hold_citation(self, ids: list[str]) -> str:
        self.written.append([self._sources.get(each, each) for each in ids])
        return chr(_FIRST_CITATION + len(self.written) - 1)

    def _bracketed(self, found: re.Match[str]) -> str:
        inside = self.revealed(found["inside"]).strip()
        if inside not in self._sources:
            inside = re.sub(r"(?i)^(?:sources?|источники?): *", "", inside)
        is_whole = inside in self._sources or DERIVED.fullmatch(inside)
        ids = [inside] if is_whole else re.split(r" *[,;] *", inside)
        is_known = any(each in self._sources or DERIVED.fullmatch(each) for each in ids)
        return self._hold_citation(ids) if is_known or _looks_cited(found, inside) else found[0]

    def _address(self, found: re.Match[str]) -> str:
        url = address_in(found)
        return (
            found[0] if url in self._quoted else self._hold_citation([url]) + found[0][len(url) :]
        )


def _looks_cited(found: re.Match[str], inside: str) -> bool:
    """Not so `list[int]`, `a[1]`, `[0, 1]`, `[x] Done`, `[REDACTED]`, `[sic]` or `[2024]`."""
    word = re.split(r"\W", found.string[max(0, found.start() - 2) : found.start()])[-1]
    if _NUMBERS.fullmatch(inside):
        return len(word) != 1
    is_an_id = re.fullmatch(r"[\w/][^\s,]*", inside) and not re.fullmatch(
        r"[\d.]+|[A-Z_]+|sic", inside
    )
    is_followed = inside.isalpha() and found.string[found.end() + 1 : found.end() + 2].isalnum()
    return bool(is_an_id) and not (word or is_followed)
