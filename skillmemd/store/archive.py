"""Old events, in one gzip file a month, and the move that takes them there. It all blocks.

A move writes the shorter log and the longer archives beside the real ones, as `*.next`.
Renaming the log commits it. So whenever we are killed, the files say what to do: while the
next log exists the move is undone, and once it is gone the move is finished.
"""

import gzip
import io
import itertools
import os
import re
import shutil
import threading
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from skillmemd.atomic import sync_dir
from skillmemd.model import Event
from skillmemd.stamps import Stamp
from skillmemd.store.lines import EVENTS, blocks
from skillmemd.store.log import Log, extent_of, flush_to_disk, open_private

_NEXT = ".next"
_NAME = re.compile(r"events-(\d{4})-(\d\d)(\.\d+)?\.jsonl\.gz")
BROKEN_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)
_COMPRESSED_AT_ONCE = 4 << 20

Month = tuple[int, int]


def month_of(moment: datetime) -> Month:
    moment = moment.astimezone(UTC)
    return moment.year, moment.month


class Archive:
    def __init__(self, folder: Path, log: Log[Event]) -> None:
        self.folder = folder
        self._log = log
        #: Held while files change places, so that a reader meets each event exactly once.
        self._swap = threading.Lock()
        #: The names of the files that could not be read to their end.
        self.damaged: set[str] = set()
        #: The files as they were when the totals last took them in.
        self._known: dict[str, Stamp] = {}

    @property
    def problems(self) -> list[str]:
        return [
            f"{self.folder / name} is damaged, and can be read only as far as the damage. "
            "Put back a copy of it from a backup."
            for name in sorted(self.damaged)
        ]

    @property
    def _real_log(self) -> Path:
        return Path(os.path.realpath(self._log.path))

    @property
    def _next_log(self) -> Path:
        return Path(f"{self._real_log}{_NEXT}")

    def files(self) -> list[tuple[Month, Path]]:
        """Oldest first. A file staged by a committed move stands in for the one it replaces."""
        found = {path.name: path for path in self.folder.glob("*.gz")}
        if not self._next_log.exists():
            found |= {path.stem: path for path in self.folder.glob("*" + _NEXT)}
        matches = ((_NAME.fullmatch(name), path) for name, path in sorted(found.items()))
        return [((int(match[1]), int(match[2])), path) for match, path in matches if match]

    def sizes(self) -> dict[str, int]:
        return {name: extent.size for name, extent in self._extents().items()}

    def note_files(self) -> None:
        self._known = self._extents()

    def changed_by_others(self) -> bool:
        return self._extents() != self._known

    def is_sound(self, path: Path) -> bool:
        """Read a file to its end, and bring `damaged` up to date with it."""
        self.damaged.discard(path.name)
        with suppress(FileNotFoundError), path.open("rb") as file:
            for _ in self.read(file):
                pass
        return path.name not in self.damaged

    def read(self, file: io.BufferedReader) -> Iterator[bytes]:
        """The blocks of lines in one archive, as far as it can be read."""
        try:
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield from blocks(unpacked)
        except BROKEN_GZIP:
            self.damaged.add(os.path.basename(file.name))

    @contextmanager
    def snapshot(self) -> Iterator[list[tuple[Month | None, Iterator[bytes]]]]:
        """The blocks of each archive, oldest first, and then of the log, which has no month."""
        with ExitStack() as stack:
            with self._swap:
                parts: list[tuple[Month | None, Iterator[bytes]]] = [
                    (month, self.read(stack.enter_context(path.open("rb"))))
                    for month, path in self.files()
                ]
                with suppress(FileNotFoundError):
                    parts.append((None, blocks(stack.enter_context(self._log.path.open("rb")))))
            yield parts

    def count_older(self, cutoff: datetime) -> int:
        with suppress(FileNotFoundError), self._log.path.open("rb") as file:
            parsed = (EVENTS.parse_block(block)[0] for block in blocks(file))
            return sum(event.timestamp < cutoff for events in parsed for event in events)
        return 0

    def stage(self, cutoff: datetime, size: int) -> int:
        """Prepare to move the events before `cutoff` out of the log's first `size` bytes."""
        moved = waiting = 0
        batch: defaultdict[Month, list[bytes]] = defaultdict(list)
        staged: dict[Month, Path] = {}
        with self._log.path.open("rb") as source, open_private(self._next_log, "w") as kept:
            sync_dir(self._next_log.parent)
            for block in blocks(source):
                block, size = block[:size], max(size - len(block), 0)
                for line, event in _with_events(block):
                    if event is None or event.timestamp >= cutoff:
                        kept.write(line + b"\n")
                    else:
                        batch[month_of(event.timestamp)].append(line)
                        moved += 1
                        waiting += len(line)
                if waiting > _COMPRESSED_AT_ONCE:
                    self._compress(batch, staged)
                    waiting = 0
            self._compress(batch, staged)
            flush_to_disk(kept)
        for path in staged.values():
            with open_private(path, "a") as file:
                flush_to_disk(file)
        if staged:
            sync_dir(self.folder)
            sync_dir(self.folder.parent)
        return moved

    def commit(self, size: int) -> None:
        """Carry over what was appended since `stage`, and switch. Appends must wait meanwhile."""
        with self._log.path.open("rb") as source, open_private(self._next_log, "a") as kept:
            source.seek(size)
            shutil.copyfileobj(source, kept)
            flush_to_disk(kept)
        with self._swap:
            os.replace(self._next_log, self._real_log)
            self._log.extent = extent_of(self._log.path)
            sync_dir(self._real_log.parent)
        self.recover()

    def recover(self) -> None:
        """Undo or finish a move that was cut short."""
        with self._swap:
            committed = not self._next_log.exists()
            staged = list(self.folder.glob("*" + _NEXT))
            for path in staged:
                if committed:
                    os.replace(path, path.with_suffix(""))
                else:
                    path.unlink()
            if staged:
                sync_dir(self.folder)
            if not committed:
                self._next_log.unlink()
            elif staged:
                self.note_files()

    def _compress(self, batch: dict[Month, list[bytes]], staged: dict[Month, Path]) -> None:
        while batch:
            month, lines = batch.popitem()
            if month not in staged:
                staged[month] = self._stage_month(month)
            with open_private(staged[month], "a") as file:
                file.write(gzip.compress(b"\n".join(lines) + b"\n", compresslevel=3, mtime=0))

    def _stage_month(self, month: Month) -> Path:
        # What followed the damage in a gzip file could not be read, so that one is not added to.
        parts = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
        paths = (self.folder / f"events-{month[0]}-{month[1]:02}{part}.jsonl.gz" for part in parts)
        path = next(path for path in paths if self.is_sound(path))
        staged = path.with_name(path.name + _NEXT)
        with open_private(staged, "w") as copy, suppress(FileNotFoundError), path.open("rb") as old:
            shutil.copyfileobj(old, copy)
        return staged

    def _extents(self) -> dict[str, Stamp]:
        return {path.name: extent_of(path) for _, path in self.files()}


def _with_events(block: bytes) -> Iterator[tuple[bytes, Event | None]]:
    """Each line with its event. Lines move as they are, with any keys that we do not know."""
    lines = block.splitlines()
    events = EVENTS.parse_regular(block)
    if events is not None and len(events) == len(lines):
        return zip(lines, events, strict=True)
    return ((line, EVENTS.salvage(line)[0]) for line in lines if line.strip())
