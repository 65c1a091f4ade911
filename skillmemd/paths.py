"""Where skillmem keeps things."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from skillmemd.errors import SkillmemError

SOCKET_NAME = "daemon.sock"


class Paths(NamedTuple):
    home: Path
    config: Path
    data: Path
    runtime: Path
    #: The variables that led here, for programs that do not inherit our environment.
    environment: Mapping[str, str]

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> "Paths":
        paths = cls._named_by(environ)
        for path in (paths.home, paths.config, paths.data, paths.runtime):
            try:
                str(path).encode()
            except UnicodeEncodeError:
                # These go into the agents' settings and our own files, which are JSON.
                raise SkillmemError(
                    f"The path {os.fsencode(path).decode(errors='replace')} is not UTF-8. "
                    "Rename that folder."
                ) from None
        return paths

    @classmethod
    def _named_by(cls, environ: Mapping[str, str]) -> "Paths":
        home = Path(environ.get("HOME") or Path.home())
        if own := environ.get("SKILLMEM_HOME"):
            root = expand(own, home).absolute()
            return cls(home, root / "config.toml", root, root, {"SKILLMEM_HOME": str(root)})
        # The XDG specification says to ignore a relative path.
        names = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR")
        xdg = {name: environ[name] for name in names if environ.get(name, "").startswith("/")}
        config = Path(xdg.get("XDG_CONFIG_HOME", home / ".config"), "skillmem")
        data = Path(xdg.get("XDG_DATA_HOME", home / ".local/share"), "skillmem")
        runtime = Path(xdg["XDG_RUNTIME_DIR"], "skillmem") if "XDG_RUNTIME_DIR" in xdg else data
        return cls(home, config / "config.toml", data, runtime, xdg)

    @property
    def socket(self) -> Path:
        """The socket, or a link to it: a hook's environment may lack XDG_RUNTIME_DIR."""
        return self.data / SOCKET_NAME

    @property
    def lock(self) -> Path:
        return self.data / "daemon.lock"

    @property
    def log(self) -> Path:
        return self.data / "daemon.log"

    @property
    def last_failure(self) -> Path:
        """Why the daemon gave up, in a line; absent once it has started again."""
        return self.data / "last-failure.txt"

    @property
    def library(self) -> Path:
        return self.data / "library"

    @property
    def memory(self) -> Path:
        """Usage, feedback and what derives from them."""
        return self.data / "memory"

    @property
    def state(self) -> Path:
        """Primary data that outlives a purge: the manifest, pins, first-seen dates."""
        return self.data / "state"

    @property
    def cache(self) -> Path:
        """Derived from skills alone, and rebuilt when missing."""
        return self.data / "cache"

    @property
    def bin(self) -> Path:
        """The hook and its interpreter, at paths that an upgrade does not change."""
        return self.data / "bin"

    @property
    def briefings(self) -> Path:
        """What the hook prints when no daemon answers."""
        return self.data / "briefings"

    @property
    def notebooks(self) -> Path:
        """The projects in which this user ran `memory init`; absent until the first."""
        return self.state / "notebooks.json"


def expand(text: str, home: Path) -> Path:
    """Turn a path as a person typed it into a real one. WSL mounts drive C: at /mnt/c."""
    text = text.strip()
    if len(text) > 2 and text[0].isalpha() and text[1] == ":" and text[2] in "/\\":
        return Path("/mnt", text[0].lower(), text[3:].replace("\\", "/"))
    for prefix in ("~", "$HOME", "${HOME}"):
        if text == prefix or text.startswith(prefix + "/"):
            return home / text[len(prefix) :].lstrip("/")
    return Path(text)


def parents_of(paths: Iterable[str]) -> set[str]:
    """For thousands of absolute paths, on which `os.path.dirname` is slow."""
    return {path.rpartition(os.sep)[0] for path in paths}


def directly_in(folder: str, paths: Iterable[str]) -> list[str]:
    start = folder + os.sep
    return [path for path in paths if path.startswith(start) and os.sep not in path[len(start) :]]
