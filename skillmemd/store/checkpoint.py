"""The running totals on disk, so that a start reads only the log's tail. Derived data."""

import zlib
from array import array
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from skillmemd.core.renames import Rename
from skillmemd.core.sightings import Account
from skillmemd.core.uses import Usage
from skillmemd.errors import check_version
from skillmemd.json_text import decode_json
from skillmemd.stamps import Stamp
from skillmemd.store.log import extent_of, replacing

FORMAT_VERSION = 2
_EDGE_BYTES = 4096


class _Header(Struct):
    version: int
    crc32: int = 0


class Source(Struct, frozen=True):
    """The files that a checkpoint was counted from."""

    log: Stamp
    #: A checksum of the log's first and last bytes.
    edges: int
    archives: dict[str, int]
    renames: tuple[Rename, ...] = ()

    @classmethod
    def of(
        cls, log: Path, extent: Stamp, archives: dict[str, int], renames: tuple[Rename, ...]
    ) -> "Source":
        return cls(extent, _edges(log, extent.size), archives, renames)

    def leads_to(self, log: Path, archives: dict[str, int]) -> bool:
        """Whether nothing has happened to the files since, but appends to the log."""
        now = extent_of(log)
        return (
            archives == self.archives
            and (now == self.log or now.size > self.log.size)
            and _edges(log, self.log.size) == self.edges
        )


class Checkpoint(Struct):
    source: Source
    usage: dict[str, Usage]
    accounts: list[Account]
    damaged_archives: set[str]


def pack(checkpoint: Checkpoint) -> bytes:
    return msgspec.msgpack.encode(checkpoint, enc_hook=_pack_array)


def write_checkpoint(path: Path, packed: bytes) -> None:
    # In two writes, since joining them would hold a long history in memory a third time.
    with replacing(path) as file:
        file.write(msgspec.json.encode(_Header(FORMAT_VERSION, zlib.crc32(packed))) + b"\n")
        file.write(packed)


def read_checkpoint(path: Path) -> Checkpoint | None:
    """None when it is missing, damaged or of an older format."""
    try:
        with path.open("rb", buffering=0) as file:
            header = decode_json(file.readline(256), _Header)
            check_version(path, header.version, FORMAT_VERSION)
            packed = file.readall()
        if header.version < FORMAT_VERSION or zlib.crc32(packed) != header.crc32:
            return None
        return msgspec.msgpack.decode(packed, type=Checkpoint, dec_hook=_unpack_array)
    except (OSError, ValueError):
        return None


def _edges(log: Path, size: int) -> int:
    if not size:
        return 0
    with log.open("rb") as file:
        head = file.read(min(size, _EDGE_BYTES))
        file.seek(size - len(head))
        return zlib.crc32(head + file.read(len(head)))


def _pack_array(column: "array[Any]") -> tuple[str, memoryview]:
    return column.typecode, memoryview(column)


def _unpack_array(_: type, packed: list[Any]) -> "array[Any]":
    return array(*packed)
