"""Another program's settings file: read as people save it, and edited without disturbing it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from skillmemd.core.entries import Keys, lookup
from skillmemd.settings import jsonc, toml
from skillmemd.settings.files import SettingsError, read_bytes
from skillmemd.settings.snapshot import open_snapshot
from skillmemd.text import SavedText, readable


def read_settings(path: Path) -> dict[str, Any]:
    """The values in a JSON, JSON-with-comments or TOML file; none if it is missing."""
    values = open_snapshot().values
    if path not in values:
        values[path] = Settings(path, read_bytes(path)).data
    return values[path]


class Settings:
    """A file's text and values. An edit counts only if the new text parses to the right values."""

    def __init__(self, path: Path, content: bytes | None) -> None:
        self.path = path
        self._format = toml if path.suffix == ".toml" else jsonc
        try:
            self._saved = SavedText(content or b"")
            self.text = self._saved.text
            self.data: dict[str, Any] = self._format.parse(readable(self.text))
            if not isinstance(self.data, dict):
                raise ValueError("it holds no object")
        except (ValueError, RecursionError) as error:
            raise SettingsError(
                f"{path} does not parse ({error}), so it was left as it is. "
                "Correct it, then try again."
            ) from None

    def encode(self) -> bytes:
        return self._saved.encode(self.text)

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

    def swap(self, keys: Keys, value: Any) -> None:
        """Give a key of a JSON file another value, where it stands."""
        self._accept(jsonc.swap(self.text, keys, value), keys, value)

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
                    data = self._format.parse(readable(text))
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
