"""Transcripts in a table of an agent's own SQLite database, which we must never hold up."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Any, ClassVar
from zlib import crc32

from msgspec import Struct

from skillmemd.stamps import Stamp
from skillmemd.transcripts.base import MAX_ROW_BYTES, PastUse, Position, Step, Transcript

#: Rows for one visit. The database is closed in between, so the agent can fold up its journal.
_PAGE = 2000
_BUSY_WAIT_S = 0.1


class Page(Struct):
    uses: list[PastUse] = []
    #: Rows that the agent is still to update.
    unfinished: list[int] = []


class SqliteTable(Transcript):
    table: ClassVar[str] = ""
    #: An expression that tells a row from a later one that was given the same number.
    row_identity: ClassVar[str] = ""
    #: Counts the sessions since a time in milliseconds.
    sessions_query: ClassVar[str] = ""

    def page(self, database: sqlite3.Connection, after: int, last: int) -> Page:
        """What the rows numbered from just past `after` up to `last` hold."""
        raise NotImplementedError

    def fits(self, column: str) -> str:
        """SQL for whether a column holds text or bytes that are few enough to load.

        Use the column only under `CASE WHEN` this: SQLite reorders the terms of a `WHERE`.
        """
        return f"typeof({column}) IN ('text', 'blob') AND is_small('{column}', {self.table}.rowid)"

    def stamp(self) -> tuple[int, ...]:
        return (*super().stamp(), *Stamp.of(f"{self.path}-wal")[:2])

    def sessions_since(self, start: float) -> int:
        try:
            with closing(self._connect(os.path.exists(f"{self.path}-wal"))) as database:
                return int(_one_value(database, self.sessions_query, start * 1000) or 0)
        except sqlite3.Error:
            return super().sessions_since(start)

    def read(self, position: Position) -> Iterator[Step]:
        try:
            yield from self._read(position)
        except sqlite3.Error as error:
            raise OSError(errno.EIO, str(error), str(self.path)) from None

    def _read(self, position: Position) -> Iterator[Step]:
        after, held_back = position.offset, False
        while True:
            stamp, in_use = self.stamp(), os.path.exists(f"{self.path}-wal")
            with closing(self._connect(in_use)) as database:
                if self._check(database, position.offset) != position.check:
                    position.rewind()
                    after = 0
                numbers = f"SELECT rowid AS n FROM {self.table} WHERE rowid > ? ORDER BY n LIMIT ?"
                last = _one_value(database, f"SELECT max(n) FROM ({numbers})", after, _PAGE)
                if last is None:
                    return
                top = _one_value(database, f"SELECT max(rowid) FROM {self.table}") or last
                page = self.page(database, after, last)
                settled = min(page.unfinished, default=last + 1) - 1
                check = self._check(database, settled)
            if not in_use and stamp != self.stamp():
                raise BlockingIOError(errno.EAGAIN, "It changed while being read", str(self.path))
            if not held_back:
                position.offset, position.check = settled, check
            after, held_back = last, held_back or settled < last
            yield Step(page.uses, min(last / top, 1))

    def _connect(self, in_use: bool) -> sqlite3.Connection:
        # With no write-ahead log beside it, even a read-only connection would create one, or
        # take a lock that a writer must wait for. `immutable` does neither.
        how = "mode=ro" if in_use else "mode=ro&immutable=1"
        address = f"{self.path.absolute().as_uri()}?{how}"
        database = sqlite3.connect(address, uri=True, timeout=_BUSY_WAIT_S)
        database.text_factory = lambda data: data.decode(errors="replace")
        database.create_function("is_small", 2, partial(self._is_small, database))
        return database

    def _is_small(self, database: sqlite3.Connection, column: str, number: int) -> bool:
        # SQL's `length` loads the whole of a text to measure it, and a handle loads nothing.
        with database.blobopen(self.table, column, number, readonly=True) as value:
            return len(value) <= MAX_ROW_BYTES

    def _check(self, database: sqlite3.Connection, number: int) -> int:
        query = f"SELECT {self.row_identity} FROM {self.table} WHERE rowid = ?"
        return crc32(str(_one_value(database, query, number)).encode()) if number else 0


def _one_value(database: sqlite3.Connection, query: str, *arguments: object) -> Any:
    rows = database.execute(query, arguments).fetchall()
    return rows[0][0] if rows else None
