"""Rebuilding a missing or corrupt file. Nothing that was there is thrown away."""

import os
import re
from collections.abc import Mapping, Sequence

from skillmemd.project_memory import state
from skillmemd.project_memory.drift import find_lost, tracked
from skillmemd.project_memory.folder import Folder
from skillmemd.project_memory.health import Finding
from skillmemd.project_memory.markdown import Document, safe_line, same_title

CORRUPT = "corrupt"
#: A file that was missing stays flagged for this many tasks.
_FLAGGED_TASKS = 10
_MISSING = re.compile(r"`([^`]+)` was missing after task (\d{1,9}) and was made again\.")
#: Every flag that we raise, and so may lower.
FLAGS = re.compile(
    rf"{_MISSING.pattern}"
    r"|A corrupt file is kept as `[^`]+`\. Take what you need, then delete it\."
    r"|`[^`]+` is of no clear kind\. Move it to scripts/, reference/ or templates/\."
)


def flags(
    folder: Folder, current: Document, task: int, missing: Sequence[str], unclear: Sequence[str]
) -> list[str]:
    """What needs a person now. Each flag is lowered once its cause is gone."""
    raised = (_MISSING.fullmatch(line.removeprefix("- ")) for line in current.lines)
    recent = {m[1]: int(m[2]) for m in raised if m and task - int(m[2]) < _FLAGGED_TASKS}
    recent |= dict.fromkeys(missing, task)
    return [
        *(
            f"A corrupt file is kept as {_quoted(name)}. Take what you need, then delete it."
            for name in folder.files(CORRUPT)
        ),
        *(
            f"{_quoted(n)} was missing after task {t} and was made again."
            for n, t in recent.items()
        ),
        *(
            f"{_quoted(name)} is of no clear kind. Move it to scripts/, reference/ or templates/."
            for name in unclear
        ),
    ]


def recover(folder: Folder, finding: Finding, task: int, fresh: Document | None) -> str:
    """Put `fresh`, or nothing, in a faulty file's place. Returns the sentence for the log."""
    name, damaged = finding.name, folder.read(finding.name)
    if damaged is None:
        if fresh:
            folder.swap(name, None, fresh.encode())
        return f"`{name}` was missing and was made again."
    copy = _keep_aside(folder, name, damaged, task)
    if finding.fault == "cut off":
        fresh = _mended(Document(damaged), fresh if name == state.STATE else None) or fresh
    if fresh:
        folder.swap(name, damaged, fresh.encode())
    elif folder.read(name) == damaged:
        folder.remove(name)
    return f"`{name}` was {finding.fault}. It is kept as `{copy}`" + (
        " and was rebuilt." if fresh else "."
    )


def state_from(past: Mapping[int, Document], task: int, resolved: Document) -> Document:
    """The latest snapshot, less what was resolved since; else bare headings."""
    if not past:
        return state.blank_state(task)
    latest = max(past)
    document = Document(past[latest].encode())
    still_open = {lost.item for lost in find_lost(Document(), {latest: document}, resolved)}
    for item in sorted(tracked(document).keys() - still_open, reverse=True):
        document.splice(item.start, item.end)
    state.set_counter(document, task)
    return document


def _mended(damaged: Document, whole: Document | None) -> Document | None:
    """The lines that survived, which are newer than a snapshot, then the sections that did not."""
    if damaged.ends_mid_line:
        damaged.splice(len(damaged.lines) - 1, len(damaged.lines))
    if not damaged.text.strip():
        return None
    if whole is None:
        return damaged
    kept = damaged.sections()
    for section in whole.sections():
        if section.level == 2:
            body = whole.lines[section.body : whole.trimmed(section.body, section.end)]
            own = next((each for each in kept if same_title(each.title, section.title)), None)
            if own is None:
                damaged.append([*whole.lines[section.start : section.body], *body])
            elif own is kept[-1] and damaged.trimmed(own.body, own.end) == own.body:
                damaged.splice(own.body, own.body, body)
    return damaged


def _keep_aside(folder: Folder, name: str, data: bytes, task: int) -> str:
    stem, suffix = os.path.splitext(name.replace("/", "-"))
    copy, number = f"{CORRUPT}/{stem}-after-t{task}{suffix}", 1
    while folder.read(copy) != data and not folder.swap(copy, None, data):
        number += 1
        copy = f"{CORRUPT}/{stem}-after-t{task}-{number}{suffix}"
    return copy


def _quoted(name: str) -> str:
    return f"`{safe_line(name.replace('`', ' '), 300)}`"
