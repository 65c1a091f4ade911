"""descriptions.md: the lines of the maps that someone wrote, in the one file that git sees."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from skillmemd.project_memory.folder import DESCRIPTIONS, Folder
from skillmemd.project_memory.map_lines import Entry, entry_line, every_entry, read_entries
from skillmemd.project_memory.markdown import Document, redacted
from skillmemd.project_memory.project_map import Maps
from skillmemd.project_memory.records import digest
from skillmemd.project_memory.scopes import ROOT

# With a line that never changes on each side of it, an entry merges apart from its neighbours.
_TITLE = "# Descriptions"
_FOOT = "<!-- What people and agents wrote about files. skillmem copies it into the maps. -->"


def reconcile(folder: Folder, maps: Maps, agreed: dict[int, int], *, export: bool) -> None:
    """Carry each change to the other side; to descriptions.md only with `export`.

    `agreed` tells which side changed, and is kept current.
    """
    shared = _by_path(every_entry(folder.document(DESCRIPTIONS), ROOT))
    written = _by_path(maps.written())
    for path in sorted({*shared, *written}):
        theirs, ours, key = shared.get(path, []), written.get(path, []), digest(path)
        if theirs == ours:
            agreed[key] = _digest(ours)
        elif not ours and not maps.knows(path):
            # The line of a deleted file waits for it. That of a moved one has its new path.
            if export and any(_words(theirs) == _words(lines) for lines in written.values()):
                folder.edit(DESCRIPTIONS, partial(put, path, []))
                agreed.pop(key, None)
        elif not ours or _digest(ours) == agreed.get(key):
            maps.replace_written(path, theirs)
            agreed[key] = _digest(theirs)
        elif export:
            if theirs and _digest(theirs) != agreed.get(key):
                ours = [*theirs, *(line for line in ours if line not in theirs)]
                maps.replace_written(path, ours)
            folder.edit(DESCRIPTIONS, partial(put, path, ours))
            agreed[key] = _digest(ours)


def add(path: str, text: str, described: set[int], document: Document) -> None:
    """An agent's description. It replaces only an agent's, whose digests are `described`."""
    line = entry_line(path, text)
    entry = read_entries(document, ROOT).get(path)
    if entry and digest(entry.lines[0]) not in described and entry.lines[0] != line:
        line = entry.note(text)
    kept = (
        [old for old in entry.lines if digest(old) not in described and old != line]
        if entry
        else []
    )
    put(path, [*kept, line] if line[0] == " " else [line, *kept], document)
    described.add(digest(line))


def put(path: str, lines: list[str], document: Document) -> None:
    """Make `lines` the description of `path`. Sorted, two clones' additions seldom meet."""
    if not document.lines:
        document.append([_TITLE, "", _FOOT])
    for entry in reversed(every_entry(document, ROOT)):
        if entry.path == path:
            end = entry.start + len(entry.lines)
            document.splice(entry.start, end + (document.lines[end : end + 1] == [""]))
    if lines:
        later = [entry.start for entry in every_entry(document, ROOT) if entry.path > path]
        feet = [at for at, line in enumerate(document.lines) if line == _FOOT]
        document.insert_block(min([*later, *feet], default=len(document.lines)), lines)


def _by_path(entries: Iterable[Entry]) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        lines[entry.path] += redacted(entry.renamed(entry.path))
    return dict(lines)


def _words(lines: list[str]) -> str:
    return lines[0].partition(" — ")[2].partition(" Usage: ")[0]


def _digest(lines: list[str]) -> int:
    return digest("\n".join(lines))
