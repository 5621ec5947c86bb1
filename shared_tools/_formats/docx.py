"""A Word file, turned into HTML by mammoth."""

import re
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

import mammoth
from turbohtml import parse

from shared_tools._formats import Unreadable
from shared_tools._formats.html import text_of
from shared_tools._formats.marks import APART, CLOSE, EDGE, LOWERED, OPEN, RAISED

_MAX_XML_BYTES = 100_000_000
# A style may raise a figure. Comments are left out unless their mark is mapped.
_STYLES = "r[style-name^=''] => span.styled\ncomment-reference => sup"
# What mammoth would drop or miss, in a form that it reads.
_RESPELLINGS = (
    (rb"<w:(?:cr|ptab)\b[^<>]*/>", b"<w:tab/>"),
    (rb"<w:dstrike\b", b"<w:strike"),
    (rb'<w:position w:val="[1-9]\d*"', b'<w:vertAlign w:val="superscript"'),
    (rb"(?s)<w:r\b[^<>]*><w:rPr>(?:<[^<>]*/>)*?<w:vanish ?/>.*?</w:r>", b""),
    (rb"<(/?)m:([rt])\b", rb"<\1w:\2"),
    (rb'<m:chr m:val="([^"]*)" ?/>', rb"<w:r><w:t>\1</w:t></w:r>"),  # a sum's or a product's sign
)
_EQUATION_PARTS = {
    "sup": RAISED,
    "sub": LOWERED,
    "num": (f" {OPEN}", f"{CLOSE}/"),
    "den": (OPEN, f"{CLOSE} "),
    "rad": (f"√{OPEN}", CLOSE),
    "deg": RAISED,
    "d": ("(", ")"),
    "e": (EDGE, EDGE),
    "oMath": APART,
}


def read(content: bytes) -> tuple[str, list[str]]:
    with ZipFile(BytesIO(content)) as given, ZipFile(file := BytesIO(), "w") as prepared:
        parts = [part for part in given.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > _MAX_XML_BYTES:
            raise Unreadable(f"unpacks to over {_MAX_XML_BYTES // 10**6} MB")
        for part in parts:
            prepared.writestr(part.filename, _for_mammoth(given.read(part)))
        about = [given.read(part) for part in parts if part.filename == "docProps/core.xml"]
    title = "".join(ElementTree.fromstring(xml).findtext("{*}title", "") for xml in about)
    no_source = mammoth.images.img_element(lambda _: {})
    html = mammoth.convert_to_html(file, style_map=_STYLES, convert_image=no_source).value
    return title, [text_of(parse(html))]


def _for_mammoth(xml: bytes) -> bytes:
    for pattern, spelling in _RESPELLINGS:
        xml = re.sub(pattern, spelling, xml)
    return re.sub(rb"<(/?)m:(\w+)[^<>]*(?<!/)>", _in_plain_runs, xml)


def _in_plain_runs(tag: re.Match[bytes]) -> bytes:
    """An equation's tag, which mammoth would drop with all that it holds."""
    text = _EQUATION_PARTS.get(tag[2].decode(), ("", ""))[bool(tag[1])]
    return f"<w:r><w:t>{text}</w:t></w:r>".encode()
