"""Reading and writing inside `.memory/`, by paths on which no link is ever followed."""

import errno
import fcntl
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from skillmemd.atomic import TEMPORARY_SUFFIX, sync_file
from skillmemd.errors import SkillmemError
from skillmemd.project_memory.markdown import Document

NAME = ".memory"
ATTRIBUTES = ".gitattributes"
DESCRIPTIONS = "descriptions.md"
#: What belongs to a branch where a memory is shared, and the downloads that will.
_LASTING = re.compile(
    rf"({ATTRIBUTES}|{DESCRIPTIONS})$"
    r"|(sub/[^/]+/)?(knowledge-base\.md$|(scripts|reference|templates|downloads)(/|$))"
)
MAX_BYTES = 4 * 1024 * 1024
_LOCK_WAIT_S = 60
_ATTEMPTS = 5
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_Result = TypeVar("_Result")


class Unusable(SkillmemError):
    code = "memory_unusable"


def lasts(name: str) -> bool:
    return _LASTING.match(name) is not None


class Folder:
    """Every name is relative to `.memory/`, with `/` between its parts."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self._descriptor = descriptor
        #: Another worktree's `.memory/`, which then holds the files that last.
        self.lasting: Folder | None = None

    def entries(self, name: str = "") -> dict[str, os.stat_result]:
        """What a folder holds; nothing if it is missing, or a link."""
        found: dict[str, os.stat_result] = {}
        with suppress(FileNotFoundError, Unusable), self._parent(f"{name}/-") as (folder, _):
            for entry in sorted(os.listdir(folder)):
                with suppress(FileNotFoundError):
                    found[entry] = os.lstat(entry, dir_fd=folder)
        if self.lasting:
            top = f"{name.rstrip('/')}/".lstrip("/")
            found = {entry: found[entry] for entry in found if not lasts(top + entry)}
            found |= {e: s for e, s in self.lasting.entries(name).items() if lasts(top + e)}
        return found

    def files(self, name: str = "", depth: int = 0) -> dict[str, os.stat_result]:
        """By full name, the plain files in a folder and `depth` levels below, hidden ones aside."""
        found: dict[str, os.stat_result] = {}
        for entry, status in self.entries(name).items():
            path = f"{name}/{entry}".lstrip("/")
            if entry.startswith(".") or not entry.isprintable():
                continue
            if stat.S_ISREG(status.st_mode):
                found[path] = status
            elif stat.S_ISDIR(status.st_mode) and depth:
                found |= self.files(path, depth - 1)
        return found

    def status(self, name: str) -> os.stat_result | None:
        try:
            with self._parent(name) as (folder, leaf):
                return os.lstat(leaf, dir_fd=folder)
        except FileNotFoundError:
            return None

    @contextmanager
    def opened(self, name: str) -> Iterator[int]:
        with self._parent(name) as (folder, leaf):
            if not stat.S_ISREG(os.lstat(leaf, dir_fd=folder).st_mode):
                raise self._not_plain(name, "file")
            descriptor = os.open(leaf, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def read(self, name: str) -> bytes | None:
        try:
            with self.opened(name) as descriptor, open(descriptor, "rb", closefd=False) as file:
                if os.fstat(descriptor).st_size > MAX_BYTES:
                    raise Unusable(
                        f"{self.path / name} is over the limit of {MAX_BYTES >> 20} MB. "
                        "Move part of it to another file."
                    )
                return file.read()
        except FileNotFoundError:
            return None

    def document(self, name: str) -> Document:
        return Document(self.read(name) or b"")

    def edit(self, name: str, change: Callable[[Document], _Result]) -> _Result:
        """Apply `change` to a file, and apply it afresh if someone saves the file meanwhile."""
        for _ in range(_ATTEMPTS):
            before = self.read(name)
            document = Document(before or b"")
            unchanged = document.encode()
            result = change(document)
            if (after := document.encode()) == unchanged or self.swap(name, before, after):
                return result
        raise SkillmemError(f"Another program keeps rewriting {self.path / name}. Try again.")

    def swap(self, name: str, before: bytes | None, after: bytes) -> bool:
        """Write a whole file or nothing, provided that it still holds `before`."""
        if len(after) > MAX_BYTES:
            raise Unusable(
                f"{self.path / name} would pass the limit of {MAX_BYTES >> 20} MB. "
                "Move part of it to another file."
            )
        if self.lasting and lasts(name):
            return self.lasting.swap(name, before, after)
        top, existing = self._descriptor, self.status(name)
        self.discard_temporary()
        descriptor = os.open(
            TEMPORARY_SUFFIX, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=top
        )
        try:
            with open(descriptor, "wb") as file:
                file.write(after)
                file.flush()
                if existing:
                    os.fchmod(descriptor, stat.S_IMODE(existing.st_mode))
                sync_file(descriptor)
            with self._parent(name, create=True) as (folder, leaf):
                if self.read(name) != before:
                    return False
                os.rename(TEMPORARY_SUFFIX, leaf, src_dir_fd=top, dst_dir_fd=folder)
                _sync(folder)
            return True
        finally:
            self.discard_temporary()

    def discard_temporary(self) -> None:
        if self.status(TEMPORARY_SUFFIX):
            os.unlink(TEMPORARY_SUFFIX, dir_fd=self._descriptor)

    def move(self, name: str, wanted: str) -> str:
        """Move a file to `wanted`, or to a numbered name beside it. Returns the name taken."""
        stem, suffix = os.path.splitext(wanted)
        number, target = 1, wanted
        while not self._claim(name, target):
            number += 1
            target = f"{stem}-{number}{suffix}"
        self.remove(name)
        return target

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError), self._parent(name) as (folder, leaf):
            os.unlink(leaf, dir_fd=folder)

    def _claim(self, name: str, target: str) -> bool:
        # A rename would overwrite; a hard link cannot.
        with self._parent(name) as (source, old), self._parent(target, create=True) as (to, new):
            try:
                os.link(old, new, src_dir_fd=source, dst_dir_fd=to, follow_symlinks=False)
            except FileExistsError:
                # The same file under both names is a move that a kill interrupted.
                return os.path.samestat(os.lstat(old, dir_fd=source), os.lstat(new, dir_fd=to))
            except OSError as error:
                if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                    raise
                if self.status(target):
                    return False
                os.rename(old, new, src_dir_fd=source, dst_dir_fd=to)
            _sync(to)
        return True

    @contextmanager
    def _parent(self, name: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        parts = [part for part in name.split("/") if part]
        if not parts or ".." in parts or "\0" in name:
            raise Unusable(f"{name!r} is not a file inside {NAME}/. Give a name such as state.md.")
        holder = self.lasting if self.lasting and lasts("/".join(parts)) else self
        folder = os.open(".", _FOLDER, dir_fd=holder._descriptor)
        try:
            for depth, part in enumerate(parts[:-1], 1):
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                if not stat.S_ISDIR(os.lstat(part, dir_fd=folder).st_mode):
                    raise self._not_plain("/".join(parts[:depth]), "folder")
                inner = os.open(part, _FOLDER, dir_fd=folder)
                os.close(folder)
                folder = inner
            yield folder, parts[-1]
        finally:
            os.close(folder)

    def _not_plain(self, name: str, kind: str) -> Unusable:
        return Unusable(
            f"{self.path / name} is not a plain {kind}, and skillmem follows no link in "
            f"{NAME}/. Remove it, or put a real {kind} there."
        )


@contextmanager
def open_folder(root: Path, *, lock: bool) -> Iterator[Folder]:
    """A project's `.memory/`. With `lock`, wait to be its only writer."""
    path = root / NAME
    if path.is_symlink() or path.is_file():
        raise Unusable(f"{path} is not a plain folder. Remove it, or put a real folder there.")
    try:
        descriptor = os.open(path, _FOLDER)
        try:
            if lock:
                _lock(descriptor, path)
            yield Folder(path, descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A full path is not in `.memory/`, but in the project or our own data folder.
        name = str(error.filename or path)
        where = name if os.path.isabs(name) else f"{path} ({name})"
        raise Unusable(f"Cannot use {where}: {error.strerror}. Fix that, then try again.") from None


def _lock(descriptor: int, path: Path) -> None:
    # The folder itself is locked, so that no lock file lands in the repository.
    deadline = time.monotonic() + _LOCK_WAIT_S
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.01)
        except OSError:
            # NFS locks no folder; the daemon's own queue still orders its writes.
            return
    raise SkillmemError(f"Another program holds a lock on {path}. Try again when it has finished.")


def _sync(folder: int) -> None:
    with suppress(OSError):
        sync_file(folder)
