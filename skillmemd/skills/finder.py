"""Finding the skills below a folder, without opening any of them."""

import os
import sys
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.denials import cure_for
from skillmemd.model import Problem, Root
from skillmemd.paths import directly_in
from skillmemd.stamps import Stamp
from skillmemd.text import readable

MAX_DEPTH = 5
MAX_FOLDERS = 50_000
_DEPENDENCY_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "venv", "vendor"})


class Found(Struct, frozen=True):
    #: For a command, its file.
    folder: str
    #: SKILL.md as an agent sees it, and with every link resolved.
    path: str
    real: str
    stamp: Stamp
    #: Whether it lies inside another skill, and whether SKILL.md itself is a link.
    inside: bool = False
    linked: bool = False

    def has_changed(self) -> bool:
        return Stamp.of(self.path) != self.stamp


class Findings(Struct):
    skills: list[Found] = []
    #: The links and copies that we made, by their paths below the root.
    placed: dict[str, Found] = {}
    problems: list[Problem] = []
    #: Paths through links that lead to no skill now. One that appears there raises no file event.
    awaited: list[str] = []
    #: A hash of the names in a folder that we may link into, without those of `placed`.
    others: int | None = None


def find_skills(root: Root, placed: Collection[str]) -> Findings:
    """Raises OSError when the root itself cannot be listed."""
    findings, top = Findings(), str(root.path)
    if any(str(folder) in placed for folder in (root.path, *root.path.parents)):
        # A plugin that is there only through a link of ours comes and goes with that link.
        return findings
    if root.layout == "skill":
        _take(top, os.path.realpath(top), False, root, placed, findings)
    elif root.layout == "commands" and os.path.isfile(top):
        _note(top, top, os.path.realpath(top), False, root, findings)
    elif root.layout == "skills" and root.origin != "plugin":
        # Listed first, so that a name which comes during the search is a change next time.
        names = names_in(top)
        _search(root, placed, findings)
        # If that name is a new link of ours, it has passed for the user's and must be a change too.
        met = (found.folder.rpartition(os.sep) for found in findings.skills)
        names = names.union(name for parent, _, name in met if parent == top)
        findings.others = hash(names.difference(findings.placed))
    else:
        _search(root, placed, findings)
    return findings


def names_in(folder: str) -> frozenset[str]:
    return frozenset(os.listdir(folder))


def with_links_anew(
    before: Findings,
    root: Root,
    names: frozenset[str],
    placed: Collection[str],
    touched: Collection[str],
) -> Findings | None:
    """Of our links and copies, looks into only those at the paths that were `touched`.

    None if one of those holds no skill of ours, or any other of its `names` has come or gone.
    """
    ours = Findings(placed=before.placed.copy())
    for name in ours.placed.keys() - names:
        del ours.placed[name]
    for folder in directly_in(str(root.path), touched):
        ours.placed.pop(name := os.path.basename(folder), None)
        if folder in placed and os.path.isdir(folder):
            _take(folder, os.path.realpath(folder), False, root, placed, ours)
        if name in names and name not in ours.placed:
            return None
    if hash(names.difference(ours.placed)) != before.others:
        return None
    return replace(before, placed=ours.placed)


def _search(root: Root, placed: Collection[str], findings: Findings) -> None:
    top = str(root.path)
    level = [(top, os.path.realpath(top), False)]
    seen, below = {level[0][1]}, level[0][1] + os.sep
    budget = MAX_FOLDERS
    for _ in range(MAX_DEPTH):
        deeper = []
        for parent, real_parent, inside in level:
            try:
                children = _subfolders(parent, real_parent, findings, awaiting=not inside)
                if root.layout == "commands":
                    _take_commands(parent, real_parent, root, findings)
            except OSError as error:
                if parent == top:
                    raise
                if not inside:
                    findings.problems.append(_unreadable(parent, error))
                continue
            for folder, real in children:
                if (budget := budget - 1) < 0:
                    message = f"{top} has over {MAX_FOLDERS:,} folders. The rest were skipped."
                    findings.problems.append(Problem(top, message))
                    return
                is_skill = _take(folder, real, inside, root, placed, findings)
                if is_skill and (not root.inside_for or folder in placed):
                    continue
                if not (is_skill or inside or real.startswith(below)):
                    findings.awaited.append(folder)
                if real not in seen and os.path.basename(folder) not in _DEPENDENCY_FOLDERS:
                    seen.add(real)
                    deeper.append((folder, real, inside or is_skill))
        level = deeper


def _take_commands(parent: str, real_parent: str, root: Root, findings: Findings) -> None:
    for name in sorted(os.listdir(parent)):
        path = os.path.join(parent, name)
        if name.endswith(".md") and not name.startswith(".") and not os.path.isdir(path):
            real = os.path.join(real_parent, name)
            _note(path, path, real, False, root, findings)


def _subfolders(
    parent: str, real_parent: str, findings: Findings, *, awaiting: bool
) -> list[tuple[str, str]]:
    with os.scandir(parent) as entries:
        shown = sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)
    folders = []
    for entry in shown:
        if entry.is_symlink():
            if os.path.isdir(entry.path):
                folders.append((entry.path, os.path.realpath(entry.path)))
            elif awaiting and not os.path.exists(entry.path):
                findings.awaited.append(entry.path)
        elif entry.is_dir():
            folders.append((entry.path, os.path.join(real_parent, entry.name)))
    return folders


def _take(
    folder: str,
    real_folder: str,
    inside: bool,
    root: Root,
    placed: Collection[str],
    findings: Findings,
) -> bool:
    """Note the skill in this folder, or what is wrong with it. False if it holds none."""
    try:
        # Inside a skill, a file such as `references/skill.md` is that skill's own material.
        name = _skill_file(folder, any_case=not inside)
    except OSError as error:
        findings.problems.append(_unreadable(folder, error))
        findings.awaited.append(folder)
        return True
    if name is not None:
        path, real = os.path.join(folder, name), os.path.join(real_folder, name)
        _note(folder, path, real, inside, root, findings, ours=folder in placed)
    return name is not None


def _note(
    folder: str,
    path: str,
    real: str,
    inside: bool,
    root: Root,
    findings: Findings,
    *,
    ours: bool = False,
) -> None:
    try:
        if linked := os.path.islink(path):
            real = os.path.realpath(path)
        (path + real).encode()
        status = os.stat(real)
    except OSError as error:
        findings.problems.append(_unreadable(path, error))
        findings.awaited.append(path)
        return
    except UnicodeEncodeError:
        shown = readable(path)
        findings.problems.append(Problem(shown, f"The path {shown} is not UTF-8. Rename it."))
        return
    if root.origin == "project" and not real.lower().endswith(".md"):
        # Else a cloned repository could have us show the model any private file.
        message = f"{path} links to a file that is not Markdown, so it was skipped."
        findings.problems.append(Problem(path, message))
        return
    # Each scan meets the same paths, and would otherwise hold a second copy of them all.
    folder, path, real = map(sys.intern, (folder, path, real))
    found = Found(folder, path, real, Stamp.of(status), inside, linked)
    if ours:
        findings.placed[folder.removeprefix(str(root.path) + os.sep)] = found
    else:
        findings.skills.append(found)


def _skill_file(folder: str, *, any_case: bool) -> str | None:
    if os.path.lexists(os.path.join(folder, "SKILL.md")):
        return "SKILL.md"
    if not any_case:
        return None
    return next((name for name in sorted(os.listdir(folder)) if name.lower() == "skill.md"), None)


def _unreadable(path: str, error: OSError) -> Problem:
    shown = readable(path)
    cure = cure_for(error, "It is skipped until fixed.")
    return Problem(shown, f"Cannot read {shown}: {error.strerror}. {cure}")
