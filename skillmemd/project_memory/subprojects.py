"""Finding the packages inside a project, from workspace manifests and marker files."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from skillmemd.project_memory.build_files import MARKERS, WORKSPACE_FILES
from skillmemd.project_memory.layout import is_side_folder
from skillmemd.project_memory.scopes import Scope
from skillmemd.project_memory.sources import read_manifest

MAX_SUB_PROJECTS = 100
#: Deeper than this, a marker that no workspace names is taken for part of something else.
_MARKER_DEPTH = 3


def marked_folders(paths: Iterable[str], files: Collection[str] = ()) -> set[str]:
    """`files`, the whole project's, tell a module named setup.py from a manifest."""
    parts = (path.rpartition("/") for path in paths)
    return {
        folder
        for folder, _, leaf in parts
        if folder and (leaf in MARKERS or leaf.endswith(".csproj"))
        if not (leaf == "setup.py" and f"{folder}/__init__.py" in files)
    }


def find_sub_projects(
    root: Path, marked: Collection[str], existing: Sequence[Scope]
) -> list[Scope]:
    """Scopes for those of the `marked` folders that are sub-projects and have none yet."""
    if not marked:
        return []
    patterns = [member for name in WORKSPACE_FILES for member in read_manifest(root, name).members]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    taken = [each.folder for each in existing if each.folder]
    folders: list[str] = []
    for folder in sorted(marked, key=lambda folder: (folder.count("/"), folder)):
        if f"{folder}/" in taken or _matches(folder, excluded) or not can_be_named(folder):
            continue
        aside = any(map(is_side_folder, folder.split("/")))
        member = _matches(folder, [p for p in wanted if not (aside and "**" in p)])
        nested = folder.startswith(tuple(taken))
        if member or not (aside or nested or folder.count("/") >= _MARKER_DEPTH):
            folders.append(folder)
            taken.append(f"{folder}/")
    room = MAX_SUB_PROJECTS - sum(1 for each in existing if each.name)
    return _name(folders[: max(room, 0)], existing)


def _matches(folder: str, patterns: Iterable[str]) -> bool:
    cleaned = (pattern.removeprefix("./").rstrip("/") for pattern in patterns)
    return any(
        fnmatchcase(folder, pattern)
        and ("**" in pattern or folder.count("/") == pattern.count("/"))
        for pattern in cleaned
    )


def can_be_named(folder: str) -> bool:
    """Whether a line of Markdown can hold it between backticks."""
    return folder.isprintable() and "`" not in folder


def _name(folders: Sequence[str], existing: Sequence[Scope]) -> list[Scope]:
    used = {each.name.casefold() for each in existing}
    leaves = Counter(folder.rpartition("/")[2].casefold() for folder in folders)
    named = []
    for folder in sorted(folders):
        leaf = folder.rpartition("/")[2]
        shared = leaves[leaf.casefold()] > 1 or leaf.casefold() in used
        name = re.sub(r"[^\w.@-]+", "-", folder if shared else leaf).lstrip(".-")[:100] or "unnamed"
        while name.casefold() in used:
            name += "_"
        used.add(name.casefold())
        named.append(Scope(name, f"{folder}/"))
    return named
