"""Copies of state.md, every ten tasks."""

import re
from collections.abc import Collection

from skillmemd.project_memory.folder import Folder
from skillmemd.project_memory.markdown import redacted
from skillmemd.project_memory.state import STATE

INTERVAL = 10
LONG_INTERVAL = 50
RECENT = 3


def snapshots(folder: Folder) -> dict[int, str]:
    """By task number, the newest first."""
    matches = (re.fullmatch(r"state-t(\d{1,9})\.md", name) for name in folder.files())
    return dict(sorted(((int(match[1]), match[0]) for match in matches if match), reverse=True))


def retained(tasks: Collection[int]) -> set[int]:
    regular = sorted(task for task in tasks if task % INTERVAL == 0)
    long = [task for task in regular if task % LONG_INTERVAL == 0]
    # One at any other number was made by hand.
    return {*regular[-RECENT:], *long[-1:], *(task for task in tasks if task % INTERVAL)}


def take_if_due(folder: Folder, task: int) -> str:
    """Take this task's snapshot and drop the outdated ones. Returns its name if it is new."""
    if not task or task % INTERVAL:
        return ""
    name = "" if task in snapshots(folder) else f"state-t{task}.md"
    if name:
        copy = folder.document(STATE)
        if (clean := redacted(copy.lines)) != copy.lines:
            copy.splice(0, len(copy.lines), clean)
        folder.swap(name, None, copy.encode())
    present = snapshots(folder)
    for outdated in present.keys() - retained(present):
        folder.remove(present[outdated])
    return name
