"""Reading and replacing a file that another program may be writing too."""

import errno
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from skillmemd.atomic import TEMPORARY_SUFFIX, is_mounted, sync_dir, sync_file, write_in_place
from skillmemd.errors import SkillmemError
from skillmemd.settings.snapshot import open_snapshot
from skillmemd.stamps import Stamp

MAX_BYTES = 128 * 1024 * 1024
_TRUNCATED_FOR_S = 0.2


class SettingsError(SkillmemError):
    code = "bad_settings"


def read_bytes(path: Path) -> bytes | None:
    snapshot = open_snapshot()
    if path not in snapshot.contents:
        snapshot.stamps[path] = Stamp.of(path)
        snapshot.contents[path] = _read(path)
    return snapshot.contents[path]


def _read(path: Path) -> bytes | None:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise SettingsError(
                f"{path} is not a regular file of at most {MAX_BYTES >> 20} MB, "
                "so it was left alone. Check what is at that path."
            )
        data = path.read_bytes()
        if not data and abs(time.time() - path.stat().st_mtime) < _TRUNCATED_FOR_S:
            # A program that saves in place empties the file first. Taking that for its
            # settings would replace them all with ours.
            time.sleep(_TRUNCATED_FOR_S)
            return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}. Make it readable.") from None
    return data


def temporary_beside(path: Path) -> Path:
    """One fixed name for each target, so that the next run finds what a kill left behind."""
    return path.with_name(f".{path.name[:100]}{TEMPORARY_SUFFIX}")


def is_read_only(path: Path) -> bool:
    try:
        refuse_if_read_only(path)
    except OSError:
        return True
    return False


def refuse_if_read_only(path: Path) -> None:
    """Raises OSError if the file may not be written. The root user is held to its mode too."""
    real = Path(os.path.realpath(path))
    nearest = next(filter(os.path.exists, (real, *real.parents)))
    if os.statvfs(nearest).f_flag & os.ST_RDONLY:
        raise OSError(errno.EROFS, "It is on a read-only file system")
    if nearest == real and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only")


def replace_if_unchanged(path: Path, old: bytes | None, new: bytes | None) -> bool:
    """Put `new` in place of `old`, None being no file. False if somebody else wrote first."""
    # Dotfiles are often links, sometimes chained.
    real = Path(os.path.realpath(path))
    temporary = temporary_beside(real)
    snapshot = open_snapshot()
    snapshot.forget(path)
    stamp = Stamp.of(real, strict=True)
    before = real.stat() if stamp else None
    refuse_if_read_only(real)

    def unchanged() -> bool:
        return _read(real) == old and Stamp.of(real) == stamp

    # A rename would part a file from its other names.
    in_place = before is not None and before.st_nlink > 1 and new is not None
    try:
        if not in_place:
            if new is not None:
                _write_like(temporary, new, before)
            if not unchanged():
                return False
            written = Stamp.of(temporary)
            if new is None:
                real.unlink()
            else:
                temporary.replace(real)
            # A rename sets the time of the last change; any other difference is another save.
            if (now := Stamp.of(real))[:3] == written[:3]:
                snapshot.stamps[path], snapshot.contents[path] = now, new
    except OSError as error:
        if not (in_place := is_mounted(real, error)):
            raise
    finally:
        with suppress(OSError):
            temporary.unlink()
    if in_place:
        if not unchanged():
            return False
        write_in_place(real, new or b"")
    # The change is made, and the caller must hear so.
    with suppress(OSError):
        sync_dir(real.parent)
    return True


def _write_like(path: Path, data: bytes, model: os.stat_result | None) -> None:
    path.unlink(missing_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        if model:
            with suppress(PermissionError):
                os.fchown(descriptor, model.st_uid, model.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(model.st_mode))
        sync_file(descriptor)
