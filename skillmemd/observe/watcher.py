"""File events from the skill folders."""

import errno
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from skillmemd.skills.files import OWN_READS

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
# Opens are asked for only to stand between closes: identical consecutive events merge, and
# we must see each of our own reads to tell them from anybody else's.
_READS: list[type[events.FileSystemEvent]] = [events.FileOpenedEvent, events.FileClosedNoWriteEvent]


def reports_reads() -> bool:
    return sys.platform == "linux"


class Notice(NamedTuple):
    kind: Literal["read", "wrote", "changed", "lost"]
    path: str
    #: By the monotonic clock.
    at: float


class Watcher(events.FileSystemEventHandler):
    """`watch` and `close` block. `tell` is called on a thread of the watcher's."""

    def __init__(self, tell: Callable[[Notice], None]) -> None:
        self._tell = tell
        self._observer: BaseObserver | None = None
        self._watches: dict[tuple[str, bool, bool, int], ObservedWatch] = {}
        self._files: Collection[str] = ()
        self._parents: Collection[str] = ()

    def healthy(self) -> bool:
        """False once a watch has gone silent, as that of a deleted folder does."""
        if self._observer is None:
            return True
        threads = (self._observer, *tuple(self._observer.emitters))
        return all(thread.is_alive() for thread in threads)

    def watch(self, roots: Collection[str], files: Collection[str], *, reads: bool) -> str:
        """Follow these resolved folders and SKILL.md files. Returns what went wrong, if any."""
        if not self.healthy():
            self.close()
        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        self._files = files
        self._parents = {*roots, *(os.path.dirname(os.path.dirname(file)) for file in files)}
        wanted = {
            (folder, recursive, reads, inode)
            for folder, recursive in _cover(roots, files).items()
            if (inode := _inode(folder))
        }
        for key in self._watches.keys() - wanted:
            self._observer.unschedule(self._watches.pop(key))
        trouble = ""
        for key in wanted - self._watches.keys():
            OWN_READS.forget_below(key[0])
            try:
                self._watches[key] = self._observer.schedule(
                    self, key[0], recursive=key[1], event_filter=_CHANGES + _READS * reads
                )
            except OSError as error:
                trouble = _explain(key[0], error)
        return trouble

    def close(self) -> None:
        if self._observer is not None:
            self._observer.stop()
            self._observer.join()
        self._observer, self._watches = None, {}

    def dispatch(self, event: events.FileSystemEvent) -> None:
        now = time.monotonic()
        source = os.fsdecode(event.src_path)
        if isinstance(event, events.FileOpenedEvent):
            return
        if isinstance(event, events.FileClosedNoWriteEvent):
            if source in self._files and not OWN_READS.claim(source):
                self._tell(Notice("read", source, now))
        elif isinstance(event, events.EventsLostEvent):
            self._tell(Notice("lost", source, now))
        else:
            for path in filter(None, (source, os.fsdecode(event.dest_path))):
                if path in self._files or path.lower().endswith("/skill.md"):
                    self._tell(Notice("wrote", path, now))
                # A link to a skill's folder is reported as a file.
                elif event.is_directory or os.path.dirname(path) in self._parents:
                    self._tell(Notice("changed", path, now))


def _cover(roots: Collection[str], files: Collection[str]) -> dict[str, bool]:
    """Folders to watch, and whether with all below them. None lies inside another."""
    # A read through a link is reported on the target alone, so targets are watched too.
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


def _explain(folder: str, error: OSError) -> str:
    cure = {
        errno.ENOSPC: "The inotify limit is reached: raise fs.inotify.max_user_watches.",
        errno.EMFILE: "The inotify limit is reached: raise fs.inotify.max_user_instances.",
    }.get(error.errno or 0, "Make the folder readable.")
    return f"Cannot watch {folder}: {error.strerror}. {cure} Until then, changes show up later."
