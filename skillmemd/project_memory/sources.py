"""Bounded reads of a project's own files, which nobody has vouched for."""

import os
import re
import stat
from bisect import bisect_left
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from skillmemd.context.manifests import Manifest, parse_manifest
from skillmemd.text import decode_text

HEAD_BYTES = 8192
DOCUMENT_BYTES = 200_000
#: No part of these is copied into notes that get committed.
_PRIVATE = re.compile(r"(^|/)(\.env(?!.*(example|sample))[^/]*|id_\w+|\.netrc|[^/]*\.(pem|key))$")


def read_source(root: Path, name: str, limit: int = HEAD_BYTES) -> str:
    """The start of a text file; empty for any other file, and for one reached through a link."""
    path = os.path.join(root, name)
    try:
        if _PRIVATE.search(name) or os.path.realpath(path) != path:
            return ""
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return ""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(limit)
    except (OSError, ValueError):
        return ""
    text = decode_text(data)
    return "" if "\0" in text else text


def read_manifest(root: Path, path: str) -> Manifest:
    return parse_manifest(path.rpartition("/")[2], read_source(root, path, DOCUMENT_BYTES))


class Sources:
    """A project's files, by their paths from its root. A folder's path ends in `/`."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self.root = root
        self.files = files
        self._manifests: dict[str, Manifest] = {}

    def text(self, path: str, limit: int = DOCUMENT_BYTES) -> str:
        return read_source(self.root, path, limit) if path in self.files else ""

    def holds(self, path: str, pattern: str) -> bool:
        return path in self.files and re.search(pattern, self.text(path), re.MULTILINE) is not None

    def manifest(self, path: str) -> Manifest:
        if path not in self._manifests:
            self._manifests[path] = parse_manifest(path.rpartition("/")[2], self.text(path))
        return self._manifests[path]

    def under(self, folder: str) -> list[str]:
        """Every file in a folder, at any depth."""
        paths = self._sorted
        return paths[bisect_left(paths, folder) : bisect_left(paths, folder + "\U0010ffff")]

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)
