"""Deleting usage, feedback and all that derives from them. It blocks."""

import os
import shutil
from pathlib import Path

from msgspec import Struct

from skillmemd.atomic import sync_dir
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.store.loading import MemoryFolder


class Purged(Struct):
    #: The names of the files and folders that were in memory/.
    deleted: list[str]
    #: How many changes to the agents were taken back.
    restored: int
    kept: tuple[str, ...] = (
        "skills",
        "pins and blocks",
        "the token vault",
        "projects' .memory/",
        "what you exported or synced",
    )


def not_restored(cause: SkillmemError) -> SkillmemError:
    return SkillmemError(f"Nothing was deleted, since the agents could not be restored. {cause}")


def delete_memory(paths: Paths) -> list[str]:
    """Empty memory/, and name what was in it. The caller holds the daemon's lock."""
    folder = MemoryFolder(paths.memory)
    folder.refuse_newer()
    if not folder.path.is_dir():
        return []
    # The checkpoint goes first, so that a kill cannot leave totals without their events.
    entries = sorted(folder.path.iterdir(), key=lambda path: (path != folder.checkpoint, path))
    entries = [path for path in entries if path != folder.marker]
    for log in folder.logs:
        if log.path.is_symlink() and log.path.is_file():
            os.truncate(log.path, 0)
    # The folder may be a link, and holds backups beside the archives.
    for archive in folder.archive.folder.glob("events-*.jsonl.gz*"):
        archive.unlink()
    for path in entries:
        _delete(path)
    sync_dir(folder.path)
    return [path.name for path in entries]


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
