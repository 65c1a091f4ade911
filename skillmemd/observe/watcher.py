"""File events from the skill folders."""

import os
import sys
import time
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from watchdog import events

from skillmemd.skills.files import OWN_READS

if sys.platform == "linux":
    from skillmemd.observe.inotify import FolderWatches as Watches
else:
    from skillmemd.observe.fsevents import TreeWatches as Watches


def reports_reads() -> bool:
    return sys.platform == "linux"


class Notice(NamedTuple):
    kind: Literal["read", "wrote", "changed", "lost"]
    path: str
    #: By the monotonic clock.
    at: float


class Watcher:
    """`watch` and `close` block. `tell` is called on any thread."""

    def __init__(self, tell: Callable[[Notice], None]) -> None:
        self._tell = tell
        self._watches = Watches(self._dispatch)
        self.files: set[str] = set()
        self._parents: Collection[str] = ()

    def healthy(self) -> bool:
        """False once a watch has gone silent."""
        return self._watches.healthy()

    def watch(
        self, roots: Collection[str], files: Collection[str], *, listed_at: float, reads: bool
    ) -> str:
        """Follow these resolved folders and skills' files. Returns what went wrong, if any.

        `listed_at` is when the search for the files began, by the clock.
        """
        self.files = set(files)
        self._parents = {*roots, *(os.path.dirname(os.path.dirname(file)) for file in files)}
        return self._watches.watch(roots, files, listed_at=listed_at, reads=reads)

    def swap(self, old: Collection[str], new: Collection[str]) -> bool:
        """For the files of skills directly below a root. False if it takes a new `watch`."""
        self.files.update(new)
        self.files.difference_update(file for file in old if file not in new)
        return self._watches.swap(old, new)

    def close(self) -> None:
        self._watches.close()

    def _dispatch(self, event: events.FileSystemEvent) -> None:
        now = time.monotonic()
        source = os.fsdecode(event.src_path)
        if isinstance(event, events.FileClosedNoWriteEvent):
            if source in self.files and not OWN_READS.claim(source):
                self._tell(Notice("read", source, now))
        elif isinstance(event, events.EventsLostEvent):
            self._tell(Notice("lost", source, now))
        else:
            for path in filter(None, (source, os.fsdecode(event.dest_path))):
                if path in self.files or path.lower().endswith("/skill.md"):
                    self._tell(Notice("wrote", path, now))
                elif event.is_directory or self._may_be_a_skill(path):
                    self._tell(Notice("changed", path, now))

    def _may_be_a_skill(self, file: str) -> bool:
        folder = os.path.dirname(file)
        # A link to a skill's folder is reported as a file, and a command is one Markdown file.
        return folder in self._parents or (
            file.endswith(".md") and f"{folder}/SKILL.md" not in self.files
        )
