"""Transcripts with a JSON row on each line.

Hardly one row in a thousand tells of a skill, so the bytes are searched for a few words, and
only the rows that hold one are parsed.
"""

import ctypes
import errno
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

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
_PACKED = (".zst", ".gz")
#: How far past a call its result is looked for.
_RESULT_WITHIN = 16 << 10

# The C library's search is three times as fast as `bytes.find`, and lets go of the
# interpreter's lock, so hooks are answered while it runs.
_memmem = ctypes.CDLL(None).memmem
_memmem.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t)
_memmem.restype = ctypes.c_void_p


def json_lines_in(folder: Path, pattern: str) -> list[Path]:
    """The files that match `pattern` and end in `.jsonl`, compressed or not."""
    endings = tuple(f".jsonl{packing}" for packing in ("", *_PACKED))
    return [path for path in folder.glob(f"{pattern}.jsonl*") if path.name.endswith(endings)]


class JsonLines(Transcript):
    #: Every row that matters holds one of these. Agents differ in the spaces around a colon.
    words: ClassVar[Sequence[bytes]] = ()
    #: Whether the first row matters, whatever it holds.
    has_header: ClassVar[bool] = False

    def words_at(self, position: Position) -> Sequence[bytes]:
        """`words`, for a format whose header can make more rows matter."""
        return self.words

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
        return (self._read_packed if self.path.suffix in _PACKED else self._read_plain)(position)

    def _read_plain(self, position: Position) -> Iterator[Step]:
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
                    rows: Iterable[tuple[bytes, int]] = self._rows(buffer, whole, start, position)
                else:
                    # One long row, or a last one that is still being written and is read again.
                    whole, finished = _rest_of_line(file, start, buffer)
                    line = _read_at(file, start, whole) if whole <= MAX_ROW_BYTES else b""
                    matters = (self.has_header and not start) or holds(
                        line, self.words_at(position)
                    )
                    rows = [(line, start + whole)] if matters else []
                uses = self._uses(rows, lambda end: _read_at(file, end, _RESULT_WITHIN), position)
                if finished:
                    position.offset += whole
                    position.check = _check(file, position.offset)
                yield Step(uses, min(position.offset / size, 1))

    def _read_packed(self, position: Position) -> Iterator[Step]:
        """Always from the start, since nothing can be looked up in it, and in memory alone."""
        position.rewind()
        buffer, start, size = bytearray(), 0, self.path.stat().st_size
        with self.path.open("rb") as file:
            for chunk in _unpacked(file, self.path.suffix):
                buffer += chunk or b"\n"
                # The end waits for the next chunk, so that a call's result can be looked for.
                ready = max(len(buffer) - _RESULT_WITHIN, 0) if chunk else len(buffer)
                whole = buffer.rfind(b"\n", 0, ready) + 1
                rows = self._rows(buffer, whole, start, position) if whole else ()
                ahead = partial(_ahead, buffer, start)
                yield Step(self._uses(rows, ahead, position), min(file.tell() / max(size, 1), 1))
                # What is left of a row past the limit is no JSON, and so is passed over.
                done = whole or (ready if ready > MAX_ROW_BYTES else 0)
                del buffer[:done]
                start += done

    def _rows(
        self, buffer: bytearray, length: int, start: int, position: Position
    ) -> Iterator[tuple[bytes, int]]:
        """The rows that may matter, each with its end. `start` bytes came before `buffer`."""
        if header := self.has_header and not start:
            end = buffer.find(b"\n")
            yield bytes(buffer[:end]), end
        for begin, end in sorted(_lines_with(self.words_at(position), buffer, length)):
            if begin or not header:
                yield bytes(buffer[begin:end]), start + end

    def _uses(
        self, rows: Iterable[tuple[bytes, int]], ahead: Callable[[int], bytes], position: Position
    ) -> list[PastUse]:
        found: list[PastUse] = []
        for line, end in rows:
            if self.worth_parsing(line) and (
                uses := list(self.uses_in(json_or_none(line), position))
            ):
                later = ahead(end)
                found += (use for use in uses if not self.failed(use, later))
        return found


def _unpacked(file: io.BufferedReader, suffix: str) -> Iterator[bytes]:
    """The content in chunks, of which the last is empty."""
    import zstandard

    try:
        with (
            gzip.GzipFile(fileobj=file)
            if suffix == ".gz"
            else zstandard.ZstdDecompressor().stream_reader(
                file, read_across_frames=True, closefd=False
            )
        ) as stream:
            yield from iter(partial(stream.read, _CHUNK), b"")
    except (zstandard.ZstdError, gzip.BadGzipFile, zlib.error, EOFError):
        raise OSError(errno.EIO, "it is damaged") from None
    yield b""


def _ahead(buffer: bytearray, start: int, end: int) -> bytes:
    return bytes(buffer[end - start : end - start + _RESULT_WITHIN])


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
    return zlib.crc32(_read_at(file, offset - length, length))


def _read_at(file: io.FileIO, offset: int, length: int) -> bytes:
    file.seek(offset)
    return file.read(length) or b""
