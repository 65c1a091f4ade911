"""Keeping a long-lived process as small as what it really holds."""

import ctypes
from contextlib import suppress

_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def return_freed_memory() -> None:
    """Tune glibc's allocator, before any thread starts. Other C libraries are left alone.

    It gives each thread a heap of its own, and once a large block has been freed it keeps later
    ones too. Our work moves from thread to thread, so each heap would stay at its largest.
    """
    with suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 256 * 1024)
