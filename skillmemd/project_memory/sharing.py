"""What git sees of a memory."""

import re
from pathlib import Path
from typing import Literal

from skillmemd.context.git import run_git
from skillmemd.project_memory.folder import ATTRIBUTES, DESCRIPTIONS, MAX_BYTES, NAME, Folder, lasts
from skillmemd.project_memory.markdown import Document

#: Only the notes that last, nothing, or every file.
Sharing = Literal["shared", "local", "whole"]
IGNORE = ".gitignore"
UNTRACK = f"git rm -r -q --cached {NAME} && git add {NAME}"
_END = "# skillmem: end"
# This file ignores itself. Committed, it would vanish on an older branch and expose the rest.
_IGNORED = {
    "local": ["# skillmem: git sees nothing of this memory.", "*", _END],
    "shared": [
        "# skillmem: git sees only the notes that last.",
        "/*",
        *(f"!/{name}" for name in (ATTRIBUTES, DESCRIPTIONS, "sub/")),
        "/sub/*/*",
        *(
            f"!/{level}{name}"
            for level in ("", "sub/*/")
            for name in ("knowledge-base.md", "scripts/", "reference/", "templates/")
        ),
        _END,
    ],
}
_MERGED = [
    "# skillmem: a merge keeps what both sides added.",
    "knowledge-base.md merge=union",
    f"{DESCRIPTIONS} merge=union",
]


def sharing_of(folder: Folder) -> Sharing:
    ignored = folder.document(IGNORE).lines
    if _IGNORED["local"][0] in ignored:
        return "local"
    return "shared" if _IGNORED["shared"][0] in ignored or is_checked_out(folder) else "whole"


def is_checked_out(folder: Folder) -> bool:
    """Whether this branch has the shared notes. An older one has not."""
    return _MERGED[0] in folder.document(ATTRIBUTES).lines


def hide_from_git(folder: Folder, sharing: Sharing) -> None:
    def change(document: Document) -> None:
        lines, firsts = document.lines, [rules[0] for rules in _IGNORED.values()]
        start = next((at for at, line in enumerate(lines) if line in firsts), 0)
        end = lines.index(_END, start) + 1 if _END in lines[start:] else start
        # First, so that a rule of the user's below them wins.
        document.splice(start, end, _IGNORED[sharing])

    folder.edit(IGNORE, change)


def make_mergeable(folder: Folder) -> None:
    if not is_checked_out(folder):
        folder.edit(ATTRIBUTES, lambda document: document.append(_MERGED))


def tracked_files(root: Path) -> list[str]:
    """By their names in `.memory/`."""
    listed = run_git(root / NAME, "ls-files", "-z", timeout=30) or b""
    return listed.decode("utf-8", "replace").split("\0")[:-1]


def advice(checkout: Path, sharing: Sharing) -> list[str]:
    """What is left to do in git, if git sees more than the notes that last."""
    if not (checkout / ".git").exists():
        return []
    in_the_way = [name for name in tracked_files(checkout) if not lasts(name)]
    if sharing == "whole" and (in_the_way or run_git(checkout, "status", "--porcelain", NAME)):
        return [
            "git sees this whole memory, so each task leaves changes behind and clones conflict in "
            "the log. `skillmemctl memory init --shared` shows it only the notes that last."
        ]
    if sharing == "shared" and "state.md" in in_the_way:
        return [f"git still tracks the state and the log. Run `{UNTRACK}`, then commit."]
    return []


def bring_back_untracked(root: Path, folder: Folder) -> None:
    """Git deletes the files that a teammate stopped tracking. Take them from the commit before."""
    last = run_git(root, "log", "-1", "--diff-filter=D", "--format=%H", "--", f"{NAME}/state.md")
    commit = (last or b"").decode().strip()
    options = ("-1", "--no-renames", "--diff-filter=D", "--raw", "--no-abbrev", "--format=", "-z")
    rows = run_git(root, "log", *options, commit, "--", NAME) if commit else None
    deleted = (rows or b"").decode("utf-8", "replace")
    for blob, name in re.findall(rf":100\d+ \d+ (\w+) \w+ D\0{NAME}/([^\0]+)", deleted):
        if not lasts(name) and (data := run_git(root, "cat-file", "blob", blob, limit=MAX_BYTES)):
            folder.swap(name, None, data)
