"""Which project a folder belongs to, found without running git."""

import os
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skillmemd.context.markers import file_names, marked_types, read_small

_SKILL_FOLDERS = ("skills", "skill", "commands")
_AGENTS_FILES = (*_SKILL_FOLDERS, "agents", "rules", "settings.json", "settings.local.json")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_MOST_ENTRIES = 2000


class Checkout(NamedTuple):
    #: Where this worktree's HEAD is.
    git_dir: Path
    #: What all worktrees of the repository share.
    common_dir: Path
    main_root: Path


def find_root(folder: Path, home: Path) -> Path | None:
    """The enclosing repository's root, else the nearest folder with a marker file, or skills.

    The home folder and those above it are no project: dotfile repositories and a stray
    package.json are common there, and would make one project of everything.
    """
    if "\0" in str(folder):
        return None
    start, home = Path(os.path.realpath(folder)), Path(os.path.realpath(home))
    candidates = [path for path in (start, *start.parents) if not home.is_relative_to(path)]
    for path in candidates:
        if checkout_at(path):
            return path
    marked = next((path for path in candidates if marked_types(file_names(path))), None)
    return marked or next((path for path in candidates if _hides(path, _SKILL_FOLDERS)), None)


def skills_package(folder: Path, root: Path) -> str:
    """`Project.package` for a folder of this project."""
    start = Path(os.path.realpath(folder))
    for path in (start, *start.parents):
        if root not in path.parents:
            break
        instructed = any(os.path.isfile(path / name) for name in _INSTRUCTIONS)
        if instructed or _hides(path, _AGENTS_FILES):
            return str(path.relative_to(root))
    return ""


def _hides(folder: Path, names: Sequence[str]) -> bool:
    """Whether a hidden folder in this one, such as `.claude`, holds one of these."""
    try:
        with os.scandir(folder) as entries:
            first = islice(entries, _MOST_ENTRIES)
            hidden = [e.path for e in first if e.name.startswith(".") and e.name != ".vscode"]
    except OSError:
        return False
    return any(os.path.exists(f"{path}/{name}") for path in hidden for name in names)


def checkout_at(root: Path) -> Checkout | None:
    git_dir = root / ".git"
    if pointer := re.match(r"gitdir: *([^\n\0]+)", read_small(git_dir)):
        git_dir = Path(os.path.realpath(root / pointer[1].strip()))
    if not os.path.exists(git_dir):
        return None
    shared = read_small(git_dir / "commondir").strip()
    if not shared or "\0" in shared:
        return Checkout(git_dir, git_dir, root)
    common_dir = Path(os.path.realpath(git_dir / shared))
    # Worktrees of a bare repository have no main one; the repository itself names them.
    main_root = common_dir.parent if common_dir.name == ".git" else common_dir
    return Checkout(git_dir, common_dir, main_root)


def branch_of(checkout: Checkout) -> str:
    """The branch that is checked out, or being rebased; empty for a detached head."""
    for name in ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name"):
        if branch := re.match(r"(?:ref: *)?refs/heads/(.+)", read_small(checkout.git_dir / name)):
            return branch[1].strip()
    return ""


def remote_identity(url: str) -> str:
    """`host/owner/name` for every spelling of a remote, with no credentials. Empty if local."""
    url = url.strip()
    if match := re.match(r"(?!file:)[a-z][a-z0-9+.-]*://(.*)", url, re.IGNORECASE):
        # A password may hold any character, so everything up to the last `@` goes.
        address = re.split(r"[?#]", match[1].rpartition("@")[2])[0]
        host, _, path = address.partition("/")
        host = re.sub(r":\d*$", "", host)
    elif match := re.match(r"([^/:\s]{2,}):(?!//|:)([^?#]+)", url.rpartition("@")[2]):
        host, path = match.groups()
    else:
        return ""
    path = path.strip("/").removesuffix(".git")
    return f"{host}/{path}".lower() if host and path else ""
