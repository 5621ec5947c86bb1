"""Read a user's file as Unicode. Other encodings leave no mark on a file, so they are refused."""

import json
import re

SAMPLE_BYTES = 65_536
# Text may hold colour codes, a field separator, or the long run of zeros that a crash leaves.
_CONTROL = re.compile(r"[\x02-\x07\x0e-\x1a]|(?<!\0)\0{1,3}(?!\0)")


class NotUnicode(ValueError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f'{name} is not text in UTF-8; save it with that encoding (in Excel, as "CSV UTF-8")'
        )


def decode(content: bytes, name: object) -> str:
    """Every kind of line end becomes a newline."""
    try:
        text = content.decode(encoding_of(content[:SAMPLE_BYTES], name))
    except UnicodeDecodeError:
        raise NotUnicode(name) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes, name: object) -> str:
    """UTF-8, unless a byte-order mark says otherwise.

    A stray byte passes, since a log that is still being written may end in half a letter.
    """
    marked = json.detect_encoding(start)
    encoding = marked if marked in ("utf-16", "utf-32") else "utf-8-sig"
    text = start.decode(encoding, errors="replace")
    broken = text.count("\ufffd") - start.count("\ufffd".encode())
    letters = len(text) - len(text.encode("ascii", errors="ignore")) - broken
    if broken > max(1, letters) or len(_CONTROL.findall(text)) > max(3, len(text) / 20):
        raise NotUnicode(name)
    return encoding
