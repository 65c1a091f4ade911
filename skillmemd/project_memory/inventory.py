"""The files that git does not ignore, and what happened to them since the last task."""

import hashlib
import os
import re
import stat
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from skillmemd.context.git import run_git
from skillmemd.errors import SkillmemError
from skillmemd.project_memory.folder import NAME
from skillmemd.project_memory.phrases import listed, listed_as_code
from skillmemd.project_memory.records import Inventory
from skillmemd.project_memory.sources import DOCUMENT_BYTES, read_source
from skillmemd.stamps import Stamp

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FILES = 1_000_000
_MAX_HASHED = 2 * 1024 * 1024
ID_LENGTH = 12
#: How many files of each kind of change a log entry names.
_NAMED = 4
_GIT_TIMEOUT_S = 60
_GIT_OUTPUT = 256 * 1024 * 1024
#: Skipped where there is no repository to say what is ignored.
_UNWANTED = re.compile(
    r"\.(git|hg|svn|venv|tox|\w+_cache|DS_Store)|node_modules|__pycache__|venv|.*\.egg-info"
)


class Changes(Struct, frozen=True):
    added: list[str] = []
    changed: list[str] = []
    deleted: list[str] = []
    moved: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.deleted or self.moved)

    @property
    def paths(self) -> list[str]:
        return [*self.added, *self.changed, *self.deleted, *self.moved.values()]

    def sentence(self) -> str:
        moves = [f"`{old}` to `{new}`" for old, new in self.moved.items()]
        parts = {
            "added": listed_as_code(self.added, _NAMED),
            "changed": listed_as_code(self.changed, _NAMED),
            "moved": listed(moves, _NAMED),
            "deleted": listed_as_code(self.deleted, _NAMED),
        }
        text = "; ".join(f"{verb} {names}" for verb, names in parts.items() if names)
        return f"{text[0].upper()}{text[1:]}." if text else ""


def take_inventory(
    root: Path, load: Callable[[], Inventory | None], filed: Iterable[str]
) -> Inventory:
    """`filed` are the files of `.memory/` that the map lists as well.

    `load` gives the earlier inventory and caches it, so that it can be read while git works.
    """
    in_git = os.path.lexists(root / ".git")
    files, unread = _ask_git(root, load) if in_git else ({}, list(_walk(root)))
    if len(files) + len(unread) > MAX_FILES:
        raise _too_many(root)
    earlier = load() or Inventory()
    stamps: dict[str, tuple[int, int]] = {}
    for path in (*unread, *filed):
        files.pop(path, None)
        with suppress(OSError):
            status = os.lstat(f"{root}/{path}")
            if not stat.S_ISDIR(status.st_mode):
                # Size and time alone: a new mode or hard link is no change to the project.
                stamp = Stamp.of(status)[:2]
                known = earlier.files.get(path) if earlier.stamps.get(path) == stamp else None
                files[path], stamps[path] = known or _content_id(root / path, status), stamp
    for path, stamp in earlier.stamps.items():
        # Git's id differs from ours where it converts line endings. A commit is still no change.
        if path not in stamps and files.get(path) not in (None, earlier.files.get(path)):
            with suppress(OSError, KeyError):
                status = os.lstat(f"{root}/{path}")
                if Stamp.of(status)[:2] == stamp:
                    files[path], stamps[path] = earlier.files[path], stamp
    return Inventory(files=files, stamps=stamps)


def compare(earlier: Inventory, now: Inventory) -> Changes:
    old, new = earlier.files, now.files
    differing = sorted({path for path, _ in old.items() ^ new.items()})
    added = {path for path in differing if path not in old}
    deleted = {path for path in differing if path not in new}
    moved: dict[str, str] = {}
    name = os.path.basename
    clues: list[Callable[[str], object]] = [
        lambda path: (name(path), old.get(path) or new[path]),
        lambda path: old.get(path) or new[path],
        name,
    ]
    for clue in clues:
        groups: dict[object, list[str]] = defaultdict(list)
        for path in (*deleted, *added):
            groups[clue(path)].append(path)
        for group in groups.values():
            if len(group) == 2 and group[0] in deleted and group[1] in added:
                moved[group[0]] = group[1]
                deleted.remove(group[0])
                added.remove(group[1])
    changed = [path for path in differing if path in old and path in new]
    return Changes(sorted(added), changed, sorted(deleted), dict(sorted(moved.items())))


def _ask_git(root: Path, meanwhile: Callable[[], object]) -> tuple[dict[str, str], list[str]]:
    """The index's ids, and the paths for which they do not hold."""

    def ask(*arguments: str) -> list[str]:
        output = run_git(root, *arguments, timeout=_GIT_TIMEOUT_S, limit=_GIT_OUTPUT)
        if output is None:
            raise SkillmemError(
                f"git could not list the files of {root}. Run `git status` there to see why."
            )
        if len(output) >= _GIT_OUTPUT:
            raise _too_many(root)
        return output.decode("utf-8", "backslashreplace").split("\0")[:-1]

    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(ask, "status", "--porcelain", "-z", "--no-renames", "-uall")
        rows = ask("ls-files", "--stage", "-z")
        # A row is `mode id stage<tab>path`, and all but the path has a fixed width.
        at = rows[0].index("\t") + 1 if rows else 0
        # The index is sorted by path, and `0` is the character after `/`.
        first, last = (bisect_left(rows, NAME + end, key=lambda row: row[at:]) for end in "/0")
        del rows[first:last]
        files = {row[at:]: row[7 : 7 + ID_LENGTH] for row in rows}
        meanwhile()
        unstaged = [row[3:] for row in status.result() if row[1] != " "]
    return files, [path for path in unstaged if not path.startswith(f"{NAME}/")]


def _walk(root: Path) -> Iterator[str]:
    from pathspec import GitIgnoreSpec

    pending: list[tuple[str, list[tuple[str, GitIgnoreSpec]]]] = [("", [])]
    seen = 0
    while pending:
        folder, rules = pending.pop()
        if text := read_source(root, f"{folder}.gitignore", DOCUMENT_BYTES):
            with suppress(ValueError, re.error):
                rules = [(folder, GitIgnoreSpec.from_lines(text.splitlines())), *rules]
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                if (seen := seen + 1) > MAX_FILES:
                    raise _too_many(root)
                if entry.name == NAME or _UNWANTED.fullmatch(entry.name):
                    continue
                path = folder + entry.name + "/" * entry.is_dir(follow_symlinks=False)
                if _ignored(path, rules) or not entry.name.isprintable():
                    continue
                if path.endswith("/"):
                    pending.append((path, rules))
                else:
                    yield path


def _ignored(path: str, rules: "list[tuple[str, GitIgnoreSpec]]") -> bool:
    verdicts = (spec.check_file(path[len(folder) :]).include for folder, spec in rules)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _content_id(path: Path, status: os.stat_result) -> str:
    data = f"{status.st_size} {status.st_mtime_ns}".encode()
    if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(PermissionError), open(os.open(path, flags), "rb") as file:
            data = file.read(_MAX_HASHED)
    blob = b"blob %d\0%b" % (len(data), data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()[:ID_LENGTH]


def _too_many(root: Path) -> SkillmemError:
    return SkillmemError(
        f"{root} has over {MAX_FILES:,} files. Name the generated ones in its .gitignore."
    )
