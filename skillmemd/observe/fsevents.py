"""macOS: one watch covers a whole tree, and each takes a thread and several descriptors."""

import os
from collections import Counter
from collections.abc import Callable, Collection

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from skillmemd.denials import cure_for

_CHANGES: list[type[events.FileSystemEvent]] = [
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
    events.FileAttribEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
]


class TreeWatches(events.FileSystemEventHandler):
    def __init__(self, dispatch: Callable[[events.FileSystemEvent], None]) -> None:
        self._dispatch = dispatch
        self._observer: BaseObserver | None = None
        self._watches: dict[tuple[str, bool, int], ObservedWatch] = {}

    def healthy(self) -> bool:
        if self._observer is None:
            return True
        threads = (self._observer, *tuple(self._observer.emitters))
        return all(thread.is_alive() for thread in threads)

    def watch(
        self, roots: Collection[str], files: Collection[str], *, listed_at: float, reads: bool
    ) -> str:
        if not self.healthy():
            self.close()
        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        wanted = {
            (folder, recursive, inode)
            for folder, recursive in _cover(roots, files).items()
            if (inode := _inode(folder))
        }
        for key in self._watches.keys() - wanted:
            self._observer.unschedule(self._watches.pop(key))
        trouble = ""
        for key in wanted - self._watches.keys():
            folder, recursive, _ = key
            try:
                self._watches[key] = self._observer.schedule(
                    self, folder, recursive=recursive, event_filter=_CHANGES
                )
            except OSError as error:
                trouble = f"Cannot watch {folder}: {error.strerror}. {cure_for(error)}"
            except (SystemError, RuntimeError):
                # How watchdog passes on a refusal by FSEvents.
                trouble = (
                    f"Cannot watch {folder}: the system has no room for more watches. Keep "
                    "linked skills in fewer folders, or raise `launchctl limit maxfiles`."
                )
        return trouble and f"{trouble} Until then, changes show up later."

    def swap(self, old: Collection[str], new: Collection[str]) -> bool:
        """Skills directly below a root are covered by its watch."""
        return True

    def close(self) -> None:
        if self._observer is not None:
            self._observer.stop()
            self._observer.join()
        self._observer, self._watches = None, {}

    def dispatch(self, event: events.FileSystemEvent) -> None:
        self._dispatch(event)


def _cover(roots: Collection[str], files: Collection[str]) -> dict[str, bool]:
    """Folders to watch, and whether with all below them. None lies inside another."""
    # A change through a link is reported on the target alone, so targets are watched too.
    outside = {os.path.dirname(file) for file in files if not _within(file, roots)}
    trees = set(roots)
    for parent, count in Counter(os.path.dirname(folder) for folder in outside).items():
        # Each watch costs a thread, so a folder that is mostly skills is watched as one.
        if count > 3 and count * 2 >= _size(parent):
            trees.add(parent)
    cover = {tree: True for tree in trees if not _within(tree, trees)}
    return cover | {f: False for f in outside if f not in trees and not _within(f, trees)}


def _within(path: str, folders: Collection[str]) -> bool:
    return any(path.startswith(folder + os.sep) for folder in folders)


def _size(folder: str) -> float:
    try:
        return len(os.listdir(folder))
    except OSError:
        return float("inf")


def _inode(folder: str) -> int:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return 0
