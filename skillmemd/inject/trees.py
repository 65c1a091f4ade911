"""Comparing, copying and moving a skill's folder, so that a kill leaves one whole copy."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from skillmemd.atomic import private_dir, sync_dir, sync_file
from skillmemd.settings.files import temporary_beside
from skillmemd.skills.files import read_quietly
from skillmemd.stamps import Stamp

# Running a skill's scripts or looking at its folder leaves these, and that is no edit.
_LITTER = frozenset({"__pycache__", ".DS_Store"})
_MAX_SKILL_FILE = 64 * 1024 * 1024


def walk(folder: Path, skipped: frozenset[str] = _LITTER) -> Iterator[Path]:
    """Everything below a folder, parents first, following no link."""
    for name in sorted(set(os.listdir(folder)) - skipped):
        yield (path := folder / name)
        if path.is_dir() and not path.is_symlink():
            yield from walk(path, skipped)


def tree_digest(folder: Path, *, source: bool = False) -> str:
    """A digest of names and content. With `source`, that which `copy_for_agent` would give."""
    total = hashlib.sha256()
    for path in _copied(folder) if source else walk(folder):
        if path.is_file() and (source or not path.is_symlink()):
            content = _file_digest(path, Stamp.of(path))
        elif path.is_symlink():
            content = os.fsencode(os.path.realpath(path) if source else os.readlink(path))
        else:
            content = b""
        total.update(os.fsencode(path.relative_to(folder)) + b"\0" + content + b"\0")
    return total.hexdigest()[:32]


@lru_cache(maxsize=4096)
def _file_digest(path: Path, _stamp: Stamp) -> bytes:
    if _is_skill_file(path):
        return hashlib.sha256(read_quietly(path, _MAX_SKILL_FILE)).digest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _copied(folder: Path) -> Iterator[Path]:
    paths = walk(folder, _LITTER | {".git"})
    return (path for path in paths if path.is_file() or path.is_dir() or path.is_symlink())


def _is_skill_file(path: Path) -> bool:
    return path.name.lower() == "skill.md"


def _copy_file(source: str | Path, target: str | Path) -> None:
    # An ordinary read of SKILL.md would reach the watcher, and pass for a use.
    if _is_skill_file(Path(source)) and 0 < os.path.getsize(source) <= _MAX_SKILL_FILE:
        Path(target).write_bytes(read_quietly(source, _MAX_SKILL_FILE))
    else:
        shutil.copyfile(source, target)
    with open(target, "ab") as file:
        sync_file(file.fileno())
    shutil.copystat(source, target)


def copy_for_agent(source: Path, target: Path) -> None:
    """Copy a skill, with linked files made real, since some agents skip those."""
    target.mkdir()
    for path in _copied(source):
        copy = target / path.relative_to(source)
        if path.is_file():
            _copy_file(path, copy)
        elif path.is_symlink():
            copy.symlink_to(os.path.realpath(path))
        else:
            copy.mkdir()


def clear_temporary(path: Path) -> None:
    """Delete what an interrupted copy or removal left beside `path`. It is never the only copy."""
    if os.path.lexists(temporary := temporary_beside(path)):
        for folder, _, _ in os.walk(temporary):
            os.chmod(folder, stat.S_IRWXU)
        shutil.rmtree(temporary)


def discard(folder: Path) -> None:
    """Delete a folder of which an equal copy exists. Half a skill never stays under its name."""
    clear_temporary(folder)
    folder.rename(temporary_beside(folder))
    clear_temporary(folder)


def move(source: Path, target: Path) -> None:
    """Move a folder to a free path, or finish an interrupted move. Overwrites nothing."""
    for path in (source, target):
        clear_temporary(path)
    if not os.path.lexists(source):
        return
    if os.path.lexists(target):
        linked = source.is_symlink() or target.is_symlink() or overlap(source, target)
        if linked or not target.is_dir() or tree_digest(source) != tree_digest(target):
            raise FileExistsError(errno.EEXIST, "Something else is there", str(target))
        discard(source)
        return
    private_dir(target.parent)
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _move_across(source, target)
    sync_dir(target.parent)
    sync_dir(source.parent)


def _move_across(source: Path, target: Path) -> None:
    if not os.access(source.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(source.parent))
    temporary = temporary_beside(target)
    try:
        shutil.copytree(source, temporary, symlinks=True, copy_function=_copy_file)
        temporary.rename(target)
    finally:
        clear_temporary(target)
    sync_dir(target.parent)
    discard(source)


def overlap(first: Path, second: Path) -> bool:
    """Whether two folders are one, or one is inside the other, once links are resolved."""
    first, second = Path(os.path.realpath(first)), Path(os.path.realpath(second))
    return first.is_relative_to(second) or second.is_relative_to(first)
