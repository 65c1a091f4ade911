"""Plugins that lie on disk and are not in use: those that are off, and a marketplace's."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from skillmemd.agents.base import cached_setting
from skillmemd.agents.payloads import as_list, text_at
from skillmemd.agents.plugin_folders import declared_paths

CLAUDE_MARKETPLACE = ".claude-plugin/marketplace.json"
_SWITCH = re.compile(r"\w[\w.+-]{0,100}(@\w[\w.+-]{0,100})?", re.ASCII)
_MOST_PLUGINS = 5000


class Listed(NamedTuple):
    #: `name@marketplace`.
    switch: str
    #: None for one that its agent would have to fetch.
    folder: Path | None
    entry: Mapping[str, Any]


def is_switch(name: str) -> bool:
    """A stranger chooses a plugin's name, and it goes into a command that the user will paste."""
    return bool(_SWITCH.fullmatch(name))


def listed_in(root: Path, file: str, marketplace: str) -> Iterator[Listed]:
    """The plugins of the marketplace in this folder. `file` is its list, below that."""
    base = text_at(cached_setting(root / file, "metadata"), "pluginRoot")
    for entry in as_list(cached_setting(root / file, "plugins"))[:_MOST_PLUGINS]:
        if not is_switch(switch := f"{text_at(entry, 'name')}@{marketplace}"):
            continue
        path = text_at(entry, "source")
        if text_at(entry, "source", "source") == "local":
            path = text_at(entry, "source", "path")
        if not path:
            yield Listed(switch, None, entry)
            continue
        found = declared_paths(root, path if path.startswith(".") else os.path.join(base, path))
        if found and os.path.isdir(found[0]):
            yield Listed(switch, found[0], entry)
