"""Each scope's chronological log, and its archive."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from skillmemd.project_memory.folder import Folder
from skillmemd.project_memory.markdown import Document, Section
from skillmemd.project_memory.scopes import Scope

ARCHIVE_INTERVAL = 50
STARTED = "Started the project memory."
COMMITTED = "Committed: "
_LOG = "logs/session-log.md"
_ENTRY = re.compile(r"(?:Task|Note after task) (\d{1,9})\b")
_ARCHIVE = re.compile(r"archive-t(\d{1,9})\.md$")


def live_logs(folder: Folder, scope: Scope) -> list[str]:
    names = folder.files(scope.file("logs"))
    return [name for name in names if name.endswith(".md") and not _ARCHIVE.search(name)]


def archives(folder: Folder, scope: Scope) -> list[str]:
    return [name for name in folder.files(scope.file("logs")) if _ARCHIVE.search(name)]


def last_task(folder: Folder, scopes: Iterable[Scope]) -> int:
    tasks = [0]
    for each in scopes:
        for name in folder.files(each.file("logs")):
            if archive := _ARCHIVE.search(name):
                tasks.append(int(archive[1]))
            elif name.endswith(".md"):
                # Not by sections: a fence left open by hand must not hide a number in use.
                text = folder.document(name).text
                tasks += map(int, re.findall(r"^#{1,3} Task (\d{1,9})\b", text, re.MULTILINE))
    return max(tasks)


def latest(folder: Folder, scopes: Iterable[Scope], count: int) -> list[tuple[str, list[str]]]:
    """The last tasks, newest first: each one's title and lines, and any commits noted since."""
    tasks: dict[int, tuple[str, list[str]]] = {}
    commits: list[tuple[int, list[str]]] = []
    for each in scopes:
        for name in live_logs(folder, each):
            log = folder.document(name)
            for task, entry in _entries(log):
                lines = [line for line in log.lines[entry.body : entry.end] if line.strip()]
                if entry.title.startswith("Task"):
                    tasks[task] = each.label(entry.title), lines
                elif lines and lines[0].startswith(COMMITTED):
                    commits.append((task, lines))
    for task, lines in commits:
        tasks.get(task, ("", []))[1].extend(lines)
    worth_telling = (tasks[task] for task in sorted(tasks, reverse=True))
    return [entry for entry in worth_telling if not "".join(entry[1]).startswith(STARTED)][:count]


def append(folder: Folder, scope: Scope, title: str, now: float, text: Sequence[str]) -> str:
    """Add an entry, and return the log's name. A lone log under another name is carried on."""
    existing = live_logs(folder, scope)
    undated = len(existing) == 1 and not re.search(r"\d|readme", existing[0].split("/")[-1].lower())
    name = existing[0] if undated else scope.file(_LOG)

    def add(document: Document) -> None:
        if not document.lines:
            document.append(scope.log_header())
        document.append([f"## {title} — {datetime.fromtimestamp(now):%Y-%m-%d}", *text])

    folder.edit(name, add)
    return name


def archive_if_due(folder: Folder, scopes: Iterable[Scope], task: int) -> None:
    if task % ARCHIVE_INTERVAL == 0:
        for each in scopes:
            for name in live_logs(folder, each):
                _archive(folder, name, each.file(f"logs/archive-t{task}.md"), task)


def _archive(folder: Folder, name: str, archive: str, task: int) -> None:
    log = folder.document(name)
    old = [_lines(log, entry) for at, entry in _entries(log) if at <= task - ARCHIVE_INTERVAL]

    def store(document: Document) -> None:
        if not document.lines:
            document.newline = log.newline
            document.append([f"# Log entries up to task {task - ARCHIVE_INTERVAL}"])
        stored = [_lines(document, entry) for _, entry in _entries(document)]
        for lines in old:
            if lines not in stored:
                document.append(lines)

    def drop(document: Document) -> None:
        for _, entry in reversed(_entries(document)):
            if _lines(document, entry) in old:
                document.splice(entry.start, entry.end)

    if old:
        # In this order a kill leaves an entry in both files, and the next run drops one.
        folder.edit(archive, store)
        folder.edit(name, drop)


def _entries(document: Document) -> list[tuple[int, Section]]:
    sections = (section for section in document.sections() if section.level == 2)
    return [(int(entry[1]), s) for s in sections if (entry := _ENTRY.match(s.title))]


def _lines(document: Document, entry: Section) -> list[str]:
    return document.lines[entry.start : document.trimmed(entry.start, entry.end)]
