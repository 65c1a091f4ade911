"""The event log, the feedback log and their running totals, as the event loop sees them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import anyio
from anyio.to_thread import run_sync

from skillmemd.core.renames import Rename, renamed
from skillmemd.core.uses import Totals
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.model import Event, Signal, utc
from skillmemd.paths import Paths
from skillmemd.store import query
from skillmemd.store.checkpoint import Checkpoint, Source, pack, write_checkpoint
from skillmemd.store.feed import Feed
from skillmemd.store.lines import EVENTS, SIGNALS, Codec, Record, encode
from skillmemd.store.loading import Loaded, MemoryFolder
from skillmemd.store.log import Log, storage_error
from skillmemd.store.query import Filter

#: More events than this in one go would keep a hook waiting for the loop.
_SLICE = 1000

_Result = TypeVar("_Result")


class _Batch:
    """Events that reach the disk with one sync."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.data = bytearray()
        self.error: SkillmemError | None = None


class Ledger:
    def __init__(self, paths: Paths, renames: tuple[Rename, ...] = ()) -> None:
        self._folder = MemoryFolder(paths.memory, renames)
        #: Replaced by a purge and after an edit of the log, so do not hold on to it.
        self.totals = Totals()
        #: By `Skill.key`, oldest first.
        self.signals: dict[str, list[Signal]] = {}
        self.feed = Feed()
        self._notes: list[str] = []
        #: Why each log last refused an append, and why the totals were last not saved.
        self._refusals: dict[Log[Any], str] = {}
        self._unsaved = ""
        self._checkpointed: Source | None = None
        self._batch = _Batch()
        # Long jobs exclude each other with the first lock, and hold the second only briefly.
        self._upkeep = anyio.Lock()
        self._writing = anyio.Lock()

    def open(self) -> None:
        """Read what is stored. This blocks."""
        with self._explained("read"):
            self._folder.refuse_newer()
            self._folder.clear_up()
            self._adopt(self._folder.load())

    @property
    def problems(self) -> list[str]:
        failures = filter(None, (*self._refusals.values(), self._unsaved))
        return [*failures, *self._notes, *self._folder.archive.problems]

    def clear_notes(self) -> None:
        """Stop telling of the damaged lines that were met."""
        self._notes = []

    async def record(self, events: Sequence[Event]) -> None:
        """Append events. They are on the disk, and in the totals, when this returns."""
        for start in range(0, len(events), _SLICE):
            some = events[start : start + _SLICE]
            batch, data = self._batch, _lines(some, EVENTS)
            batch.events += some
            batch.data += data
            # A caller that gives up must not leave the log ahead of the totals.
            with anyio.CancelScope(shield=True):
                async with self._writing:
                    if batch is self._batch:
                        self._batch = _Batch()
                        await self._write(batch)
            if batch.error:
                raise batch.error

    async def record_new(self, events: Sequence[Event], *, since: float = 0) -> int:
        """Append those whose id and kind are not stored yet, and say how many they were.

        A caller that knows that none is stored with a time before `since` spares us old archives.
        """
        if not events:
            return 0
        return await self.record_sifted(
            lambda: query.unrecorded(self._folder.archive, events, since)
        )

    async def record_sifted(self, sift: Callable[[], list[Event]]) -> int:
        """Append what `sift` finds to be new. No other caller can store the same meanwhile."""
        async with self._upkeep:
            fresh = await self._run("read", sift)
            await self.record(fresh)
        return len(fresh)

    async def record_signals(self, signals: Sequence[Signal]) -> list[Signal]:
        """Append those whose id is not stored yet, and return them."""
        with anyio.CancelScope(shield=True):
            async with self._writing:
                signals = renamed(list(signals), self._folder.renames)
                keys = {signal.key for signal in signals}
                known = {(key, old.id) for key in keys for old in self.signals.get(key, ())}
                offered = {(signal.key, signal.id): signal for signal in signals}
                fresh = [signal for name, signal in offered.items() if name not in known]
                if fresh:
                    await self._append(self._folder.feedback, _lines(fresh, SIGNALS))
                    self._file(fresh)
        return fresh

    def all_signals(self) -> list[Signal]:
        return [signal for some in self.signals.values() for signal in some]

    async def events_as_json(self, wanted: Filter, limit: int | None) -> list[bytes]:
        """The matching events of log and archive, oldest first; with `limit`, the newest."""
        archive, renames = self._folder.archive, self._folder.renames
        lines = await self._run("read", query.select, archive, wanted, limit, renames)
        # A line is readable before it is synced and counted, and must not be shown until then.
        async with self._writing:
            return lines

    def scan(self) -> Iterator[Event]:
        """Every event of archive and log, not in order of time. This blocks; any thread may."""
        with self._explained("read"):
            for events in query.batches(self._folder.archive):
                yield from renamed(events, self._folder.renames)

    def added_since(self, mark: Source | None) -> tuple[Source, Iterator[list[Event]]]:
        """A new mark, and at least the events stored after this one, as logged. This blocks."""
        now = self._folder.source()
        return now, self._folder.added(mark, now)

    async def checkpoint(self) -> None:
        """Take in edits made behind our back, and save the totals if they have changed."""
        async with self._upkeep:
            await self._checkpoint()

    async def repair(self) -> None:
        """Read everything again, which moves damaged lines aside."""
        with anyio.CancelScope(shield=True):
            async with self._upkeep, self._writing:
                self._adopt(await self._run("read", self._folder.rebuild))

    async def follow(self, renames: tuple[Rename, ...]) -> None:
        """Count everything again, under its skill's present name."""
        with anyio.CancelScope(shield=True):
            async with self._upkeep, self._writing:
                self._folder.renames = renames
                self._adopt(await self._run("read", self._folder.rebuild))

    async def archive(self, before: float, *, dry_run: bool = False) -> int:
        """Move older events from the log to the archive, and say how many. Appends go on."""
        archive, log, cutoff = self._folder.archive, self._folder.events, utc(max(before, 0))
        async with self._upkeep:
            if not dry_run:
                await self._run("write to", archive.recover)
            count = await self._run("read", archive.count_older, cutoff)
            if dry_run or not count:
                return count
            async with self._writing:
                await self._take_in_edits()
                size = log.extent.size
            try:
                count = await self._run("write to", archive.stage, cutoff, size)
                async with self._writing:
                    if await self._run("read", log.changed_by_others):
                        raise SkillmemError(f"Another program changed {log.path}. Try again.")
                    await self._run("write to", archive.commit, size)
            finally:
                with anyio.CancelScope(shield=True), suppress(OSError):
                    await run_sync(archive.recover)
            await self._checkpoint()
        return count

    async def erase(self, delete_files: Callable[[], list[str]]) -> list[str]:
        """Delete files while nothing writes them, and start again from what is left."""
        with anyio.CancelScope(shield=True):
            async with self._upkeep, self._writing:
                try:
                    deleted = await self._run("delete", delete_files)
                finally:
                    self.feed.forget()
                    self._notes = []
                    await run_sync(self._folder.clear_up)
                    self._adopt(await self._run("read", self._folder.rebuild))
        return deleted

    async def _write(self, batch: _Batch) -> None:
        try:
            await self._append(self._folder.events, bytes(batch.data))
        except SkillmemError as error:
            batch.error = error
            return
        for event in renamed(batch.events, self._folder.renames):
            self.totals.add(event)
        self.feed.publish(batch.events)

    async def _append(self, log: Log[Any], data: bytes) -> None:
        try:
            await self._run("write to", log.append, data)
        except SkillmemError as error:
            self._refusals[log] = str(error)
            raise
        self._refusals.pop(log, None)

    async def _checkpoint(self) -> None:
        folder = self._folder
        try:
            async with self._writing:
                for log in list(self._refusals):
                    # No record may come for days, so ask the log whether it would take one.
                    with suppress(SkillmemError):
                        await self._run("write to", log.probe)
                        del self._refusals[log]
                await self._take_in_edits()
                source = await self._run("read", folder.source)
                # With damage left in the log, the next start must come across it again.
                if source == self._checkpointed or folder.events.needs_repair:
                    self._unsaved = ""
                    return
                totals, damaged = self.totals, folder.archive.damaged
                packed = pack(Checkpoint(source, totals.usage, totals.accounts, set(damaged)))
            await self._run("write to", write_checkpoint, folder.checkpoint, packed)
        except SkillmemError as error:
            self._unsaved = f"The totals were not saved; no event is lost. {error}"
        else:
            self._checkpointed, self._unsaved = source, ""

    async def _take_in_edits(self) -> None:
        if await self._run("read", self._folder.changed_by_others):
            with anyio.CancelScope(shield=True):
                self._adopt(await self._run("read", self._folder.rebuild))

    def _adopt(self, loaded: Loaded) -> None:
        self.totals, self._checkpointed = loaded.totals, loaded.checkpointed
        self._notes = loaded.notes or self._notes
        self.signals = {}
        self._file(loaded.signals)

    def _file(self, signals: Sequence[Signal]) -> None:
        for signal in signals:
            self.signals.setdefault(signal.key, []).append(signal)
        for key in {signal.key for signal in signals}:
            self.signals[key].sort(key=lambda signal: signal.timestamp)

    async def _run(self, verb: str, work: Callable[..., _Result], *arguments: object) -> _Result:
        with self._explained(verb):
            return await run_sync(work, *arguments)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise storage_error(verb, self._folder.path, error) from None


def _lines(records: Sequence[Record], codec: Codec[Record]) -> bytes:
    """Records as lines. One that the next start would take for damage is refused now."""
    try:
        lines = [encode(record) for record in records]
        data = b"\n".join(lines) + b"\n"
        if codec.parse_regular(data) is None:
            for line in lines:
                codec.parse(line)
    except ValueError as error:
        raise BadRequest(f"This cannot be logged: {error}. Correct it and try again.") from None
    return data
