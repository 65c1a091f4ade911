"""Text as people really save it, and text made safe to show."""

import re

import webencodings

_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def _decode(data: bytes, errors: str) -> tuple[str, str]:
    """The text and its encoding: UTF-8, or what a byte-order mark says."""
    text, encoding = webencodings.decode(data, "utf-8", errors)
    return text, encoding.codec_info.name


def decode_text(data: bytes, *, strict: bool = False) -> str:
    """A saved file, for reading: every line ends in a newline.

    Bytes that do not decode are replaced or, if `strict`, raise UnicodeDecodeError.
    """
    text, _ = _decode(data, "strict" if strict else "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str:
    return _decode(data[:4], "replace")[1]


def decodes(data: bytes) -> bool:
    try:
        _decode(data, "strict")
    except UnicodeDecodeError:
        return False
    return True


class SavedText:
    """A saved file, for editing: its mark, line endings and stray bytes are all written back.

    A stray byte is a lone surrogate in `text`. Broken UTF-16 raises UnicodeError.
    """

    def __init__(self, data: bytes) -> None:
        self.text, self._encoding = _decode(data, "surrogateescape")
        self._mark = data[: len(data) - len(self.text.encode(self._encoding, "surrogateescape"))]

    def encode(self, edited: str) -> bytes:
        return self._mark + edited.encode(self._encoding, "surrogateescape")


def readable(text: str) -> str:
    """With the stray bytes of a `SavedText` or a path replaced, so that JSON can hold it."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def plain(text: str) -> str:
    """Drop the characters that could steer a terminal. Newlines and tabs stay."""
    return re.sub(_CONTROLS, "", readable(text))


def one_line(text: str, limit: int) -> str:
    """Collapse white space and cut to `limit` characters, marking a cut."""
    line = plain(" ".join(text.split()))
    return line if len(line) <= limit else line[: max(limit - 1, 0)].rstrip() + "…"
