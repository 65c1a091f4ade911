"""The one way that skillmem opens a skill's files, so that the watcher knows our own reads."""

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Iterable

# Identical consecutive file events merge, so a read of ours may never be reported. Left
# unclaimed for good, it would swallow somebody's real read later.
_CLAIMABLE_FOR_S = 3.0


class OwnReads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unclaimed: dict[str, int] = {}
        self._order: deque[tuple[float, str]] = deque()
        self._latest: dict[str, float] = {}
        #: The access time that a read of ours gave a file, where we could not avoid that.
        self.left_at: dict[str, int] = {}

    def note(self, real: str) -> None:
        with self._lock:
            self._expire()
            self._unclaimed[real] = self._unclaimed.get(real, 0) + 1
            self._latest[real] = now = time.monotonic()
            self._order.append((now, real))

    def claim(self, real: str) -> bool:
        """Whether a reported read of this file was one of ours."""
        with self._lock:
            self._expire()
            if not self._unclaimed.get(real):
                return False
            self._unclaimed[real] -= 1
            return True

    def forget(self, files: Iterable[str]) -> None:
        """A watch on these files begins now, so our earlier reads will not be reported."""
        with self._lock:
            for real in files:
                if real in self._unclaimed:
                    self._unclaimed[real] = 0

    def _expire(self) -> None:
        while self._order and self._order[0][0] < time.monotonic() - _CLAIMABLE_FOR_S:
            noted, real = self._order.popleft()
            if self._latest.get(real) == noted:
                del self._latest[real], self._unclaimed[real]


# One per process, because the kernel's events do not say which process read the file.
OWN_READS = OwnReads()


def read_quietly(path: str | os.PathLike[str], limit: int) -> bytes:
    """Up to `limit` bytes of a regular file, leaving its access time alone where we may."""
    real = os.path.realpath(path)
    # Without O_NONBLOCK, a named pipe called SKILL.md would hang us for ever.
    flags = os.O_RDONLY | os.O_NONBLOCK
    try:
        descriptor = os.open(real, flags | getattr(os, "O_NOATIME", 0))
    except PermissionError:
        descriptor = os.open(real, flags)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "not a regular file", real)
        with open(descriptor, "rb", closefd=False) as file:
            data = file.read(min(limit, status.st_size + 1))
        if (accessed := os.fstat(descriptor).st_atime_ns) != status.st_atime_ns:
            OWN_READS.left_at[real] = accessed
        return data
    finally:
        OWN_READS.note(real)
        os.close(descriptor)
