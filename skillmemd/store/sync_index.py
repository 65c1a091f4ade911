"""Which records this machine has had, and which file of the sync folder holds each. It blocks.

It holds only digests and outlives a purge, so what was purged is still known and not taken again.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from skillmemd.errors import SkillmemError, check_version
from skillmemd.model import Event, Signal
from skillmemd.stamps import Stamp
from skillmemd.store.checkpoint import Source
from skillmemd.store.lines import encode
from skillmemd.store.log import open_private
from skillmemd.store.sync_files import Carried, Place

FORMAT_VERSION = 1
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS records (digest INTEGER PRIMARY KEY, file INTEGER);
CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, json BLOB);
PRAGMA user_version = {FORMAT_VERSION};
"""


class File(Struct):
    number: int
    is_own: bool = False
    place: Place = Place()
    #: As it was when last read.
    stamp: Stamp = Stamp()
    damaged_lines: int = 0


class Progress(Struct):
    seed: str
    folder: str = ""
    #: How far the event log was entered here, and how far it was sent.
    entered: Source | None = None
    sent: Source | None = None
    files: dict[str, File] = {}
    numbered: int = 0


class Index:
    def __init__(self, database: sqlite3.Connection, inode: int) -> None:
        self._database = database
        row = database.execute("SELECT json FROM progress").fetchone()
        self._saved = row[0] if row else b""
        self.progress = (
            msgspec.json.decode(row[0], type=Progress) if row else Progress(os.urandom(8).hex())
        )
        # A copy of this file has another inode, so a cloned home counts as another machine.
        mark = f"{self.progress.seed} {inode}".encode()
        self.machine = hashlib.blake2s(mark, digest_size=6).hexdigest()

    def file(self, name: str) -> File:
        if name not in self.progress.files:
            self.progress.numbered += 1
            self.progress.files[name] = File(self.progress.numbered)
        return self.progress.files[name]

    def enter(self, records: Iterable[Carried], holder: File | None = None) -> None:
        number = holder.number if holder else None
        self._database.executemany(
            "INSERT INTO records VALUES (?, ?) ON CONFLICT DO UPDATE SET file = excluded.file "
            "WHERE file IS NULL AND excluded.file IS NOT NULL",
            ((_digest(record), number) for record in records),
        )

    def unknown(self, records: Iterable[Carried]) -> list[Carried]:
        return self._missing(records, "SELECT 1 FROM records WHERE digest = ?")

    def unsent(self, records: Iterable[Carried]) -> list[Carried]:
        return self._missing(records, "SELECT 1 FROM records WHERE digest = ? AND file NOT NULL")

    def lose(self, names: Iterable[str]) -> None:
        """What these files held is to be sent again, unless another file turns out to hold it."""
        if numbers := [self.progress.files.pop(name).number for name in list(names)]:
            self._database.execute(
                "UPDATE records SET file = NULL WHERE file IN (SELECT value FROM json_each(?))",
                (encode(numbers).decode(),),
            )
            self.progress.sent = None

    def commit(self) -> None:
        if (progress := encode(self.progress)) != self._saved:
            self._database.execute("REPLACE INTO progress VALUES (1, ?)", (progress,))
        self._database.commit()
        self._saved = progress

    def _missing(self, records: Iterable[Carried], query: str) -> list[Carried]:
        distinct = {_digest(record): record for record in records}
        ask = self._database.execute
        return [
            record for digest, record in distinct.items() if not ask(query, (digest,)).fetchone()
        ]


@contextmanager
def open_index(path: Path) -> Iterator[Index]:
    """For one thread at a time."""
    open_private(path, "a").close()
    try:
        with closing(sqlite3.connect(path, check_same_thread=False)) as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            check_version(path, version, FORMAT_VERSION)
            if not version:
                database.executescript(_SCHEMA)
            yield Index(database, path.stat().st_ino)
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise SkillmemError(
            f"Cannot use {path}: {error}. Check the free space there. If the file is damaged, "
            "delete it: the next sync makes it again, and loses nothing."
        ) from None


def _digest(record: Carried) -> int:
    """Of what stays the same on every machine: not a project's name, nor a renamed skill's."""
    if isinstance(record, Event):
        name = encode((record.id, record.kind))
    elif isinstance(record, Signal):
        name = encode((record.id, record.timestamp.timestamp(), record.rating))
    else:
        name = encode(record)
    return int.from_bytes(hashlib.blake2s(name, digest_size=8).digest(), signed=True)
