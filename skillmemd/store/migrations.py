"""Bringing what an earlier release stored up to date. Each step runs once, before all reading.

To add one, append it to `STEPS`. It must be safe to run again after a kill, and to run on a new
home, and must keep a backup of whatever it rewrites.
"""

import codecs
import gzip
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from skillmemd import config
from skillmemd.atomic import write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.store.archive import BROKEN_GZIP
from skillmemd.store.documents import DamagedFile, encode_document, read_document, read_table
from skillmemd.store.exchange import open_lines
from skillmemd.store.loading import MemoryFolder
from skillmemd.store.log import replacing

FORMAT_VERSION = 1
_BACKUP = "before-utf-8"
_NOTES = ("*.md", "logs/*.md", "sub/*/*.md", "sub/*/logs/*.md")
#: For each byte that `surrogateescape` set aside, its character in Windows-1252.
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}
#: By where its first four bytes are zero, a file that 0.2.0 read and that we no longer would.
_WIDE = {"x0x0": "utf-16-le", "0x0x": "utf-16-be", "xx00": "utf-32", "00xx": "utf-32"}


class _Done(Struct):
    version: int = FORMAT_VERSION
    steps: list[str] = []


class _Projects(Struct):
    projects: dict[str, str] = {}


def migrate(paths: Paths) -> list[str]:
    """Run the steps that are due, and say which failed. The caller holds the daemon's lock."""
    record, done, failures = paths.state / "migrations.json", _Done(), []
    with suppress(DamagedFile):
        done = read_document(record, _Done, FORMAT_VERSION) or done
    for name, step in STEPS.items():
        if name not in done.steps:
            try:
                step(paths)
                done.steps.append(name)
                write_atomic(record, encode_document(done))
            except OSError as error:
                failures.append(f"The upgrade step {name} failed ({error}), and will be retried.")
    return failures


def _config_to_utf8(paths: Paths) -> None:
    if paths.config.is_file():
        read_table(paths.config, config.FORMAT_VERSION)
        _to_utf8(paths.config)


def _history_to_utf8(paths: Paths) -> None:
    memory = MemoryFolder(paths.memory)
    memory.refuse_newer()
    archives = [path for _, path in memory.archive.files()]
    for path in (*paths.memory.glob("*.jsonl"), *paths.memory.glob("*.toml"), *archives):
        # A damaged archive is never written to again.
        with suppress(*BROKEN_GZIP):
            if path.is_file() and _to_utf8(path):
                memory.checkpoint.unlink(missing_ok=True)


def _project_notes_to_utf8(paths: Paths) -> None:
    approved = None
    with suppress(SkillmemError):
        approved = read_document(paths.notebooks, _Projects, 1)
    folders = (Path(root, ".memory") for root in (approved or _Projects()).projects)
    for path in (path for folder in folders for notes in _NOTES for path in folder.glob(notes)):
        if not path.is_file() or path.resolve() != path:
            continue
        data = path.read_bytes()
        # Any other file was read as UTF-8, and its stray bytes may be damage that a cycle mends.
        if b"\0" not in data and data.decode("utf-8", "ignore").isascii():
            # Not beside it, where it would be committed.
            _to_utf8(path, paths.state / _BACKUP / path.relative_to("/"))


def _to_utf8(path: Path, backup: Path | None = None) -> bool:
    """Convert a file whose encoding 0.2.0 guessed, and say whether there was need."""
    if all(old == new for old, new in _converted(path)):
        return False
    backup = backup or path.with_name(f"{path.name}.{_BACKUP}")
    if not backup.exists():
        with path.open("rb") as original, replacing(backup) as copy:
            shutil.copyfileobj(original, copy)
    with replacing(path) as file:
        os.fchmod(file.fileno(), stat.S_IMODE(path.stat().st_mode))
        for _, new in _converted(path):
            file.write(gzip.compress(new) if ".gz" in path.suffixes else new)
    return True


def _converted(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """The file in parts, each as it is and in UTF-8."""
    with open_lines(path) as file:
        head = file.read(4)
        file.seek(0)
        if wide := _WIDE.get("".join("x" if byte else "0" for byte in head)):
            with suppress(UnicodeDecodeError):
                yield (data := file.read()), data.decode(wide).encode()
        elif not head.startswith((b"\xff\xfe", b"\xfe\xff")):
            # Byte by byte, since we appended UTF-8 to whatever an editor had saved.
            parts = iter(lambda: file.read(1 << 20), b"")
            for text in codecs.iterdecode(parts, "utf-8", "surrogateescape"):
                data = text.encode("utf-8", "surrogateescape")
                yield data, data if text.isascii() else text.translate(_WINDOWS_1252).encode()


#: In order. The names are stored, so they never change.
STEPS: dict[str, Callable[[Paths], None]] = {
    "config-to-utf-8": _config_to_utf8,
    "history-to-utf-8": _history_to_utf8,
    "project-notes-to-utf-8": _project_notes_to_utf8,
}
