"""The vault on disk: an SQLite file of sealed records. SQLite makes each write all or nothing."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from skillmemd.atomic import write_atomic
from skillmemd.errors import check_version
from skillmemd.stamps import Stamp
from skillmemd.tokens.errors import VaultDamaged, VaultUnusable

FORMAT_VERSION = 1
_SCHEMA = f"""
    pragma user_version = {FORMAT_VERSION};
    create table vault (key_id text not null, machine text not null) strict;
    create table tokens (id text primary key, sealed blob not null, unsent integer not null) strict;
"""
_PUT = "insert or replace into tokens values (?, ?, ?)"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Header(NamedTuple):
    key_id: str
    #: A random name for this copy, under which it counts uses.
    machine: str


class Row(NamedTuple):
    id: str
    sealed: bytes
    #: Whether the server has yet to hear of this state: the offline queue.
    unsent: bool


class VaultFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def stamp(self) -> Stamp:
        try:
            return Stamp.of(self.path, strict=True)
        except OSError as error:
            raise VaultUnusable(self.path, error.strerror) from None

    def create(self, key_id: str, rows: Iterable[Row] = ()) -> None:
        """Put a whole vault in place at once, so that an empty file can only mean damage."""
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(_SCHEMA)
            with database:
                database.execute("insert into vault values (?, ?)", (key_id, os.urandom(6).hex()))
                database.executemany(_PUT, rows)
            try:
                write_atomic(self.path, database.serialize())
            except OSError as error:
                raise VaultUnusable(self.path, error.strerror) from None

    def header(self) -> Header:
        with self._open() as database:
            (version,) = database.execute("pragma user_version").fetchone()
            check_version(self.path, version, FORMAT_VERSION)
            if database.execute("pragma integrity_check(1)").fetchone() != ("ok",):
                raise VaultDamaged(self.path, "it fails SQLite's integrity check")
            header = database.execute("select key_id, machine from vault").fetchone()
            if header is None:
                raise VaultDamaged(self.path, "it names no key")
            return Header(*header)

    def rows(self) -> Iterator[Row]:
        with self._open() as database:
            yield from map(Row._make, database.execute("select id, sealed, unsent from tokens"))

    def put(self, rows: Iterable[Row]) -> None:
        """Durable on return."""
        with self._open() as database:
            # Without secure_delete, an erased record would linger in a free page.
            # `fullfsync` is for macOS, where a plain sync leaves data in the drive's cache.
            database.executescript(
                "pragma secure_delete = on; pragma synchronous = extra; pragma fullfsync = on"
            )
            with database:
                database.executemany(_PUT, rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, uri=True)) as database:
                yield database
        except UnicodeDecodeError:
            raise VaultDamaged(self.path, "its tables are unreadable") from None
        except sqlite3.Error as error:
            # Python's own errors, such as text that does not decode, carry no code.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                raise VaultDamaged(self.path, repr(str(error)[:80])) from None
            raise VaultUnusable(self.path, error) from None
