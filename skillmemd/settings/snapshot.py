"""Reading each settings file once, for work that asks many questions of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillmemd.stamps import Stamp


@dataclass
class Snapshot:
    #: Each is taken before its file is read, so that an edit in between shows as a change.
    stamps: dict[Path, Stamp] = field(default_factory=dict)
    contents: dict[Path, bytes | None] = field(default_factory=dict)
    values: dict[Path, dict[str, Any]] = field(default_factory=dict)

    def forget(self, path: Path) -> None:
        """With every other path that was seen to lead to the same file."""
        stamp = self.stamps.get(path)
        for one in (
            path,
            *(other for other in self.stamps if stamp and self.stamps[other] == stamp),
        ):
            self.contents.pop(one, None)
            self.values.pop(one, None)


_open: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


def open_snapshot() -> Snapshot:
    """That of the enclosing `reading_once`, else one that nobody keeps."""
    return _open.get() or Snapshot()


@contextmanager
def reading_once() -> Iterator[Snapshot]:
    """It reaches the threads that the block starts. Start no task inside: it would outlive it."""
    token = _open.set(snapshot := open_snapshot())
    try:
        yield snapshot
    finally:
        _open.reset(token)
        if _open.get() is None:
            snapshot.contents.clear()
            snapshot.values.clear()
