"""Telling the work done in a checkout from what a pull or a switch of branch brought."""

import re
from pathlib import Path
from typing import NamedTuple

from skillmemd.context.git import run_git
from skillmemd.project_memory.folder import NAME
from skillmemd.project_memory.inventory import ID_LENGTH, Changes, compare
from skillmemd.project_memory.records import Inventory, digest

_MOVES = 300
_COMMITS = 50
_TIMEOUT_S = 60
_MADE_HERE = re.compile(r"(commit( \((amend|initial)\))?|revert|cherry-pick):")


class Move(NamedTuple):
    """A line of HEAD's reflog."""

    commit: str
    at: int
    what: str


class Work(NamedTuple):
    #: All that differs on disk, which the map follows.
    on_disk: Changes
    #: What was done here, which the log tells.
    done: Changes
    #: Of the commits made here, oldest first.
    subjects: list[str]
    #: Whether git put other files in place.
    switched: bool = False


class _Commit(NamedTuple):
    subject: str
    #: By path, its ids before and after; empty where there is no file.
    files: dict[str, tuple[str, str]]


def read_reflog(checkout: Path) -> list[Move]:
    """The newest first."""
    options = ("-g", f"-{_MOVES}", "--date=unix", "--format=%H %gd %gs", "HEAD", "--")
    text = _git(checkout, "log", *options) if (checkout / ".git").exists() else ""
    rows = re.findall(r"^(\w+) \S*@\{(\d+)\} (.*)", text, re.MULTILINE)
    return [Move(commit, int(at), what) for commit, at, what in rows]


def position(moves: list[Move]) -> str:
    # One line is not enough: there and back within a second gives the same one twice.
    return f"{digest(repr(moves[:3])):x}"


def find_work(
    checkout: Path, earlier: Inventory | None, now: Inventory, moves: list[Move], since: float
) -> Work:
    """Without an `earlier` inventory, work is what is uncommitted or was committed `since`."""
    on_disk = compare(earlier, now) if earlier else Changes()
    if earlier and not (earlier.reflog and moves):
        return Work(on_disk, on_disk, [])
    marks = (
        at for at in range(len(moves) + 1) if earlier and position(moves[at:]) == earlier.reflog
    )
    count = next(marks, None)
    new = (
        moves[:count]
        if count is not None
        else [m for m in moves if not earlier and m.at >= int(since)]
    )
    own = [move for move in new if _MADE_HERE.match(move.what)]
    commits = _commits(checkout, [move.commit for move in own[:_COMMITS]][::-1])
    subjects = list(dict.fromkeys(commit.subject for commit in commits))
    befores = [*(move.commit for move in moves[1:]), ""]
    others = (
        move.commit != before for move, before in zip(new, befores, strict=False) if move not in own
    )
    if earlier and count is not None and not any(others):
        return Work(on_disk, on_disk, subjects)
    return Work(on_disk, _own_changes(checkout, earlier, now, commits), subjects, switched=True)


def _own_changes(
    checkout: Path, earlier: Inventory | None, now: Inventory, commits: list[_Commit]
) -> Changes:
    known = earlier.files if earlier else {}
    before: dict[str, str] = {}
    after: dict[str, str] = {}
    for commit in commits:
        for path, (old, new) in commit.files.items():
            before.setdefault(path, old)
            after[path] = new
    for row in _git(checkout, "status", "--porcelain", "-z", "--no-renames", "-uall").split("\0"):
        if (path := row[3:]) and not path.startswith(f"{NAME}/"):
            before.setdefault(path, "" if row[0] in "?A" else known.get(path, "committed"))
            after[path] = now.files.get(path, "")
    # What the last task saw already is not new, however git has moved it about.
    fresh = [path for path in after if not earlier or after[path] != known.get(path, "")]
    sides = ({path: ids[path] for path in fresh if ids[path]} for ids in (before, after))
    return compare(*(Inventory(files=files) for files in sides))


def _commits(checkout: Path, ids: list[str]) -> list[_Commit]:
    """Those that change something outside the memory."""
    options = ("--no-walk=unsorted", "--root", "--raw", "--no-abbrev", "--no-renames", "-z")
    text = _git(checkout, "log", *options, "--format=%x00%x00%s", *ids, "--") if ids else ""
    commits = []
    for block in re.split("\0{2,}", text):
        subject, _, raw = block.partition("\0")
        files = {
            path: (_short(old), _short(new))
            for old, new, path in re.findall(r":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)", raw)
            if not path.startswith(f"{NAME}/")
        }
        if files:
            commits.append(_Commit(subject, files))
    return commits


def _short(blob: str) -> str:
    return blob[:ID_LENGTH] if blob.strip("0") else ""


def _git(checkout: Path, *arguments: str) -> str:
    output = run_git(checkout, *arguments, timeout=_TIMEOUT_S) or b""
    return output.decode("utf-8", "backslashreplace")


def last_subject(checkout: Path) -> str:
    """Empty where there is no repository or no commit."""
    if not (checkout / ".git").exists():
        return ""
    return (run_git(checkout, "log", "-1", "--format=%s") or b"").decode(errors="replace").strip()
