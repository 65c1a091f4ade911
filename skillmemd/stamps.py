"""Telling whether a file has changed, without reading it."""

import os
from typing import NamedTuple


class Stamp(NamedTuple):
    """Differs once a file is written, replaced or removed. That of no file is false."""

    size: int = 0
    modified_ns: int = 0
    inode: int = 0
    #: Catches a write whose program put the modification time back.
    changed_ns: int = 0

    @classmethod
    def of(
        cls, file: str | os.PathLike[str] | int | os.stat_result, *, strict: bool = False
    ) -> "Stamp":
        """A file that cannot be reached counts as none or, if `strict`, raises OSError."""
        try:
            status = file if isinstance(file, os.stat_result) else os.stat(file)
        except OSError as error:
            if strict and not isinstance(error, FileNotFoundError):
                raise
            return cls()
        return cls(status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns)

    def __bool__(self) -> bool:
        return any(self)
