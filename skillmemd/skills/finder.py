"""Finding the skills below a folder, without opening any of them."""

import os
import sys
from collections.abc import Collection

from msgspec import Struct

from skillmemd.model import Problem, Root

MAX_DEPTH = 5
MAX_FOLDERS = 50_000
_DEPENDENCY_FOLDERS = frozenset({"node_modules", "__pycache__", "site-packages", "venv", "vendor"})


class Found(Struct, frozen=True):
    folder: str
    #: SKILL.md as an agent sees it, and with every link resolved.
    path: str
    real: str
    #: Changes whenever the file may have.
    stamp: tuple[int, ...]

    def has_changed(self) -> bool:
        try:
            return _stamp(os.stat(self.path)) != self.stamp
        except OSError:
            return True


class Findings(Struct):
    skills: list[Found] = []
    #: The links and copies that we made.
    placed: list[Found] = []
    problems: list[Problem] = []
    #: Paths through links that lead to no skill now. One that appears there raises no file event.
    awaited: list[str] = []


def find_skills(root: Root, placed: Collection[str]) -> Findings:
    """Raises OSError when the root itself cannot be listed."""
    findings = Findings()
    depth = MAX_DEPTH if root.nested_for or root.origin in ("library", "path") else 1
    top = str(root.path)
    level = [(top, os.path.realpath(top))]
    seen, inside = {level[0][1]}, level[0][1] + os.sep
    budget = MAX_FOLDERS
    for _ in range(depth):
        deeper = []
        for parent, real_parent in level:
            try:
                children = _subfolders(parent, real_parent, findings)
            except OSError as error:
                if parent == top:
                    raise
                findings.problems.append(_unreadable(parent, error))
                continue
            for folder, real in children:
                if (budget := budget - 1) < 0:
                    message = f"{top} has over {MAX_FOLDERS:,} folders. The rest were skipped."
                    findings.problems.append(Problem(top, message))
                    return findings
                if _take(folder, real, root, placed, findings):
                    continue
                if not real.startswith(inside):
                    findings.awaited.append(folder)
                if real not in seen and os.path.basename(folder) not in _DEPENDENCY_FOLDERS:
                    seen.add(real)
                    deeper.append((folder, real))
        level = deeper
    return findings


def _subfolders(parent: str, real_parent: str, findings: Findings) -> list[tuple[str, str]]:
    with os.scandir(parent) as entries:
        shown = sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)
    folders = []
    for entry in shown:
        if entry.is_symlink():
            if os.path.isdir(entry.path):
                folders.append((entry.path, os.path.realpath(entry.path)))
            else:
                findings.awaited.append(entry.path)
        elif entry.is_dir():
            folders.append((entry.path, os.path.join(real_parent, entry.name)))
    return folders


def _take(
    folder: str, real_folder: str, root: Root, placed: Collection[str], findings: Findings
) -> bool:
    """Note the skill in this folder, or what is wrong with it. False if it holds none."""
    path = folder
    try:
        name = _skill_file(folder)
        if name is None:
            return False
        path, real = os.path.join(folder, name), os.path.join(real_folder, name)
        if os.path.islink(path):
            real = os.path.realpath(path)
        (path + real).encode()
        status = os.stat(real)
    except OSError as error:
        findings.problems.append(_unreadable(path, error))
        findings.awaited.append(path)
        return True
    except UnicodeEncodeError:
        shown = path.encode(errors="replace").decode()
        findings.problems.append(Problem(shown, f"The path {shown} is not UTF-8. Rename it."))
        return True
    if root.origin == "project" and not real.lower().endswith(".md"):
        # Else a cloned repository could have us show the model any private file.
        message = f"{path} links to a file that is not Markdown, so it was skipped."
        findings.problems.append(Problem(path, message))
        return True
    # Each scan meets the same paths, and would otherwise hold a second copy of them all.
    found = Found(sys.intern(folder), sys.intern(path), sys.intern(real), _stamp(status))
    (findings.placed if folder in placed else findings.skills).append(found)
    return True


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _skill_file(folder: str) -> str | None:
    if os.path.lexists(os.path.join(folder, "SKILL.md")):
        return "SKILL.md"
    return next((name for name in sorted(os.listdir(folder)) if name.lower() == "skill.md"), None)


def _unreadable(path: str, error: OSError) -> Problem:
    shown = path.encode(errors="replace").decode()
    return Problem(shown, f"Cannot read {shown}: {error.strerror}. It is skipped until fixed.")
