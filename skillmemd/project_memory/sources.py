"""Bounded reads of a project's own files, which nobody has vouched for."""

import os
import re
import stat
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
    if len(data) == limit and b"\0" not in data:
        # Half a character would make the whole look like another encoding.
        data = data[: data.rfind(b"\n") + 1]
    text = decode_text(data)
    return "" if "\0" in text else text


def read_manifest(root: Path, path: str) -> Manifest:
    return parse_manifest(path.rpartition("/")[2], read_source(root, path, DOCUMENT_BYTES))
