"""What a session is told at its start: the newest first, within a fixed size."""

from contextlib import suppress
from itertools import zip_longest
from pathlib import Path

from skillmemd.project_memory import drift, logs, state
from skillmemd.project_memory.folder import Folder, Unusable, open_folder
from skillmemd.project_memory.health import is_binary
from skillmemd.project_memory.markdown import Document, redacted, safe_line
from skillmemd.project_memory.prose import ended
from skillmemd.project_memory.quoting import as_notes
from skillmemd.project_memory.scopes import read_scopes

#: The most characters in the whole message, and in the notes within it.
LIMIT = 4600
_NOTES_LIMIT = 3600
_TASKS = 3
_NEWEST_TASK, _LINE = 1500, 500
_OVERVIEW_REQUEST = (
    "This memory is new. Once you know the project, write its overview with memory_update_state "
    "and its main design decisions as topics with memory_knowledge."
)


def start_note(root: Path, warning: str = "", *, wants_overview: bool = False) -> str:
    document, tasks = Document(), []
    with suppress(Unusable), open_folder(root, lock=False) as folder:
        if not is_binary(current := folder.document(state.STATE)):
            document = Document("\n".join(redacted(current.lines)).encode("utf-8", "replace"))
        tasks = _tasks(folder)
    groups = {"Last tasks": tasks, **_groups(document)}
    kept = _fitted(groups)
    text = "\n".join(line for title in kept if kept[title] for line in (f"{title}:", *kept[title]))
    after = [
        "The notes are cut short here; memory_read gives the rest." * (kept != groups),
        "Keep notes with skillmem's memory_* tools, and end each task with memory_log.",
        _OVERVIEW_REQUEST if wants_overview else state.compression_request(document),
        safe_line(warning, 240),
    ]
    return "\n".join(filter(None, [text and as_notes(state.STATE, text), *after]))


def _tasks(folder: Folder) -> list[str]:
    entries = logs.latest(folder, read_scopes(folder), _TASKS)
    texts = (
        "\n".join([f"{title}:", *map(ended, lines[:-1]), *lines[-1:]]) for title, lines in entries
    )
    return [f"- {safe_line(text, _LINE if at else _NEWEST_TASK)}" for at, text in enumerate(texts)]


def _groups(document: Document) -> dict[str, list[str]]:
    """Every note under a title. New lines are added at the end of a section."""
    kinds, closed = drift.tracked(document), drift.closed_notes(document)
    for kind in (state.ATTENTION, state.ACTIVE, state.SHIFTS, state.OVERVIEW, state.SUB_PROJECTS):
        kinds = dict.fromkeys(state.own_notes(document, kind), kind) | kinds
    newest_first = (state.THREADS, state.DECISIONS, state.SHIFTS)
    order = (state.ATTENTION, state.ACTIVE, *newest_first, state.OVERVIEW, state.SUB_PROJECTS)
    groups: dict[str, list[str]] = {kind.title: [] for kind in order}
    sections = document.sections(labels=True)
    for item in state.notes(document):
        if item not in closed:
            above = [s.title for s in sections if s.body <= item.start < s.end and s.level > 1]
            title = kinds[item].title if item in kinds else "".join(above[-1:]) or "Notes"
            lines = groups.setdefault(safe_line(title, 60), [])
            line = f"- {safe_line(item.text, 2 * _LINE)}"
            lines.insert(0 if kinds.get(item) in newest_first else len(lines), line)
    return groups


def _fitted(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    """The groups take turns, so that no long one crowds out the first lines of another."""
    kept: dict[str, list[str]] = {title: [] for title in groups}
    room = _NOTES_LIMIT
    for place, lines in enumerate(zip_longest(*groups.values())):
        for title, line in zip(groups, lines, strict=True):
            size = len(line or "") + 1 + (0 if place else len(title) + 2)
            if line and len(kept[title]) == place and size <= room:
                kept[title].append(line)
                room -= size
    return kept
