"""Writes that a kill at any moment cannot tear, and the lock that makes one writer."""

import errno
import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillmemd.errors import SkillmemError

TEMPORARY_SUFFIX = ".skillmem-tmp"


def private_dir(path: Path) -> Path:
    """Create a folder, and any missing parents, for the user alone."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def sync_file(descriptor: int) -> None:
    """Return once what was written would outlive a power cut."""
    # On macOS, fsync leaves it in the drive's cache. Network volumes refuse the stronger call.
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def sync_dir(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        # Some network and FUSE file systems cannot sync a folder.
        with suppress(OSError):
            sync_file(descriptor)
    finally:
        os.close(descriptor)


def write_atomic(path: Path, data: bytes | bytearray, *, mode: int = 0o600) -> bool:
    """Replace a file's content, and say whether it differed. An existing file keeps its mode.

    Dotfiles are often links, so the write goes beside the real file and is renamed onto it.
    """
    real = Path(os.path.realpath(path))
    with suppress(FileNotFoundError):
        before = real.stat()
        mode = stat.S_IMODE(before.st_mode)
        if before.st_size == len(data) and real.read_bytes() == data:
            return False
    private_dir(real.parent)
    try:
        _replace(real, data, mode)
    except OSError as error:
        # A failed write names no file, and a failed rename names the temporary one.
        raise OSError(error.errno, error.strerror, str(path)) from None
    sync_dir(real.parent)
    return True


def is_mounted(real: Path, error: OSError) -> bool:
    """Whether a file could not be replaced because it is mounted by itself, as in a container."""
    if error.errno in (errno.EROFS, errno.EACCES) and real.is_file():
        return real.stat().st_dev != real.parent.stat().st_dev
    return error.errno == errno.EBUSY


def write_in_place(path: Path, data: bytes | bytearray) -> None:
    """For a file that cannot be replaced. It is never empty, and a full disk leaves it whole."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        size = os.fstat(descriptor).st_size
        try:
            # The growth goes first: only that needs more room.
            _write_at(descriptor, data[size:], size)
        except OSError:
            os.ftruncate(descriptor, size)
            raise
        _write_at(descriptor, data[:size], 0)
        os.ftruncate(descriptor, len(data))
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def _write_at(descriptor: int, data: bytes | bytearray, offset: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written


def _replace(real: Path, data: bytes | bytearray, mode: int) -> None:
    try:
        _rename_onto(real, data, mode)
    except OSError as error:
        if not is_mounted(real, error):
            raise
        write_in_place(real, data)


def _rename_onto(real: Path, data: bytes | bytearray, mode: int) -> None:
    descriptor, temporary = tempfile.mkstemp(TEMPORARY_SUFFIX, f".{real.name[:64]}.", real.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            sync_file(descriptor)
        os.replace(temporary, real)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


class AlreadyRunning(SkillmemError):
    code = "already_running"


@contextmanager
def daemon_lock(path: Path) -> Iterator[None]:
    """Be the only writer of skillmem's state. The kernel frees the lock however we exit."""
    private_dir(path.parent)
    # The file is never deleted: two daemons could then lock two different inodes.
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(
                "skillmemd is already running. `skillmemctl status` shows it, "
                "and `skillmemctl stop` ends it."
            ) from None
        yield
    finally:
        os.close(descriptor)
