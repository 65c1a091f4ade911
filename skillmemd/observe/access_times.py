"""Reads found by comparing access times, for systems whose watcher reports none."""

import os
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.skills.files import OWN_READS
from skillmemd.store.documents import DamagedFile, encode_document, read_document

FORMAT_VERSION = 1
#: APFS notes a read only while the access time is older than the modification time.
NEEDS_SETTING_BACK = sys.platform == "darwin"


class AccessTimes(Struct):
    version: int = FORMAT_VERSION
    #: By resolved SKILL.md: when it was last read and last written, in nanoseconds.
    files: dict[str, tuple[int, int]] = {}


def reads_since_last_look(
    files: Iterable[str], record: Path, set_back: Collection[str] = ()
) -> list[tuple[str, float]]:
    """Each file that somebody else has read since the last call, oldest first. Blocks.

    The access times of `set_back` are then made old enough for their next read to show.
    """
    try:
        before = read_document(record, AccessTimes, FORMAT_VERSION) or AccessTimes()
    except DamagedFile:
        before = AccessTimes()
    now, reads = AccessTimes(), []
    for file in files:
        try:
            status = os.stat(file)
        except OSError:
            continue
        read, written = now.files[file] = (status.st_atime_ns, status.st_mtime_ns)
        last_read, last_written = before.files.get(file, (read, written))
        if read > last_read and written == last_written and read != OWN_READS.left_at.get(file):
            reads.append((file, read / 1e9))
        if read >= written and file in set_back:
            with suppress(OSError):
                os.utime(file, ns=(written - 10**9, written))
                now.files[file] = (written - 10**9, written)
    write_atomic(record, encode_document(now))
    return sorted(reads, key=lambda found: found[1])
