"""Linux: one inotify watch for each skill, and none for the folders inside it.

watchdog's observer can only take a whole tree, or spend a thread on each folder. So this uses
the layer below it.
"""

import errno
import heapq
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

from watchdog import events
from watchdog.observers.inotify_c import (
    CallbackId,
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    WatchDescriptor,
)

from skillmemd.skills.files import OWN_READS

#: A skill is made folder first, so this many of the newest folders without one are watched too.
MAX_VACANT = 32
#: File times come from a clock that lags by up to this much.
_CLOCK_LAG_S = 0.02
_CHANGES = (
    InotifyConstants.IN_ATTRIB
    | InotifyConstants.IN_CREATE
    | InotifyConstants.IN_DELETE
    | InotifyConstants.IN_DELETE_SELF
    | InotifyConstants.IN_MODIFY
    | InotifyConstants.IN_MOVE
    | InotifyConstants.IN_MOVE_SELF
)
# Opens are asked for only to stand between closes: identical consecutive events merge, and
# we must see each of our own reads to tell them from anybody else's.
_READS = InotifyConstants.IN_OPEN | InotifyConstants.IN_CLOSE_NOWRITE
_LIMITS = {errno.ENOSPC: "max_user_watches", errno.EMFILE: "max_user_instances"}
_OURS = CallbackId(0)

_Inode = tuple[int, int]


class FolderWatches:
    def __init__(self, dispatch: Callable[[events.FileSystemEvent], None]) -> None:
        self._dispatch = dispatch
        self._inotify: InotifyFD | None = None
        self._mask = Mask(0)
        # An event can arrive before we have noted which folder its watch is for.
        self._lock = threading.Lock()
        self._watches: dict[_Inode, WatchDescriptor] = {}
        self._folders: dict[WatchDescriptor, str] = {}

    def healthy(self) -> bool:
        return self._inotify is None or self._inotify.is_alive()

    def watch(
        self, roots: Collection[str], files: Collection[str], *, listed_at: float, reads: bool
    ) -> str:
        mask = Mask(_CHANGES | _READS * reads)
        if mask != self._mask or not self.healthy():
            self.close()
        self._mask = mask
        # A read through a link is reported on the target alone, so these are the targets' folders.
        holders = {os.path.dirname(file) for file in files}
        skills = {os.path.dirname(file) for file in files if file.lower().endswith("/skill.md")}
        groups = _between(roots, holders) - skills
        wanted = _by_inode([*groups, *holders, *_vacant(groups, holders)])
        self._keep_only(wanted)
        added, trouble = set(), ""
        for inode, folder in wanted.items():
            try:
                if inode not in self._watches and self._add(inode, folder):
                    added.add(folder)
            except OSError as error:
                if limit := _LIMITS.get(error.errno or 0):
                    trouble = (
                        f"Cannot watch {folder}: the inotify limit is reached. Raise "
                        f"fs.inotify.{limit}. Until then, changes show up later."
                    )
                    break
        OWN_READS.forget(file for file in files if os.path.dirname(file) in added)
        # What came into a folder after our caller listed it, and before its watch, raised no event.
        for folder in added - skills:
            if _changed_at(folder) >= listed_at - _CLOCK_LAG_S:
                self._dispatch(events.DirModifiedEvent(folder))
        return trouble

    def swap(self, old: Collection[str], new: Collection[str]) -> bool:
        """Watch the folders of these skills' files in place of those. False if one cannot be."""
        wanted = _by_inode(list(map(os.path.dirname, new)))
        with self._lock:
            # A watch that is made anew would lose the reads that are still on their way.
            kept = {
                self._watches[inode]: wanted.pop(inode)
                for inode, folder in list(wanted.items())
                if inode in self._watches and self._folders.get(self._watches[inode]) == folder
            }
            folders = set(map(os.path.dirname, (*old, *new)))
            stale = {w for w, folder in self._folders.items() if folder in folders} - kept.keys()
            for watch in stale:
                del self._folders[watch]
            if self._inotify is not None:
                self._inotify.remove_callbacks([(watch, _OURS) for watch in stale])
        try:
            return all(self._add(inode, folder) for inode, folder in wanted.items())
        except OSError:
            return False
        finally:
            OWN_READS.forget(file for file in new if os.path.dirname(file) in wanted.values())

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.stop()
            self._inotify.join()
        self._inotify, self._watches, self._folders = None, {}, {}

    def _keep_only(self, wanted: dict[_Inode, str]) -> None:
        with self._lock:
            # A deleted folder's inode may be another's by now, and a moved one has another path.
            kept = {
                inode: watch
                for inode, watch in self._watches.items()
                if inode in wanted and watch in self._folders
            }
            before, self._watches = self._folders, kept
            self._folders = {watch: wanted[inode] for inode, watch in kept.items()}
            if self._inotify is not None:
                self._inotify.remove_callbacks([(w, _OURS) for w in before.keys() - self._folders])

    def _add(self, inode: _Inode, folder: str) -> bool:
        """False for a folder that we may not read, which the scan reports."""
        if self._inotify is None:
            self._inotify = InotifyFD()
            self._inotify.start()
        with self._lock:
            watch = self._inotify.add_callback(os.fsencode(folder), self._mask, self, _OURS)
            if watch < 0:
                self._inotify.remove_callbacks([(watch, _OURS)])
                return False
            self._watches[inode], self._folders[watch] = watch, folder
        return True

    # watchdog calls the rest, on a thread of its own.

    def on_event(self, event: InotifyEvent) -> None:
        if event.is_open or (event.is_close_nowrite and event.is_directory):
            return
        with self._lock:
            folder = self._folders.get(event.wd)
        if folder is None:
            return
        path = os.path.join(folder, os.fsdecode(event.name)) if event.name else folder
        if event.is_close_nowrite:
            self._dispatch(events.FileClosedNoWriteEvent(path))
        elif event.is_directory:
            self._dispatch(events.DirModifiedEvent(path))
        else:
            self._dispatch(events.FileModifiedEvent(path))

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        with self._lock:
            folder = self._folders.pop(wd, None)
        # Also when its disk is unmounted. A folder made again in its place needs a new watch.
        if folder and self._inotify is not None and self._inotify.should_keep_running():
            self._dispatch(events.DirDeletedEvent(folder))

    def on_queue_overflow(self) -> None:
        """Word of a deleted folder may be among what is lost, so all watches start anew."""
        self._mask = Mask(0)

    def on_events_lost(self) -> None:
        self._dispatch(events.EventsLostEvent(""))


def _between(roots: Collection[str], folders: Collection[str]) -> set[str]:
    """The roots, and each folder from there down to those of `folders` that lie below one."""
    found = set(roots)
    for folder in folders:
        trail = []
        while folder not in found and folder != os.sep:
            trail.append(folder)
            folder = os.path.dirname(folder)
        if folder in found:
            found.update(trail)
    return found


def _vacant(groups: Collection[str], holders: Collection[str]) -> Iterator[str]:
    newest: list[tuple[float, str]] = []

    def look_into(folder: str) -> None:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                known = entry.path in holders or entry.path in groups
                if not known and entry.name[0] != "." and entry.is_dir(follow_symlinks=False):
                    heapq.heappush(newest, (-_changed_at(entry.path), entry.path))

    for group in groups:
        look_into(group)
    for _ in range(MAX_VACANT):
        if newest:
            _, folder = heapq.heappop(newest)
            look_into(folder)
            yield folder


def _by_inode(folders: list[str]) -> dict[_Inode, str]:
    found: dict[_Inode, str] = {}
    for folder in folders:
        with suppress(OSError):
            status = os.stat(folder)
            found.setdefault((status.st_dev, status.st_ino), folder)
    return found


def _changed_at(folder: str) -> float:
    try:
        return os.stat(folder).st_ctime
    except OSError:
        return 0.0
