"""Another program's settings file: read as people save it, and edited without disturbing it."""

import os
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillmemd.atomic import TEMPORARY_SUFFIX, sync_dir
from skillmemd.core.entries import Keys, lookup
from skillmemd.errors import SkillmemError
from skillmemd.inject import jsonc, toml
from skillmemd.text import sniff_encoding

MAX_BYTES = 128 * 1024 * 1024
_TRUNCATED_FOR_S = 0.2


class SettingsError(SkillmemError):
    code = "bad_settings"


def read_settings(path: Path) -> dict[str, Any]:
    """The values in a JSON, JSON-with-comments or TOML file; none if it is missing."""
    return Settings(path, read_bytes(path)).data


def read_bytes(path: Path) -> bytes | None:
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


class Settings:
    """A file's text and values. An edit counts only if the new text parses to the right values."""

    def __init__(self, path: Path, content: bytes | None) -> None:
        self.path = path
        self._format = toml if path.suffix == ".toml" else jsonc
        self._mark, self._encoding = sniff_encoding(content or b"")
        try:
            self.text = (content or b"")[len(self._mark) :].decode(self._encoding)
            self.data: dict[str, Any] = self._format.parse(self.text)
            if not isinstance(self.data, dict):
                raise ValueError("it holds no object")
        except (ValueError, RecursionError) as error:
            raise SettingsError(
                f"{path} does not parse ({error}), so it was left as it is. "
                "Correct it, then try again."
            ) from None

    def encode(self) -> bytes:
        try:
            return self._mark + self.text.encode(self._encoding)
        except UnicodeEncodeError:
            raise SettingsError(
                f"{self.path} is saved as {self._encoding}, which cannot hold the text that "
                "skillmem adds. Save it as UTF-8, then try again."
            ) from None

    def seed(self) -> bool:
        """Give a JSON file with no value its outer braces; say whether it needed them."""
        if needed := self._format is jsonc and jsonc.is_blank(self.text):
            self.text = jsonc.seed(self.text)
        return needed

    def unseed(self) -> None:
        self.text = jsonc.unseed(self.text)

    def add(self, keys: Keys, new: dict[str, Any] | list[Any]) -> None:
        """Extend the object or list at `keys`, making it and its parents where missing."""
        while lookup(self.data, keys) is None:
            keys, new = keys[:-1], {keys[-1]: new}
        container = lookup(self.data, keys)
        grown = container | new if isinstance(new, dict) else container + new
        self._accept(self._format.add(self.text, keys, new), keys, grown)

    def remove(self, keys: Keys, gone: Collection[str | int]) -> None:
        """Drop keys of the object, or positions of the list, at `keys`."""
        container = lookup(self.data, keys)
        shrunk: Any
        if isinstance(container, dict):
            shrunk = {key: value for key, value in container.items() if key not in gone}
        else:
            shrunk = [value for position, value in enumerate(container) if position not in gone]
        self._accept(self._format.remove(self.text, keys, gone), keys, shrunk)

    def prune(self, keys: Keys) -> None:
        """Drop the container at `keys` if nothing is in it, not even a comment."""
        if lookup(self.data, keys) not in ({}, []):
            return
        if self._format is toml or not jsonc.has_comments(self.text, keys):
            self.remove(keys[:-1], {keys[-1]})

    def _accept(self, candidates: Iterator[str], keys: Keys, container: Any) -> None:
        expected = _replaced(self.data, keys, container)
        # A TOML table with no header of its own goes with its last member.
        implied = self._format is toml and container == {}
        with suppress(ValueError, TypeError, KeyError):
            for text in candidates:
                with suppress(ValueError):
                    data = self._format.parse(text)
                    if _same(_filled(data, keys) if implied else data, expected):
                        self.text, self.data = text, data
                        return
        raise SettingsError(
            f"{self.path} was left as it is: {'.'.join(keys) or 'its top level'} is written in a "
            "way that skillmem cannot edit safely. Write it as a plain table, then try again."
        )


def _replaced(data: Any, keys: Sequence[str], value: Any) -> Any:
    return {**data, keys[0]: _replaced(data[keys[0]], keys[1:], value)} if keys else value


def _filled(data: Any, keys: Sequence[str]) -> Any:
    return {**data, keys[0]: _filled(data.get(keys[0], {}), keys[1:])} if keys else data


def _same(left: Any, right: Any) -> bool:
    if left == right:
        return True
    # Only a NaN somewhere, which equals nothing, makes the walk below worth it.
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return bool(left != left and right != right)


def temporary_beside(path: Path) -> Path:
    """One fixed name for each target, so that the next run finds what a kill left behind."""
    return path.with_name(f".{path.name[:100]}{TEMPORARY_SUFFIX}")


def replace_if_unchanged(path: Path, old: bytes | None, new: bytes | None) -> bool:
    """Put `new` in place of `old`, None being no file. False if somebody else wrote first."""
    # Dotfiles are often links, sometimes chained.
    real = Path(os.path.realpath(path))
    temporary = temporary_beside(real)
    try:
        before = _status(real)
        if before and not before.st_mode & stat.S_IWUSR:
            raise PermissionError(0, "The file is read-only")
        if new is not None:
            _write_like(temporary, new, before)
        if read_bytes(real) != old or _version(_status(real)) != _version(before):
            return False
        if new is None:
            real.unlink()
        else:
            temporary.replace(real)
    finally:
        with suppress(OSError):
            temporary.unlink()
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
        os.fsync(descriptor)


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _version(status: os.stat_result | None) -> tuple[int, int, int] | None:
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None
