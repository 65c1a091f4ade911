"""Keeping the maps true as files come, move and go. Each step can be run again after a kill."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from skillmemd.project_memory.describe import Describer
from skillmemd.project_memory.folder import NAME, Folder
from skillmemd.project_memory.inventory import Changes
from skillmemd.project_memory.layout import (
    FOLDER_LINES,
    MAP_LINES,
    ancestors,
    importance,
    parent_of,
    plan_entries,
    without_filler,
)
from skillmemd.project_memory.map_lines import (
    Entry,
    can_be_listed,
    entry_line,
    every_entry,
    insert_entries,
    read_entries,
    remove_entries,
)
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.records import Record, digest
from skillmemd.project_memory.scopes import ROOT, Scope, owner

REMOVED_FILE = "removed-files.md"
_REMOVED_HEADER = [
    "# Removed files",
    "",
    "Descriptions that someone wrote for files that are gone. Each returns with its file.",
    "",
]
#: However full a map is, a task's few new files are each worth a line.
_ALWAYS_ROOM = 20
_GENERATED_LENGTH = 600


class Maps:
    """`record` tells our lines and the agents' from a person's, and is kept current."""

    def __init__(
        self,
        folder: Folder,
        describer: Describer,
        scopes: Sequence[Scope],
        record: Record,
    ) -> None:
        self._folder = folder
        self._describer = describer
        self._files = describer.files
        self._scopes = scopes
        self._generated = record.generated
        self._described = record.described
        self._gone: set[str] = set()

    def lay_out(self, scope: Scope) -> None:
        """Plan the whole map afresh, around the lines that someone wrote."""
        paths = [
            path
            for top in (scope.folder, f"{NAME}/{scope.file('')}")
            if top or not scope.name
            for path in self._describer.under(top)
        ]
        others = tuple(
            prefix
            for each in self._scopes[1:]
            for prefix in (each.folder, f"{NAME}/{each.file('')}")
            if prefix and each != scope and not scope.folder.startswith(prefix)
        )
        own = {path for path in paths if not path.startswith(others)}

        def change(document: Document) -> None:
            ours = [e for e in self._entries(document, scope).values() if self._is_ours(e)]
            remove_entries(document, scope, ours)
            pointers = [each.folder for each in self._scopes if each.folder]
            wanted = [*self._plan(scope, own, MAP_LINES), *pointers * (scope == ROOT)]
            self._add(document, scope, wanted, {})

        self._folder.edit(scope.map, change)

    def recognise(self) -> None:
        """Count as ours the lines that we would write, as after a teammate's `memory init`."""
        for each in self._scopes:
            entries = self._entries(self._folder.document(each.map), each)
            for path in entries:
                if path in self._files or path.endswith(("/", "*")):
                    self._line(path, entries)

    def point_to(self, sub_projects: Iterable[Scope]) -> None:
        folders = [each.folder for each in sub_projects]
        self._folder.edit(ROOT.map, lambda document: self._add(document, ROOT, folders, {}))

    def apply(self, changes: Changes) -> None:
        self._gone = {*changes.deleted, *changes.moved}
        touched = {owner(self._scopes, path) for path in (*changes.paths, *changes.moved)}
        if self._gone:
            # A sub-project's files may have been described in the root's map.
            touched.add(ROOT)
        leaving = {each: self._leaving(each) for each in touched if self._gone}
        written = [e for entries in leaving.values() for e in entries if not self._is_ours(e)]
        went = {entry.path: _destination(entry.path, changes) for entry in written}
        moved = {old: new if can_be_listed(new) else "" for old, new in went.items()}
        # Every hand-written line reaches its new place before it leaves the old one.
        self._set_aside([entry for entry in written if not moved[entry.path]])
        returning = self._returning(changes)
        # Several descriptions may meet at one path, and each is someone's work.
        carried: dict[str, list[list[str]]] = defaultdict(list)
        for entry in written:
            if new := moved[entry.path]:
                carried[new].append(renamed := entry.renamed(new))
                if digest(entry.lines[0]) in self._described:
                    self._described.add(digest(renamed[0]))
        for entry in returning:
            carried[entry.path].append(entry.lines)
        arrivals: dict[Scope, list[str]] = defaultdict(list)
        for path in {*changes.added, *changes.moved.values(), *carried}:
            arrivals[owner(self._scopes, path)].append(path)
        for each, paths in arrivals.items():
            self._folder.edit(each.map, partial(self._admit, each, paths, carried))
        if returning:
            self._folder.edit(REMOVED_FILE, partial(self._drop, ROOT, returning))
        for each, entries in leaving.items():
            self._folder.edit(each.map, partial(self._drop, each, entries))
        for each in touched:
            if self._folder.edit(each.map, partial(self._refresh, each, changes)) > 2 * MAP_LINES:
                self.lay_out(each)

    def describe(self, scope: Scope, path: str, description: str) -> bool:
        """Give a path an agent's description. Says whether a person's kept its place above it."""
        line = entry_line(path, description)

        def change(document: Document) -> str:
            entry = self._entries(document, scope).get(path)
            if entry is None:
                insert_entries(document, scope, [(path, [line])])
            elif digest(entry.lines[0]) in self._generated | self._described:
                document.rewrite(entry.start, line)
            elif entry.lines[0] == line:
                return ""
            else:
                return self._add_note(document, entry, description)
            return line

        if written := self._folder.edit(scope.map, change):
            self._generated.discard(digest(written))
            self._described.add(digest(written))
        return written not in ("", line)

    def knows(self, path: str) -> bool:
        return path in self._files or (path.endswith("/") and bool(self._describer.under(path)))

    def written(self) -> list[Entry]:
        """The entries that a person or an agent wrote, or added to."""
        return [
            entry
            for each in self._scopes
            for entry in self._every_entry(self._folder.document(each.map), each)
            if not self._is_ours(entry)
        ]

    def replace_written(self, path: str, lines: list[str]) -> None:
        """Make `lines` all that the maps say of a path. With none, it speaks for itself again."""
        home = owner(self._scopes, path)

        def change(scope: Scope, document: Document) -> None:
            entries = self._every_entry(document, scope)
            remove_entries(document, scope, [entry for entry in entries if entry.path == path])
            if scope == home and (lines or self.knows(path)):
                self._add(document, scope, [path], {path: lines})

        for each in dict.fromkeys((home, ROOT)):
            self._folder.edit(each.map, partial(change, each))

    def _add_note(self, document: Document, entry: Entry, description: str) -> str:
        """Below the entry, in the place of an agent's earlier note that nobody has edited."""
        note, end = entry.note(description), entry.start + len(entry.lines)
        if note not in entry.lines:
            below = range(entry.start + 1, end)
            earlier = [at for at in below if digest(document.lines[at]) in self._described]
            if earlier:
                document.rewrite(earlier[0], note)
            else:
                document.splice(end, end, [note])
        return note

    def _entries(self, document: Document, scope: Scope) -> dict[str, Entry]:
        return read_entries(document, scope, self._files, self._gone)

    def _every_entry(self, document: Document, scope: Scope) -> list[Entry]:
        return every_entry(document, scope, self._files, self._gone)

    def _is_ours(self, entry: Entry) -> bool:
        return len(entry.lines) == 1 and digest(entry.lines[0]) in self._generated

    def _line(self, path: str, listed: Collection[str]) -> str:
        sub = next((each for each in self._scopes if each.folder == path), None)
        if sub:
            text = f"{self._describer.purpose(path)} Sub-project, mapped in `{sub.map}`."
        else:
            text = self._describer.entry(path, listed)
        self._generated.add(digest(line := entry_line(path, safe_line(text, _GENERATED_LENGTH))))
        return line

    def _plan(self, scope: Scope, paths: Collection[str], budget: int) -> list[str]:
        filed = [path for path in paths if path.startswith(f"{NAME}/")]
        project = [path for path in paths if not path.startswith(f"{NAME}/")]
        planned = plan_entries(project, scope.folder, budget)
        said = {path: self._describer.entry(path) for path in planned if path in self._files}
        # Words that two files share are a notice, or were copied and are true of only one.
        times = Counter(said.values())

        def is_mute(path: str) -> bool:
            return times[said.get(path, "*")] > 1 or self._describer.is_mute(path)

        return [
            *without_filler(planned, scope.folder, is_mute),
            *plan_entries(filed, f"{NAME}/{scope.file('')}", MAP_LINES),
        ]

    def _add(
        self,
        document: Document,
        scope: Scope,
        paths: Collection[str],
        carried: dict[str, list[str]],
    ) -> None:
        if not document.lines:
            document.append(scope.map_header())
        present = self._entries(document, scope)
        listed = {*present, *paths}
        new = [path for path in set(paths) if path not in present and can_be_listed(path)]
        rests = {path for path in new if path.endswith("*") and not carried.get(path)}
        new = [path for path in new if path not in rests or self._describer.entry(path, listed)]
        rows = [(path, carried.get(path) or [self._line(path, listed)]) for path in new]
        insert_entries(document, scope, rows)

    def _admit(
        self,
        scope: Scope,
        paths: list[str],
        carried: dict[str, list[list[str]]],
        document: Document,
    ) -> None:
        entries = self._entries(document, scope)
        described = {path: carried[path][0] for path in paths if path in carried}
        opened = {folder for path in entries for folder in ancestors(path)}
        uncovered = [
            path
            for path in paths
            if path not in entries
            and path not in carried
            and not self._covered(path, entries, opened)
        ]
        if len(uncovered) > _ALWAYS_ROOM:
            budget = max(MAP_LINES - len(entries), _ALWAYS_ROOM)
            uncovered = self._plan(scope, uncovered, budget)
        self._add(document, scope, [*described, *uncovered], described)
        for path in described:
            for lines in carried[path]:
                self._keep(document, scope, path, lines)

    def _keep(self, document: Document, scope: Scope, path: str, lines: list[str]) -> None:
        """See that a description is in a map that lists its file already."""
        if lines[0] in document.lines:
            below = document.lines.index(lines[0]) + 1
            document.splice(below, below, [n for n in lines[1:] if n not in document.lines[below:]])
        elif entry := self._entries(document, scope).get(path):
            document.splice(entry.start, entry.start + self._is_ours(entry), lines)
        else:
            insert_entries(document, scope, [(path, lines)])

    def _covered(self, path: str, entries: dict[str, Entry], opened: set[str]) -> bool:
        """Whether a line for a whole folder already stands for this file."""
        for folder in ancestors(path):
            if folder in entries and self._is_ours(entries[folder]):
                is_code = (
                    not importance(folder) and len(self._describer.under(folder)) <= FOLDER_LINES
                )
                return not is_code or self._describer.is_mute(path)
            if f"{folder}*" in entries:
                crowded = sum(parent_of(entry) == folder for entry in entries) > FOLDER_LINES
                return crowded or (folder == parent_of(path) and self._describer.is_mute(path))
            if folder in opened:
                return bool(importance(parent_of(path))) and self._describer.is_mute(path)
            if folder in entries:
                return True
        return False

    def _leaving(self, scope: Scope) -> list[Entry]:
        shrunk = {folder for path in self._gone for folder in ancestors(path)}
        return [
            entry
            for entry in self._every_entry(self._folder.document(scope.map), scope)
            if (path := entry.path) in self._gone
            or (
                path.removesuffix("*") in shrunk
                and not self._describer.under(path.removesuffix("*"))
            )
        ]

    def _drop(self, scope: Scope, gone: list[Entry], document: Document) -> None:
        # Someone may have edited a line since it was copied; that one stays.
        copied = [entry.lines for entry in gone]
        entries = self._every_entry(document, scope)
        remove_entries(document, scope, [e for e in entries if e.lines in copied])

    def _set_aside(self, entries: list[Entry]) -> None:
        def add(document: Document) -> None:
            if not document.lines:
                document.newline = self._folder.document(ROOT.map).newline
                document.append(_REMOVED_HEADER)
            for entry in entries:
                if not set(entry.lines) <= set(document.lines):
                    document.splice(len(document.lines), len(document.lines), entry.lines)

        if entries:
            self._folder.edit(REMOVED_FILE, add)

    def _returning(self, changes: Changes) -> list[Entry]:
        arrived = {*changes.added, *changes.moved.values()}
        arrived |= {folder for path in arrived for folder in ancestors(path)}
        entries = self._every_entry(self._folder.document(REMOVED_FILE), ROOT)
        return [entry for entry in entries if entry.path in arrived]

    def _refresh(self, scope: Scope, changes: Changes, document: Document) -> int:
        """Describe again what changed, where the words are ours. Returns how many are."""
        came_or_went = (*changes.added, *changes.moved.values(), *self._gone)
        folders = {folder for path in came_or_went for folder in ancestors(path)}
        stale = {*changes.changed, *folders, *(f"{folder}*" for folder in folders)}
        entries = self._entries(document, scope)
        ours = [entry for entry in entries.values() if self._is_ours(entry)]
        for entry in ours:
            if entry.path in stale:
                document.rewrite(entry.start, self._line(entry.path, entries))
        rests = (entry for entry in ours if entry.path in stale and entry.path.endswith("*"))
        empty = [entry for entry in rests if not self._describer.entry(entry.path, entries)]
        remove_entries(document, scope, empty)
        return len(ours) - (len(self._scopes) if scope == ROOT else 0)


def _destination(path: str, changes: Changes) -> str:
    """Where a file or a whole folder went; empty if it was deleted."""
    if not path.endswith("/"):
        return changes.moved.get(path, "")
    for old, new in changes.moved.items():
        if old.startswith(path) and new.endswith(rest := old[len(path) - 1 :]):
            return new[: -len(rest) + 1]
    return ""
