"""A project's identity and profile."""

import os
from pathlib import Path

from skillmemd.context.frameworks import frameworks_in
from skillmemd.context.git import run_git
from skillmemd.context.markers import build_system, file_names, marked_types
from skillmemd.context.root import (
    branch_of,
    checkout_at,
    find_root,
    remote_identity,
    skills_package,
)
from skillmemd.context.survey import survey
from skillmemd.context.tasks import task_signals
from skillmemd.model import Project

RECENT_COMMITS = 5
_MAX_LOG_BYTES = 256 * 1024
_SOURCES = {
    "java": ("java", "kotlin", "scala"),
    "javascript": ("javascript", "vue", "svelte"),
    "typescript": ("typescript", "javascript", "vue", "svelte"),
}


def detect_project(folder: Path, home: Path) -> Project | None:
    """The project that `folder` is in. Reads the disk and runs git, both within bounds.

    In a monorepo the root is the repository's, while the type, frameworks and build system
    are those of the package that `folder` is in.
    """
    root = find_root(folder, home)
    if root is None:
        return None
    package = _package_of(folder, root)
    languages, manifests = survey(package)
    frameworks = {name for manifest in manifests for name in frameworks_in(manifest)}
    names = file_names(package)
    types = marked_types(names)
    if not types:
        names.update(name for manifest in manifests for name in file_names(manifest.parent))
        types = marked_types(names)
    if "javascript" in types and (
        "typescript" in frameworks
        or languages.get("typescript", 0) > languages.get("javascript", 0)
    ):
        types.append("typescript")
    if "typescript" in types:
        types = [kind for kind in types if kind != "javascript"]
    project_type = max(
        types,
        key=lambda kind: sum(languages.get(name, 0) for name in _SOURCES.get(kind, (kind,))),
        default=None,
    )
    # A workspace keeps its lock file, which tells the package manager, at the root.
    names.update(name for name in file_names(root) if "lock" in name)
    checkout = checkout_at(root)
    main_root = str(checkout.main_root if checkout else root)
    return Project(
        root=str(root),
        id=(_remote(root) if checkout else "") or main_root,
        main_root=main_root,
        project_type=project_type,
        frameworks=tuple(sorted(frameworks - {"typescript"})),
        task_signals=task_signals(branch_of(checkout), *_recent_work(root)) if checkout else (),
        build_system=build_system(project_type, names),
        languages=languages,
        package=skills_package(folder, root),
    )


def _package_of(folder: Path, root: Path) -> Path:
    """The nearest folder with a marker file, from `folder` up to `root`; else `root`."""
    start = Path(os.path.realpath(folder))
    below = (path for path in (start, *start.parents) if root in path.parents)
    return next((path for path in below if marked_types(file_names(path))), root)


def _remote(root: Path) -> str:
    listed = run_git(root, "config", "--local", "-z", "--get-regexp", r"^remote\..*\.url$")
    entries = [entry.partition("\n") for entry in _text(listed).split("\0")]
    entries.sort(key=lambda entry: entry[0] != "remote.origin.url")
    return next(filter(None, (remote_identity(url) for _, _, url in entries)), "")


def _recent_work(root: Path) -> tuple[list[str], list[str]]:
    """The subjects of the latest commits, and the files that they changed."""
    options = (f"-{RECENT_COMMITS}", "--format=%x00%p%n%s", "--name-only", "--no-renames")
    subjects: list[str] = []
    changed: list[str] = []
    for commit in _text(run_git(root, "log", *options, limit=_MAX_LOG_BYTES)).split("\0")[1:]:
        parents, *lines = commit.split("\n")
        subjects += lines[:1]
        # A first commit adds every file, which says nothing about the work at hand.
        changed += lines[1:] if parents else []
    return subjects, changed


def _text(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")
