"""Transcripts with a JSON row on each line.

Hardly one row in a thousand tells of a skill, so the bytes are searched for a few words, and
only the rows that hold one are parsed.
"""

import ctypes
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar
from zlib import crc32

from skillmemd.json_text import json_or_none
from skillmemd.transcripts.base import (
    MAX_ROW_BYTES,
    PastUse,
    Position,
    Step,
    Transcript,
)

#: Small enough to stay in the processor's cache between one word's search and the next.
_CHUNK = 512 << 10
_CHECKED_BYTES = 256
#: How far past a call its result is looked for.
_RESULT_WITHIN = 16 << 10

# The C library's search is three times as fast as `bytes.find`, and lets go of the
# interpreter's lock, so hooks are answered while it runs.
_memmem = ctypes.CDLL(None).memmem
_memmem.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)
_memmem.restype = ctypes.c_void_p


class JsonLines(Transcript):
    #: Every row that matters holds one of these. Agents differ in the spaces around a colon.
    words: ClassVar[Sequence[bytes]] = ()
    #: Whether the first row matters, whatever it holds.
    has_header: ClassVar[bool] = False

    def worth_parsing(self, line: bytes) -> bool:
        """A second look at a line that holds one of `words`."""
        return True

    def uses_in(self, row: Any, position: Position) -> Iterable[PastUse]:
        """The uses in a row of any shape. A row that names session or folder sets `position`'s."""
        raise NotImplementedError

    def failed(self, use: PastUse, later: bytes) -> bool:
        """Whether the bytes after its row say that the call loaded nothing."""
        return False

    def read(self, position: Position) -> Iterator[Step]:
        with io.FileIO(self.path) as file:
            size = file.seek(0, io.SEEK_END)
            if position.offset > size or _check(file, position.offset) != position.check:
                position.rewind()
            buffer = bytearray(min(_CHUNK, size - position.offset))
            finished = True
            while finished and position.offset < size:
                start = file.seek(position.offset)
                length = file.readinto(buffer) or 0
                if whole := buffer.rfind(b"\n", 0, length) + 1:
                    spans = _lines_with(self.words, buffer, whole)
                    if self.has_header and not start:
                        spans.add((0, buffer.find(b"\n")))
                    rows = [(bytes(buffer[a:b]), start + b) for a, b in sorted(spans)]
                else:
                    # One long row, or a last one that is still being written and is read again.
                    whole, finished = _rest_of_line(file, start, buffer)
                    line = _read_at(file, start, whole) if whole <= MAX_ROW_BYTES else b""
                    matters = (self.has_header and not start) or holds(line, self.words)
                    rows = [(line, start + whole)] if matters else []
                uses = [use for line, end in rows for use in self._uses(file, line, end, position)]
                if finished:
                    position.offset += whole
                    position.check = _check(file, position.offset)
                yield Step(uses, min(position.offset / size, 1))

    def _uses(self, file: io.FileIO, line: bytes, end: int, position: Position) -> list[PastUse]:
        if not self.worth_parsing(line):
            return []
        uses = list(self.uses_in(json_or_none(line), position))
        later = _read_at(file, end, _RESULT_WITHIN) if uses else b""
        return [use for use in uses if not self.failed(use, later)]


def _lines_with(words: Sequence[bytes], buffer: bytearray, end: int) -> set[tuple[int, int]]:
    """Where each line with one of the words begins and ends. A newline comes just before `end`."""
    base = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    spans = set()
    for word in words:
        at = 0
        while found := _memmem(base + at, end - at, word, len(word)):
            at = buffer.index(b"\n", found - base, end)
            spans.add((buffer.rfind(b"\n", 0, found - base) + 1, at))
    return spans


def holds(line: bytes, words: Sequence[bytes]) -> bool:
    return any(_memmem(line, len(line), word, len(word)) for word in words)


def _rest_of_line(file: io.FileIO, start: int, buffer: bytearray) -> tuple[int, bool]:
    """The length of the line at `start`, and whether it has its newline yet."""
    file.seek(start)
    passed = 0
    while length := file.readinto(buffer):
        if end := buffer.find(b"\n", 0, length) + 1:
            return passed + end, True
        passed += length
    return passed, False


def _check(file: io.FileIO, offset: int) -> int:
    length = min(offset, _CHECKED_BYTES)
    return crc32(_read_at(file, offset - length, length))


def _read_at(file: io.FileIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length) or b""
