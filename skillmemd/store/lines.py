"""Reading JSON lines in blocks, so that a damaged line costs that line alone."""

import codecs
import io
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec

from skillmemd.json_text import decode_json
from skillmemd.model import Event, Signal
from skillmemd.text import encoding_of

MAX_LINE_BYTES = 64 * 1024
_BLOCK_BYTES = MAX_LINE_BYTES
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
_RECORD_START = b'{"id"'

Record = TypeVar("Record", Event, Signal)
encode = msgspec.json.Encoder().encode


def blocks(file: io.BufferedIOBase) -> Iterator[bytes]:
    """The rest of a file, cut at line ends. A line far over the limit comes in pieces."""
    rest = b""
    for chunk in _chunks(file):
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
        if end:
            yield rest + chunk[:end]
            rest = chunk[end:]
        elif len(rest := rest + chunk) > MAX_LINE_BYTES:
            yield rest
            rest = b""
    if rest:
        yield rest


def ends_line(block: bytes) -> bool:
    """If not, the next block carries on this one's last line."""
    return block.endswith((b"\n", b"\r"))


def _chunks(file: io.BufferedIOBase) -> Iterator[bytes]:
    # Unlike `read`, `read1` hands over what precedes the damage in a compressed file.
    chunk = file.read1(_BLOCK_BYTES)
    encoding = encoding_of(chunk)
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    while chunk:
        yield chunk if encoding == "utf-8" else decoder.decode(chunk).encode()
        chunk = file.read1(_BLOCK_BYTES)


class Codec(Generic[Record]):
    def __init__(self, kind: type[Record], sound: Callable[[Record], bool] | None = None) -> None:
        self._kind: type[Record] = kind
        self._decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(kind)
        self._sound: Callable[[Record], bool] | None = sound

    def parse_block(self, block: bytes) -> tuple[list[Record], list[bytes]]:
        """The records in a block, and its damaged lines."""
        if (records := self.parse_regular(block)) is not None:
            return records, []
        records, damaged = [], []
        for line in block.splitlines():
            record, _, debris = self.salvage(line)
            if record is not None:
                records.append(record)
            if debris:
                damaged.append(debris)
        return records, damaged

    def parse_regular(self, block: bytes) -> list[Record] | None:
        """The records in a block, if every line of it is just as we would write it."""
        if len(block) > MAX_LINE_BYTES and _has_long_line(block):
            return None
        try:
            records = self._decoder.decode_lines(block)
            # Comparing a time that names no zone raises TypeError.
            times = sorted(map(attrgetter("timestamp"), records))
            if times and not _EARLIEST <= times[0] <= times[-1] < _LATEST:
                return None
        except (ValueError, TypeError, RecursionError):
            return None
        return records if self._sound is None or all(map(self._sound, records)) else None

    def salvage(self, line: bytes) -> tuple[Record | None, bytes, bytes]:
        """A line's record, the part of the line that holds it, and the part that is damage."""
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            return None, b"", b""
        # Another program may have appended a whole record straight after a torn one.
        for start in sorted({0, max(line.rfind(_RECORD_START), 0)}):
            try:
                return self.parse(line[start:]), line[start:], line[:start]
            except ValueError:
                continue
        return None, b"", line

    def parse(self, line: bytes) -> Record:
        """One record, however another program spelt it. ValueError says what is wrong."""
        if len(line) > MAX_LINE_BYTES:
            raise ValueError(f"it is longer than {MAX_LINE_BYTES // 1024} KiB")
        if (records := self.parse_regular(line)) and len(records) == 1:
            return records[0]
        table = decode_json(line, dict[str, Any])
        record = msgspec.convert(_tidied(table), self._kind, strict=False)
        if record.timestamp.tzinfo is None:
            record = msgspec.structs.replace(record, timestamp=record.timestamp.replace(tzinfo=UTC))
        if not _EARLIEST <= record.timestamp < _LATEST:
            raise ValueError("its timestamp is not between 1970 and 2200")
        if self._sound and not self._sound(record):
            raise ValueError("its rating is not between -1 and 1")
        return record


def _has_long_line(block: bytes) -> bool:
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        start = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            return True
    return False


def _tidied(table: dict[str, Any]) -> dict[str, Any]:
    """Read null as absent, and a number or a boolean in `fields` as its text."""
    table = {name: value for name, value in table.items() if value is not None}
    for name in ("context", "fields"):
        if isinstance(inner := table.get(name), dict):
            table[name] = {
                key: value if isinstance(value, str) else encode(value).decode()
                for key, value in inner.items()
                if value is not None
            }
    return table


EVENTS = Codec(Event)
SIGNALS = Codec(Signal, lambda signal: -1 <= signal.rating <= 1)
