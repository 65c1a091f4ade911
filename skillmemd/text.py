"""Text as people really save it, and text made safe to show."""

import codecs
import re

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def sniff_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark, if any, and an encoding that reads what follows it."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return mark, encoding
    head = data[:4]
    if len(head) == 4 and head[1::2] == b"\0\0" and 0 not in head[::2]:
        return b"", "utf-16-le"
    if len(head) == 4 and head[::2] == b"\0\0" and 0 not in head[1::2]:
        return b"", "utf-16-be"
    for encoding in ("utf-8", "cp1252"):
        try:
            data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return b"", encoding
    return b"", "latin-1"


def decode_text(data: bytes) -> str:
    """Decode a saved file for reading: no byte-order mark, and every line ending a newline."""
    mark, encoding = sniff_encoding(data)
    text = data[len(mark) :].decode(encoding, "replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def plain(text: str) -> str:
    """Drop the characters that could steer a terminal. Newlines and tabs stay."""
    return re.sub(_CONTROLS, "", text)


def one_line(text: str, limit: int) -> str:
    """Collapse white space and cut to `limit` characters, marking a cut."""
    line = plain(" ".join(text.split()))
    return line if len(line) <= limit else line[: max(limit - 1, 0)].rstrip() + "…"
