"""One exchange with a sync folder, in steps that each survive a kill. Everything here blocks.

A step changes the logs or the folder first, and the index after. Cut between the two, it leaves
a record in the folder twice, which every reader takes once.
"""

import errno
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from skillmemd.errors import SkillmemError
from skillmemd.model import Event, Signal
from skillmemd.stamps import Stamp
from skillmemd.store import sync_files
from skillmemd.store.exchange import portable
from skillmemd.store.exporting import remotes_of
from skillmemd.store.ledger import Ledger
from skillmemd.store.sync_files import Carried, Place
from skillmemd.store.sync_index import Index

_AT_ONCE = 5000


class SyncPass:
    def __init__(
        self, folder: Path, index: Index, ledger: Ledger, home: Path, writing: str
    ) -> None:
        self._folder, self._index, self._ledger, self._home = folder, index, ledger, home
        self._progress = index.progress
        #: The file that we append to. Only this process does, so no clone of the home can too.
        self.writing = writing
        self.is_first = self._progress.folder != str(folder)
        self.machines = 1
        #: What the user should know of single files.
        self.faults: list[str] = []
        self._present: dict[str, Stamp] = {}
        self._asked_for_remote: set[str] = set()
        self._remotes: dict[str, str] = {}

    def changed_files(self, *, refill: bool) -> list[str]:
        """The files to read. With `refill`, a folder that has lost all of them is filled anew."""
        files, present = self._progress.files, sync_files.listing(self._folder)
        if self.is_first:
            self._index.lose(files)
            self._progress.folder = str(self._folder)
        if files and not present and not refill:
            raise SkillmemError(
                f"The sync folder {self._folder} has lost all its files. Mount its drive, or run "
                "`skillmemctl sync` to fill it again."
            )
        stamps = {name: file.stamp for name, file in files.items()}
        changed = [name for name in {**present, **stamps} if stamps.get(name) != present.get(name)]
        own = files.get(self.writing)
        if own is None or own.place.offset != present.get(self.writing, Stamp()).size:
            self.writing = ""
        lost = [n for n in changed if n in files and not self._still_holds(n)]
        # Another machine sends again what its own file has lost.
        self._index.lose(name for name in lost if files[name].is_own)
        for name in files.keys() & lost:
            if name in present:
                files[name].place = Place()
            else:
                del files[name]
        self._index.commit()
        self._present = present
        self.machines = len({self._index.machine, *map(sync_files.machine_of, present)})
        return [name for name in changed if name in present]

    def read(self, name: str) -> sync_files.Contents | None:
        file = self._index.file(name)
        try:
            # A carrier may yet fill in what was damaged.
            start = Place() if file.damaged_lines else file.place
            return sync_files.read(self._folder / name, start)
        except SkillmemError as error:
            self.faults.append(str(error))
        except OSError as error:
            self.faults.append(
                f"Cannot read {self._folder / name}: {error.strerror}. Make it readable."
            )
        return None

    def news(self, records: Iterable[Carried]) -> list[Carried]:
        """Those that this machine has never had."""
        self._progress.entered, batches = self._ledger.added_since(self._progress.entered)
        self._index.enter(chain.from_iterable(batches))
        self._index.commit()
        return self._index.unknown(records)

    def taken(self, name: str, contents: sync_files.Contents) -> None:
        file = self._index.file(name)
        # What only a conflicted copy holds is sent on by us, so that the copy can be deleted.
        self._index.enter(contents.records, None if sync_files.is_copy(name) else file)
        file.place, file.stamp = contents.place, self._present[name]
        file.damaged_lines = contents.damaged_lines
        self._index.commit()

    def send(self, others: Iterable[Carried]) -> Iterator[int]:
        """Append the events and `others` that the folder lacks. Yields the size of each step."""
        if not os.access(self._folder, os.W_OK):
            raise OSError(errno.EACCES, "It is read-only")
        reached, batches = self._ledger.added_since(self._progress.sent)
        events = (event for event in chain.from_iterable(batches) if event.kind != "suggest")
        records = chain(others, events)
        while some := list(islice(records, _AT_ONCE)):
            if unsent := self._index.unsent(some):
                self._append(unsent)
            yield len(unsent)
        self._progress.sent = reached
        self._index.commit()
        self.faults += self._lasting_faults()

    def _append(self, records: list[Carried]) -> None:
        file = self._progress.files.get(self.writing)
        name = self.writing
        if file is None or file.place.offset >= sync_files.FULL_BYTES:
            name, file = sync_files.new_name(self._index.machine), None
        self.writing = ""
        end = file.place if file else Place()
        place = sync_files.append(self._folder / name, end, list(map(self._portable, records)))
        file = self._index.file(name)
        file.is_own, file.place = True, place
        self._index.enter(records, file)
        self._index.commit()
        self.writing = name

    def _portable(self, record: Carried) -> Carried:
        if isinstance(record, Event):
            if (key := record.context.project_key) not in self._asked_for_remote:
                self._asked_for_remote.add(key)
                self._remotes |= remotes_of([key], self._home)
            return portable(record, self._remotes)
        # An agent's reason for a rating may quote a prompt.
        if isinstance(record, Signal) and record.kind == "implicit" and "rule" in record.fields:
            return replace(record, reason=record.fields["rule"])
        return record

    def _still_holds(self, name: str) -> bool:
        try:
            return sync_files.still_holds(self._folder / name, self._progress.files[name].place)
        except OSError:
            # Reading it will say why.
            return True

    def _lasting_faults(self) -> Iterator[str]:
        for name, file in self._progress.files.items():
            if sync_files.is_copy(name) and file.stamp:
                yield f"{self._folder / name} is a copy. All in it was kept, so delete it."
            elif file.damaged_lines:
                yield (
                    f"{self._folder / name} has damaged lines, which were skipped. If that "
                    "lasts, delete it: the machine that wrote it will send its records again."
                )
