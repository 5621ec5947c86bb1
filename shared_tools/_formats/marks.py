"""What print shows by position alone, written so that plain text keeps its numbers apart.

A reader puts these noncharacters into its text, and `spelled` settles them once their neighbours
are known.
"""

import re

OPEN, CLOSE = "\ufdd0", "\ufdd1"  # brackets, which a lone number or word does not need
EDGE, LINK = "\ufdd2", "\ufdd3"  # where an element starts or ends, and where a link starts
RAISED, LOWERED, STRUCK = (f"^{OPEN}", CLOSE), (f"_{OPEN}", CLOSE), ("~~", "~~ ")
APART = (" ", " ")

_SPELLINGS = (
    (rf"(?<=\d)([.,]?){EDGE}*{LINK}(?={EDGE}*\d)", r"\1 "),  # a footnote's link: 1987.2
    (rf"(?<=\d){EDGE}+(?=\d)|(?<=[^\W\d]){EDGE}{{2,}}+(?=\d)", " "),
    (rf"[{EDGE}{LINK}]", ""),
    (rf"\^{OPEN}(st|nd|rd|th|[®™]|\[[^{OPEN}{CLOSE}]*\]|\s*){CLOSE}", r"\1"),  # 21st, 1987[2]
    (rf"(?<=[^\W\d])_{OPEN}(\d*){CLOSE}(?!\d)", r"\1"),  # H2O
    (rf"{OPEN}\s*([-−+]?\w+)(\s*){CLOSE}(?!\w|[.,]\d)", r"\1\2"),
    (OPEN, "("),
    (CLOSE, ")"),
    (r"~~ (?=[\s.,;:)])", "~~"),
)


def spelled(text: str) -> str:
    for pattern, spelling in _SPELLINGS:
        text = re.sub(pattern, spelling, text)
    return text


def row(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
