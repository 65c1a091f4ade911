"""Which projects this user turned memory on in, and which `.memory/` serves a folder."""

import hashlib
import os
import threading
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.context.root import checkout_at, find_root
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory.folder import NAME
from skillmemd.project_memory.sources import read_source
from skillmemd.store.documents import DamagedFile, encode_document, read_document

FORMAT_VERSION = 1
#: Each project has its own queue, but they share one file.
_approving = threading.Lock()


class _Approvals(Struct):
    version: int = FORMAT_VERSION
    #: By the main worktree's root, the clone that was there at `memory init`.
    projects: dict[str, str] = {}
    #: By the same root, whether the log may quote an agent's last message.
    excerpts: dict[str, bool] = {}


class Place(NamedTuple):
    #: The folder that holds `.memory/`.
    root: Path
    #: The worktree that asked, which may share another's memory.
    checkout: Path
    #: Whether the log may quote an agent's last message. None until the user has said.
    excerpts: bool | None = None


class MemoryOff(SkillmemError):
    code = "memory_off"


def locate(paths: Paths, folder: Path) -> Place:
    """The memory that serves `folder`. Raises `MemoryOff` unless this user approved it."""
    approvals = _load(paths)
    approved = approvals.projects
    start = Path(os.path.realpath(folder))
    for path in (start, *start.parents):
        main = _main_root(path)
        # Git forgets the clone record after 90 days; only another record means another clone.
        is_approved = str(main) in approved and _clone_record(path) in ("", approved[str(main)])
        if is_approved and (holder := _holder(path, main)):
            return Place(holder, path, approvals.excerpts.get(str(main)))
        if os.path.lexists(path / ".git"):
            break
    root = find_root(start, paths.home) or start
    if os.path.lexists(root / NAME):
        raise MemoryOff(
            f"{root / NAME} is neither written nor shown until you approve it. "
            f"Read it, then run `skillmemctl memory init` in {root}."
        )
    raise MemoryOff(f"{root} has no project memory. `skillmemctl memory init` there starts one.")


def place_for_init(paths: Paths, folder: Path) -> Place:
    try:
        return locate(paths, folder)
    except MemoryOff:
        start = Path(os.path.realpath(folder))
    root = find_root(start, paths.home) or start
    if not start.is_dir():
        raise SkillmemError(f"{folder} is not a folder. Give a project's folder with --dir.")
    if Path(os.path.realpath(paths.home)).is_relative_to(root):
        raise SkillmemError(f"{root} is not a project. Run this in a project's folder.")
    # The main worktree outlives the others, and git removes ignored files along with a worktree.
    main = _main_root(root)
    return Place(_holder(root, main) or (main if checkout_at(main) else root), root)


def approve(paths: Paths, root: Path, excerpts: bool | None = None) -> None:
    try:
        with _approving:
            approvals = _load(paths)
            approvals.projects[main := str(_main_root(root))] = _clone_record(root)
            approvals.excerpts.pop(main, None)
            if excerpts is not None:
                approvals.excerpts[main] = excerpts
            write_atomic(paths.notebooks, encode_document(approvals))
    except UnicodeEncodeError:
        raise SkillmemError(f"The path {str(root)!a} is not valid UTF-8. Rename it.") from None


def approved_roots(paths: Paths) -> list[Path]:
    return list(map(Path, _load(paths).projects))


def _load(paths: Paths) -> _Approvals:
    try:
        return read_document(paths.notebooks, _Approvals, FORMAT_VERSION) or _Approvals()
    except DamagedFile as error:
        raise SkillmemError(
            f"{error} Without it, each project needs `skillmemctl memory init` again."
        ) from None


def _holder(path: Path, main: Path) -> Path | None:
    """The worktree whose `.memory/` has the state and the log; else the one that would get them."""
    candidates = [path, main]
    if path != main and not checkout_at(main):
        # A bare repository has no main worktree.
        pointers = (
            read_source(main, f"worktrees/{p.name}/gitdir")
            for p in sorted(main.glob("worktrees/*"))
        )
        others = (Path(pointer.strip()).parent for pointer in pointers if os.path.isabs(pointer))
        candidates[1:] = [other for other in others if _main_root(other) == main]
    for root in candidates:
        if any(os.path.lexists(root / NAME / name) for name in (".gitignore", "state.md", "logs")):
            return root
    return next((root for root in (main, path) if os.path.lexists(root / NAME)), None)


def _main_root(path: Path) -> Path:
    checkout = checkout_at(path)
    if checkout is None or checkout.main_root == path:
        return path
    # Any unpacked archive can point at our repository. A real worktree is pointed back at.
    registered = checkout.git_dir.parent == checkout.common_dir / "worktrees"
    back = read_source(checkout.git_dir, "gitdir").strip()
    mutual = os.path.realpath(checkout.git_dir / back) == str(path / ".git")
    return checkout.main_root if registered and mutual else path


def _clone_record(root: Path) -> str:
    """Tells this clone from another that later takes its path; empty if it is not a clone."""
    checkout = checkout_at(root)
    first = read_source(checkout.common_dir, "logs/HEAD").partition("\n")[0] if checkout else ""
    return hashlib.sha256(first.encode()).hexdigest()[:32] if "\tclone: " in first else ""
