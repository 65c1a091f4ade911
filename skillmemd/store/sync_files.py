"""The files in a sync folder: their names and lines. Everything here blocks."""

import os
import re
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Raw, Struct

from skillmemd.core.choices import Choice
from skillmemd.errors import SkillmemError, check_version
from skillmemd.json_text import decode_json
from skillmemd.model import Event, Signal, new_id
from skillmemd.stamps import Stamp
from skillmemd.store.lines import EVENTS, SIGNALS, encode
from skillmemd.store.log import Log

FORMAT_VERSION = 1
#: A carrier such as git takes a changed file whole, so we start another at this size.
FULL_BYTES = 4 << 20
_LARGEST_BYTES = 64 << 20
_EDGE_BYTES = 4096
#: What a carrier adds to the name of a conflicted copy comes after this.
_NAME = re.compile(r"skillmem-([0-9a-f]{12})-[0-9A-Z]{26}")

Carried = Event | Signal | Choice


class _Header(Struct):
    skillmem_sync: int


class _Line(Struct):
    event: Raw = Raw()
    rating: Raw = Raw()
    choice: Choice | None = None


class Place(Struct, frozen=True):
    """How far a file was read or written."""

    offset: int = 0
    #: A checksum of the bytes just before it.
    edge: int = 0


class Contents(Struct):
    records: list[Carried]
    place: Place
    damaged_lines: int


def new_name(machine: str) -> str:
    return f"skillmem-{machine}-{new_id(time.time())}.jsonl"


def machine_of(name: str) -> str:
    return found[1] if (found := _NAME.match(name)) else ""


def is_copy(name: str) -> bool:
    return _NAME.sub("", name, count=1) != ".jsonl"


def listing(folder: Path) -> dict[str, Stamp]:
    """Our files in the folder, conflicted copies last."""
    with os.scandir(folder) as entries:
        ours = [one for one in entries if machine_of(one.name) and one.is_file()]
    ours.sort(key=lambda one: (is_copy(one.name), one.name))
    return {one.name: Stamp.of(one.path) for one in ours}


def still_holds(path: Path, place: Place) -> bool:
    """Whether nothing has happened to the file since, but appends."""
    with suppress(FileNotFoundError):
        return path.stat().st_size >= place.offset and _place_in(path, place.offset) == place
    return False


def read(path: Path, start: Place) -> Contents:
    """What follows `start`. A last line that is still on its way is left for the next time."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_BYTES:
            raise SkillmemError(f"{path} is over 64 MiB, so it is not ours. Move it away.")
        with suppress(ValueError):
            found = decode_json(file.readline(256), _Header).skillmem_sync
            check_version(path, found, FORMAT_VERSION)
        file.seek(start.offset)
        data = file.read(_LARGEST_BYTES)
    *lines, unfinished = data.split(b"\n")
    records: list[Carried] = []
    damaged = 0
    for line in filter(bytes.strip, lines):
        try:
            records += _parsed(line)
        except ValueError:
            damaged += 1
    with suppress(ValueError):
        records += _parsed(unfinished)
    return Contents(records, _place_in(path, start.offset + len(data) - len(unfinished)), damaged)


def append(path: Path, end: Place, records: Sequence[Carried]) -> Place:
    lines = [] if end.offset else [encode(_Header(FORMAT_VERSION))]
    tags = {Event: "event", Signal: "rating", Choice: "choice"}
    lines += (encode({tags[type(record)]: record}) for record in records)
    data = b"\n".join(lines) + b"\n"
    Log(path, EVENTS).append(data)
    return _place_in(path, end.offset + len(data))


def _parsed(text: bytes) -> list[Carried]:
    line = decode_json(text, _Line)
    if line.event:
        return [EVENTS.parse(bytes(line.event))]
    if line.rating:
        return [SIGNALS.parse(bytes(line.rating))]
    return [line.choice] if line.choice else []


def _place_in(path: Path, offset: int) -> Place:
    with path.open("rb") as file:
        start = file.seek(max(offset - _EDGE_BYTES, 0))
        return Place(offset, zlib.crc32(file.read(offset - start)))
