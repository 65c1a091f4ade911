"""Profiles of the folders asked about lately, so that git runs only after a change."""

import os
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skillmemd.context.profile import detect_project
from skillmemd.context.root import find_root, skills_package
from skillmemd.model import Project
from skillmemd.stamps import Stamp
from skillmemd.text import readable

_KEPT = 256
_STAMPED_ENTRIES = 200
# A change deep in the tree, or to a worktree's branch, does not show in the stamp.
_FRESH_FOR_S = 30.0


class ProfileCache:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._known: dict[str, tuple[object, float, Project | None]] = {}

    def project_at(self, folder: str, *, fresh: bool) -> Project | None:
        """Blocks."""
        root = find_root(Path(folder), self._home)
        if root is None:
            return None
        stamp, now = (_stamp(root), skills_package(Path(folder), root)), time.monotonic()
        known = self._known.get(folder)
        if known and not fresh and known[0] == stamp and now - known[1] < _FRESH_FOR_S:
            return known[2]
        project = detect_project(Path(folder), self._home)
        if project and readable(roots := project.start + project.main_root) != roots:
            # No log line or answer could hold its path.
            project = None
        if len(self._known) >= _KEPT:
            self._known = {}
        self._known[folder] = (stamp, now, project)
        return project


def _stamp(root: Path) -> object:
    stamps = [Stamp.of(root / ".git" / name) for name in ("HEAD", "logs/HEAD", "config")]
    with suppress(OSError), os.scandir(root) as entries:
        for entry in islice(entries, _STAMPED_ENTRIES):
            stamps.append(Stamp.of(entry.stat(follow_symlinks=False)))
    return root, hash(tuple(stamps))
