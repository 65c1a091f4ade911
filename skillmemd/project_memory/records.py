"""What the daemon remembers of a project between cycles: numbers, paths and digests, no text."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.stamps import Stamp
from skillmemd.store.documents import DamagedFile, read_document

FORMAT_VERSION = 1


class Shape(Struct, frozen=True):
    """A memory file when last seen whole: enough to tell an edit from a lost end."""

    stamp: Stamp
    lines: list[int]
    headings: list[int]
    ends_mid_line: bool


class Record(Struct):
    version: int = FORMAT_VERSION
    #: The highest task number ever given here.
    task: int = 0
    shapes: dict[str, Shape] = {}
    #: Digests of the map lines that we wrote and nobody has touched, which we may replace.
    generated: set[int] = set()
    #: The same for the lines that an agent gave, which only an agent may replace.
    described: set[int] = set()
    #: By the digest of a path, that of its description when the map and descriptions.md agreed.
    agreed: dict[int, int] = {}
    #: By the digest of a note's words, the first and last version of the state that held it.
    seen: dict[int, tuple[int, int]] = {}
    #: By the digest of a line of active work, the task at which it appeared.
    active: dict[int, int] = {}
    #: Whether git saw every file when we last wrote.
    whole: bool = True
    #: Whether the next session is to be asked for an overview.
    wants_overview: bool = False
    #: When we first wrote here. A worktree's earlier commits are no task of ours.
    since: float = 0.0


class Inventory(Struct):
    """The project's files at the last task."""

    version: int = FORMAT_VERSION
    #: By path, the start of git's id for its content.
    files: dict[str, str] = {}
    #: Size and time of those that we had to read ourselves.
    stamps: dict[str, tuple[int, int]] = {}
    #: How far the reflog went.
    reflog: str = ""


_Stored = TypeVar("_Stored", Record, Inventory)


class Records:
    def __init__(self, paths: Paths, root: Path) -> None:
        self._root = root
        self._folder = _top(paths) / hashlib.sha256(os.fsencode(root)).hexdigest()[:24]

    def load(self, kind: type[_Stored]) -> _Stored | None:
        """None if missing or damaged. One that cannot be read just now must not be saved over."""
        try:
            return read_document(self._path(kind), kind, FORMAT_VERSION)
        except DamagedFile as error:
            if isinstance(error.__cause__, OSError):
                raise error.__cause__ from None
            return None

    def save(self, value: Record | Inventory) -> None:
        write_atomic(self._path(type(value)), msgspec.json.encode(value))

    def begin(self) -> bool:
        """Leave word for the next daemon, should this one be killed. Says whether one was."""
        return not write_atomic(self._folder / "unfinished", os.fsencode(self._root))

    def finish(self) -> None:
        (self._folder / "unfinished").unlink(missing_ok=True)

    def _path(self, kind: type) -> Path:
        return self._folder / f"{kind.__name__.lower()}.json"


def wants_overview(paths: Paths, root: Path) -> bool:
    with suppress(OSError, SkillmemError):
        return (Records(paths, root).load(Record) or Record()).wants_overview
    return False


def unfinished(paths: Paths) -> list[Path]:
    """The projects whose memory was being written when a daemon died."""
    roots = []
    for marker in _top(paths).glob("*/unfinished"):
        with suppress(OSError):
            roots.append(Path(os.fsdecode(marker.read_bytes())))
    return roots


def digest(line: str) -> int:
    data = line.encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=6).digest())


def _top(paths: Paths) -> Path:
    return paths.state / "notebooks"
