"""What can be wrong with the memory files, found without changing them."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from skillmemd.context.root import checkout_at
from skillmemd.project_memory import logs, state
from skillmemd.project_memory.drift import RESOLVED_FILE
from skillmemd.project_memory.folder import DESCRIPTIONS, Folder, Unusable
from skillmemd.project_memory.markdown import Document
from skillmemd.project_memory.project_map import REMOVED_FILE
from skillmemd.project_memory.records import Shape, digest
from skillmemd.project_memory.scopes import Scope
from skillmemd.project_memory.snapshots import snapshots
from skillmemd.stamps import Stamp

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_CONTROL = re.compile("[\x01-\x08\x0e-\x1a\x7f-\x9f\udc80-\udcff]")
Fault = Literal["missing", "empty", "binary", "cut off", "conflict", "unusable"]


class Finding(NamedTuple):
    name: str
    fault: Fault
    message: str

    @property
    def blocks(self) -> bool:
        """Whether only the user can mend it."""
        return self.fault in ("conflict", "unusable")


def git_operation(root: Path) -> str:
    """The merge, rebase or the like that is under way; empty if none."""
    checkout = checkout_at(root)
    present = (
        n for file, n in _OPERATIONS.items() if checkout and (checkout.git_dir / file).exists()
    )
    return next(present, "")


def examine(
    folder: Folder, scopes: Sequence[Scope], known: Mapping[str, Shape]
) -> tuple[list[Finding], dict[str, Shape]]:
    """The faults, and the shapes of the files that have none."""
    required = [state.STATE, *(name for c in scopes for name in (c.map, c.knowledge))]
    history = [name for each in scopes for name in logs.live_logs(folder, each)]
    findings, shapes = [], {}
    for name in (
        *required,
        *snapshots(folder).values(),
        *history,
        RESOLVED_FILE,
        REMOVED_FILE,
        DESCRIPTIONS,
    ):
        try:
            status, shape = folder.status(name), known.get(name)
            if status is None:
                if name in required:
                    findings.append(Finding(name, "missing", f"`{name}` is missing."))
            elif shape and shape.stamp == Stamp.of(status):
                shapes[name] = shape
            elif finding := _finding(name, document := folder.document(name), shape):
                findings.append(finding)
            else:
                shapes[name] = _shape(document, status)
        except Unusable as error:
            findings.append(Finding(name, "unusable", str(error)))
    return findings, shapes


def examine_archives(folder: Folder, scopes: Sequence[Scope]) -> list[Finding]:
    """A cycle neither reads nor mends these, so only a check looks at them."""
    findings = []
    for name in (name for each in scopes for name in logs.archives(folder, each)):
        with suppress(Unusable):
            if finding := _finding(name, folder.document(name), None):
                findings.append(finding)
    return findings


def links(folder: Folder, scopes: Sequence[Scope]) -> list[str]:
    """The links that stand where we would read or write."""
    places = ["sub/", *(each.file(name) for each in scopes for name in ("", "logs/"))]
    return [
        place + name
        for place in places
        for name, status in folder.entries(place).items()
        if stat.S_ISLNK(status.st_mode)
    ]


def is_binary(document: Document) -> bool:
    text = document.text
    return "\0" in text or len(_CONTROL.findall(text)) > max(3, len(text) // 10)


def _finding(name: str, document: Document, shape: Shape | None) -> Finding | None:
    text = document.text
    fault: Fault
    if not text.strip():
        fault = "empty"
    elif is_binary(document):
        fault = "binary"
    elif marker := re.search(r"^(?:<{7}|>{7})(?: |$)", text, re.MULTILINE):
        line = text.count("\n", 0, marker.start()) + 1
        advice = f"`{name}` has conflict markers at line {line}. Resolve them by hand."
        return Finding(name, "conflict", advice)
    elif _cut_off(name, document, shape):
        fault = "cut off"
    else:
        return None
    return Finding(name, fault, f"`{name}` is {fault}.")


def _cut_off(name: str, document: Document, before: Shape | None) -> bool:
    """Whether the file lost its end. A person who deletes lines leaves whole lines behind."""
    torn = document.ends_mid_line
    if not document.decodes or (torn and "\udc80" <= document.lines[-1][-1] <= "\udcff"):
        return True
    if before is None:
        return name == state.STATE and torn and state.counter(document) is None
    lines, headings = [digest(line) for line in document.lines], _headings(document, torn)
    lost_headings = len(before.headings) - len(headings)
    if not torn:
        whole_start = lines == before.lines[: len(lines)]
        dangling = not document.lines[-1].strip() or document.lines[-1].startswith("#")
        return name == state.STATE and whole_start and dangling and lost_headings > 1
    blank = digest("")
    ending = next((line for line in reversed(before.lines) if line != blank), blank)
    if lines[-1] in before.lines or lines.count(ending) >= before.lines.count(ending):
        return False
    whole_start = lines[:-1] == before.lines[: len(lines) - 1]
    if before.ends_mid_line:
        # This editor writes no last newline, so the lack of one says little.
        return whole_start and lost_headings > 0
    if whole_start:
        return any(line != blank for line in before.lines[len(lines) :])
    return lost_headings > 0 and headings == before.headings[: len(headings)]


def _headings(document: Document, without_last_line: bool = False) -> list[int]:
    end = len(document.lines) - without_last_line
    return [digest(section.title) for section in document.sections() if section.start < end]


def _shape(document: Document, status: os.stat_result) -> Shape:
    lines = [digest(line) for line in document.lines]
    return Shape(Stamp.of(status), lines, _headings(document), document.ends_mid_line)
