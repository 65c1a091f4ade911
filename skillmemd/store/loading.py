"""From the files in memory/ to totals and signals. Everything here blocks."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from skillmemd.atomic import TEMPORARY_SUFFIX, write_atomic
from skillmemd.core.renames import Rename, renamed
from skillmemd.core.uses import Totals
from skillmemd.model import Event, Signal
from skillmemd.store.archive import Archive
from skillmemd.store.checkpoint import Checkpoint, Source, read_checkpoint
from skillmemd.store.documents import read_table
from skillmemd.store.lines import EVENTS, SIGNALS, blocks
from skillmemd.store.log import Log, extent_of

FORMAT_VERSION = 1
#: Up to here, adding events one by one is quicker than loading numpy to count them.
_FEW_EVENTS = 10_000
_SHORT_TAIL_BYTES = 16 << 20


class Loaded(NamedTuple):
    totals: Totals
    signals: list[Signal]
    #: What the checkpoint on disk stands for, if it is still of use.
    checkpointed: Source | None
    notes: list[str]


class MemoryFolder:
    def __init__(self, path: Path, renames: tuple[Rename, ...] = ()) -> None:
        self.path, self.renames = path, renames
        self.events = Log(path / "events.jsonl", EVENTS)
        self.feedback = Log(path / "feedback.jsonl", SIGNALS)
        self.logs: tuple[Log[Any], ...] = (self.events, self.feedback)
        self.archive = Archive(path / "archive", self.events)
        self.checkpoint = path / "checkpoint.bin"
        #: The spec's lines have no place for a version, so this file holds it for them.
        self.marker = path / "format.toml"

    def refuse_newer(self) -> None:
        read_table(self.marker, FORMAT_VERSION)

    def clear_up(self) -> None:
        """Deal with what a kill left behind. On a disk that refuses, reading still works."""
        with suppress(OSError):
            self.archive.recover()
            for leftover in self.path.glob("*" + TEMPORARY_SUFFIX):
                leftover.unlink()
            write_atomic(self.marker, f"version = {FORMAT_VERSION}\n".encode())
            # A folder that the user made, to put a log in, is as open as their umask.
            if (mode := self.path.stat().st_mode) & 0o077:
                self.path.chmod(mode & 0o700)

    def load(self) -> Loaded:
        """Resume from the checkpoint if it still fits the files, else rebuild."""
        self.archive.note_files()
        saved = read_checkpoint(self.checkpoint)
        if not (saved and self._can_resume(saved)):
            del saved
            return self.rebuild()
        totals = Totals(saved.usage, saved.accounts)
        self.archive.damaged = saved.damaged_archives
        for events in self.events.read(saved.source.log.size):
            for event in renamed(events, self.renames):
                totals.add(event)
        return self._finish(totals, saved.source)

    def rebuild(self) -> Loaded:
        # Once the log has grown, an outdated checkpoint could pass for a sound one.
        with suppress(OSError):
            self.checkpoint.unlink()
        self.archive.damaged = set()
        self.archive.note_files()
        history = (renamed(events, self.renames) for events in self._whole_history())
        return self._finish(_count(history), None)

    def changed_by_others(self) -> bool:
        return any(log.changed_by_others() for log in self.logs) or self.archive.changed_by_others()

    def source(self) -> Source:
        return Source.of(self.events.path, self.events.extent, self.archive.sizes(), self.renames)

    def added(self, before: Source | None, now: Source) -> Iterator[list[Event]]:
        """The events of each archive that has changed, and of the log's tail or a rewritten log."""
        log = self.events.path
        start = before.log.size if before and before.leads_to(log, before.archives) else 0
        for _, path in self.archive.files():
            if not before or before.archives.get(path.name, -1) != now.archives.get(path.name):
                # One that has just been replaced differs from the mark next time too.
                with suppress(FileNotFoundError), path.open("rb") as file:
                    yield from (EVENTS.parse_block(block)[0] for block in self.archive.read(file))
        with suppress(FileNotFoundError), log.open("rb") as file:
            file.seek(start)
            yield from (EVENTS.parse_block(block)[0] for block in blocks(file))

    def _finish(self, totals: Totals, checkpointed: Source | None) -> Loaded:
        signals = renamed(list(itertools.chain.from_iterable(self.feedback.read())), self.renames)
        notes = [note for log in self.logs if log.needs_repair and (note := _repair(log))]
        return Loaded(totals, signals, checkpointed, notes)

    def _can_resume(self, saved: Checkpoint) -> bool:
        log, archive = self.events.path, self.archive
        return (
            saved.source.renames == self.renames
            and saved.source.leads_to(log, archive.sizes())
            and extent_of(log).size - saved.source.log.size <= _SHORT_TAIL_BYTES
            # A sound copy can be just as long as the damaged file that it replaced.
            and not any(archive.is_sound(archive.folder / name) for name in saved.damaged_archives)
        )

    def _whole_history(self) -> Iterator[list[Event]]:
        for _, path in self.archive.files():
            with path.open("rb") as file:
                for block in self.archive.read(file):
                    yield EVENTS.parse_block(block)[0]
        yield from self.events.read()


def _count(batches: Iterator[list[Event]]) -> Totals:
    first: list[Event] = []
    for events in batches:
        first += events
        if len(first) > _FEW_EVENTS:
            from skillmemd.core.recount import recount

            return recount(itertools.chain([first], batches))
    totals = Totals()
    for event in first:
        totals.add(event)
    return totals


def _repair(log: Log[Any]) -> str | None:
    try:
        count = log.repair()
    except OSError as error:
        return (
            f"{log.path} has damaged lines, which are skipped. They could not be moved aside "
            f"({error.strerror}); the next start tries again."
        )
    if not count:
        return None
    return (
        f"{count} damaged {'line' if count == 1 else 'lines'} of {log.path} went to {log.aside}. "
        "All the others were read. A line that you mend there can be imported. "
        "`skillmemctl doctor --fix` clears this note."
    )
