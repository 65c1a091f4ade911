"""The lines of a project-map.md: ``- `path` — What it does. Usage: ...``."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from skillmemd.project_memory.layout import importance, parent_of
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.redaction import redact
from skillmemd.project_memory.scopes import Scope

_ENTRY = re.compile(r"\s*[-*+] +[*\[]{0,2}`([^`]+)`")
_TOP = "Top level"
_DESCRIPTION_LENGTH = 2100


class Entry(NamedTuple):
    #: From the project's root, however the line spells it.
    path: str
    start: int
    #: With any notes nested below it.
    lines: list[str]

    def renamed(self, path: str) -> list[str]:
        first = re.sub(r"`[^`]+`", lambda _: f"`{path}`", self.lines[0], count=1)
        # The usage is likely to name the file too.
        old = rf"(?<=[ `])(\./)?{re.escape(self.path)}(?=[ `]|$)"
        return [re.sub(old, lambda match: (match[1] or "") + path, first), *self.lines[1:]]

    def note(self, description: str) -> str:
        """A line to nest below this one."""
        indent = self.lines[0][: _indent(self.lines[0])]
        return f"{indent}  - From an agent: {safe_line(description, _DESCRIPTION_LENGTH)}"


def can_be_listed(path: str) -> bool:
    return path.isprintable() and "`" not in path and "\\x" not in path and redact(path) == path


def entry_line(path: str, description: str) -> str:
    return f"- `{path}` — {safe_line(description, _DESCRIPTION_LENGTH)}".removesuffix(" — ")


def read_entries(document: Document, scope: Scope, *known: Collection[str]) -> dict[str, Entry]:
    """By path, the first entry for it."""
    entries: dict[str, Entry] = {}
    for entry in every_entry(document, scope, *known):
        entries.setdefault(entry.path, entry)
    return entries


def every_entry(document: Document, scope: Scope, *known: Collection[str]) -> list[Entry]:
    """`known` files tell a path that a person wrote from the sub-project's own folder."""
    entries: list[Entry] = []
    last: Entry | None = None
    for index, line in enumerate(document.lines):
        if index not in document.literal and (match := _ENTRY.match(line)):
            path = match[1].removeprefix("./")
            if not path.startswith(scope.folder) or not scope.folder:
                bases = (scope.folder, "", f".memory/{scope.file('')}")
                spellings = (b + path for b in bases if any(b + path in files for files in known))
                path = next(spellings, path)
            last = Entry(path, index, [line])
            entries.append(last)
        elif last and line.strip() and _indent(line) > _indent(last.lines[0]):
            last.lines.append(line)
        else:
            last = None
    return entries


def insert_entries(document: Document, scope: Scope, new: Sequence[tuple[str, list[str]]]) -> None:
    """Put each beside the entries of its folder, or else under a new heading."""
    for folder in sorted({parent_of(path) for path, _ in new}):
        group = sorted(
            (item for item in new if parent_of(item[0]) == folder), key=lambda i: _order(i[0])
        )
        entries = read_entries(document, scope).values()
        siblings = [entry for entry in entries if parent_of(entry.path) == folder]
        if not siblings:
            _add_section(document, scope, folder, [row for _, rows in group for row in rows])
            continue
        end = siblings[-1].start + len(siblings[-1].lines)
        places = [
            (next((e.start for e in siblings if _order(e.path) > _order(path)), end), order, lines)
            for order, (path, lines) in enumerate(group)
        ]
        for index, _, lines in sorted(places, reverse=True):
            document.splice(index, index, lines)


def remove_entries(document: Document, scope: Scope, gone: Collection[Entry]) -> None:
    for entry in sorted(gone, key=lambda entry: -entry.start):
        document.splice(entry.start, entry.start + len(entry.lines))
    for folder in {parent_of(entry.path) for entry in gone}:
        document.drop_if_empty(_title(scope, folder))


def _add_section(document: Document, scope: Scope, folder: str, rows: list[str]) -> None:
    title = _title(scope, folder)
    sections = [section for section in document.sections() if section.level == 2]
    if own := next((section for section in sections if section.title == title), None):
        document.add_to(own, rows)
        return
    later = (
        section.start
        for section in sections
        if section.title.endswith("/") and _place(section.title) > _place(title)
    )
    document.insert_block(next(later, len(document.lines)), [f"## {title}", "", *rows])


def _place(title: str) -> tuple[int, bool, str]:
    return -1 if title == _TOP else importance(title), title.startswith("."), title


def _title(scope: Scope, folder: str) -> str:
    return _TOP if folder == scope.folder else folder or "/"


def _order(path: str) -> tuple[bool, bool, bool, str]:
    leaf = path[len(parent_of(path)) :].casefold()
    return leaf == "*", not leaf.startswith("readme."), leaf.startswith("."), leaf


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
