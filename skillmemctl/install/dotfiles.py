"""Saying which of setup's changes will show in a git repository of the user's."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from skillmemctl.install.talk import listed, short
from skillmemd.context.git import run_git
from skillmemd.core.wants import OwnedFile
from skillmemd.inject.launch import launch_for
from skillmemd.inject.views import Agents, first_folders
from skillmemd.paths import Paths


def repository_notes(paths: Paths, agents: Agents) -> Iterator[str]:
    files: dict[Path, list[str]] = defaultdict(list)
    written = (
        want.path if isinstance(want, OwnedFile) else want.file
        for agent in agents.values()
        for want in agent.wiring(launch_for(paths), capture=False)
    )
    switched = (f for agent in agents.values() for f in agent.switch_files() if f.exists())
    for file in dict.fromkeys((*written, *switched)):
        if root := _repository_showing(file):
            files[root].append(short(file, paths.home))
    for root, names in files.items():
        yield (
            f"skillmem writes to {listed(names)}, which will show as changes in the git "
            f"repository {short(root, paths.home)}. They are safe to commit."
        )
    for folder in dict.fromkeys(folder.path for folder in first_folders(agents)):
        if root := _repository_showing(Path(folder, "any-skill")):
            yield (
                f"{short(folder, paths.home)} is inside the git repository "
                f"{short(root, paths.home)}. Skills from skillmem's library will be linked or "
                "copied there, and show as untracked files. Do not commit those."
            )


def _repository_showing(path: Path) -> Path | None:
    """The repository that holds this path and does not ignore it. The path need not exist."""
    real = Path(os.path.realpath(path))
    root = next((folder for folder in real.parents if os.path.exists(folder / ".git")), None)
    if root is None or run_git(root, "check-ignore", "--", str(real.relative_to(root))):
        return None
    return root
