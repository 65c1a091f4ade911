"""One append-only file of JSON lines. Everything here blocks."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic

from skillmemd.atomic import TEMPORARY_SUFFIX, private_dir, sync_dir, sync_file
from skillmemd.errors import SkillmemError
from skillmemd.stamps import Stamp
from skillmemd.store.lines import Codec, Record, blocks, ends_line
from skillmemd.text import encoding_of


def extent_of(file: Path | int) -> Stamp:
    """A log's stamp, by which an empty one is the same as none."""
    return stamp if (stamp := Stamp.of(file, strict=True)).size else Stamp()


def storage_error(verb: str, folder: Path, error: OSError) -> SkillmemError:
    return SkillmemError(
        f"Cannot {verb} {error.filename or folder}: {error.strerror}. "
        "Check the free space and the permissions there, then try again.",
        code="storage",
    )


def open_private(path: Path, mode: str) -> io.BufferedWriter:
    """Open for writing (`w`) or appending (`a`), for the user alone."""
    private_dir(path.parent)
    return io.BufferedWriter(
        io.FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
    )


def flush_to_disk(file: io.BufferedWriter) -> None:
    file.flush()
    sync_file(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[io.BufferedWriter]:
    """`write_atomic` for content that is too large to hold."""
    real = Path(os.path.realpath(path))
    temporary = real.with_name(f".{real.name[:64]}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open_private(temporary, "w") as file:
            yield file
            flush_to_disk(file)
        os.replace(temporary, real)
        sync_dir(real.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()


class Log(Generic[Record]):
    def __init__(self, path: Path, codec: Codec[Record]) -> None:
        self.path = path
        self.aside = path.with_suffix(".damaged")
        self._codec: Codec[Record] = codec
        #: The file as it was when we had last read or written all of it.
        self.extent = Stamp()
        #: Whether the last reading met anything that `repair` would put right.
        self.needs_repair = False

    def changed_by_others(self) -> bool:
        return extent_of(self.path) != self.extent

    def read(self, offset: int = 0) -> Iterator[list[Record]]:
        self.needs_repair = False
        extent = extent_of(self.path)
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            self.needs_repair = encoding_of(file.read(4)) != "utf-8"
            file.seek(offset)
            for block in blocks(file):
                records, damaged = self._codec.parse_block(block)
                self.needs_repair |= bool(damaged)
                yield records
        self.extent = extent

    def append(self, data: bytes) -> None:
        """Put whole lines on the disk, or raise OSError and leave the file as it was."""
        private_dir(self.path.parent)
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            before = extent_of(descriptor)
            if before.size and os.pread(descriptor, 1, before.size - 1) != b"\n":
                data = b"\n" + data
            try:
                while data:
                    data = data[os.write(descriptor, data) :]
                sync_file(descriptor)
                if not before.size:
                    sync_dir(self.path.parent)
            except OSError:
                with suppress(OSError):
                    os.ftruncate(descriptor, before.size)
                raise
            finally:
                # After somebody else's edit the extent stays behind, so that it is noticed.
                if before == self.extent:
                    self.extent = extent_of(descriptor)
        finally:
            os.close(descriptor)

    def probe(self) -> None:
        """Raise the OSError that an append would meet now."""
        self.append(b"")
        # Appending nothing takes no room.
        with tempfile.TemporaryFile(buffering=0, dir=self.path.resolve().parent) as block:
            block.write(bytes(4096))
            sync_file(block.fileno())

    def repair(self) -> int:
        """Move the damaged lines to the file beside the log, and say how many there were."""
        count, mid_line = 0, False
        with (
            self.path.open("rb") as source,
            replacing(self.path) as good,
            open_private(self.aside, "a") as bad,
        ):
            for block in blocks(source):
                whole = block.endswith(b"\n") and not mid_line
                if whole and self._codec.parse_regular(block) is not None:
                    good.write(block)
                    continue
                lines = block.splitlines()
                for number, line in enumerate(lines, 1):
                    _, sound, debris = self._codec.salvage(line)
                    good.write(sound and sound + b"\n")
                    count += bool(debris) and not mid_line
                    damaged = mid_line or bool(debris)
                    mid_line = damaged and number == len(lines) and not ends_line(block)
                    bad.write(debris + b"\n" if damaged and not mid_line else debris)
            bad.write(b"\n" if mid_line else b"")
            flush_to_disk(bad)
        if not self.aside.stat().st_size:
            self.aside.unlink()
        self.extent, self.needs_repair = extent_of(self.path), False
        return count
