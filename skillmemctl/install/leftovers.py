"""What `uninstall` leaves, since it is the user's to keep or to remove."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillmemctl.install.talk import short
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory.approvals import approved_roots
from skillmemd.project_memory.folder import NAME

_SHELL_FILES = (".bashrc", ".bash_profile", ".zshrc", ".config/fish/config.fish")


def leftovers(paths: Paths) -> Iterator[str]:
    """A line for each thing that is really there."""

    def shown(path: Path) -> str:
        return short(path, paths.home)

    for path, what in (
        (paths.memory, "your history. `skillmemctl purge` erases it"),
        (paths.library, "the skills in your library, which no agent finds now"),
        (paths.state, "your pins and blocks, and backups of the settings that skillmem edited"),
        (
            paths.data / "tokens",
            "your vault. Its key is there too, or in the OS keyring under `skillmem`",
        ),
        (paths.data / "models", "the embedding model"),
    ):
        if any(path.glob("*")):
            yield f"{shown(path)}: {what}."
    yield f"{shown(paths.data)}: skillmem's own folder, which `skillmemctl setup` picks up again."
    if paths.config.exists():
        yield f"{shown(paths.config)}: your config."
    with suppress(SkillmemError):
        for root in approved_roots(paths):
            if os.path.isdir(root / NAME):
                yield f"{shown(root / NAME)}: that project's memory."
    for file in (paths.home / name for name in _SHELL_FILES):
        with suppress(OSError):
            if b"skillmemctl" in file.read_bytes():
                yield f"{shown(file)}: your line with `skillmemctl`, which needs the programs."
    yield f"The programs. `{removal_command(Path(sys.prefix), paths.home)}` removes them."


def removal_command(environment: Path, home: Path) -> str:
    """For the tool that installed skillmem into this Python environment."""
    if (environment / "pipx_metadata.json").exists():
        return "pipx uninstall skillmem"
    if (environment / "uv-receipt.toml").exists():
        return "uv tool uninstall skillmem"
    # Only the folder that `make run` names is known to hold nothing else.
    if environment.name == "skillmem-venv":
        links = (home / ".local/bin" / program for program in ("skillmemctl", "skillmemd"))
        ours = [link for link in links if link.resolve().is_relative_to(environment.resolve())]
        return shlex.join(["rm", "-r", *map(str, (environment, *ours))])
    return shlex.join([sys.executable, "-m", "pip", "uninstall", "skillmem"])
