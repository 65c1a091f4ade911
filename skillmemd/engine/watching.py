"""Which skill folders are watched: the user's always, and a project's while it is open."""

import os
from collections.abc import Callable, Collection, Iterable

from skillmemd.model import Root
from skillmemd.observe.watcher import Notice, Watcher
from skillmemd.skills.scanner import Scanner


class Watching:
    """Blocking. Projects have a watcher of their own, so opening one costs only its own skills."""

    def __init__(self, scanner: Scanner, tell: Callable[[Notice], None]) -> None:
        self._scanner = scanner
        self._shared, self._projects = Watcher(tell), Watcher(tell)
        self._shared_fault = self._projects_fault = ""
        self._reads = False

    @property
    def fault(self) -> str:
        return self._shared_fault or self._projects_fault

    def healthy(self) -> bool:
        return self._shared.healthy() and self._projects.healthy()

    def watch_shared(self, roots: Collection[Root], *, listed_at: float, reads: bool) -> None:
        files, self._reads = self._scanner.real_files(roots), reads
        self._shared_fault = self._shared.watch(
            _folders(roots), files, listed_at=listed_at, reads=reads
        )

    def follow_copies(self, old: Collection[str], new: Collection[str]) -> bool:
        """By their files. False if it takes `watch_shared`."""
        return not (old or new) or self._shared.swap(old, new)

    def watch_projects(self, roots: Collection[Root], *, listed_at: float) -> None:
        # A project may link to a skill of the user's, whose reads must not be told twice.
        files = self._scanner.real_files(roots) - self._shared.files
        self._projects_fault = self._projects.watch(
            _folders(roots), files, listed_at=listed_at, reads=self._reads
        )

    def close(self) -> None:
        self._shared.close()
        self._projects.close()


def _folders(roots: Iterable[Root]) -> set[str]:
    return {os.path.realpath(root.path) for root in roots if os.path.isdir(root.path)}
