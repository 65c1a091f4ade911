"""The bookkeeping after a finished task."""

from pathlib import Path

from msgspec import Struct

from skillmemd.paths import Paths
from skillmemd.project_memory import downloads, logs, state
from skillmemd.project_memory.inventory import Changes, compare
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.open_memory import OpenMemory, restorations, writing
from skillmemd.project_memory.scopes import FOLDER_LINE, Scope, main_owner, named
from skillmemd.project_memory.seeds import seed_knowledge, status_line
from skillmemd.project_memory.state import STATE
from skillmemd.project_memory.subprojects import can_be_named, find_sub_projects, marked_folders

SUMMARY_LENGTH = 2000


class Cycled(Struct, frozen=True):
    task: int
    #: False for a turn with no summary and no change.
    counted: bool
    #: The log that took the entry, and the entry's text.
    log: str = ""
    entry: str = ""
    snapshot: str = ""
    routed: dict[str, str] = {}
    restored: list[str] = []
    notes: list[str] = []


def run_cycle(
    paths: Paths,
    root: Path,
    now: float,
    summary: str = "",
    sub_project: str = "",
    fallback: str = "",
) -> Cycled:
    """`fallback` is the entry for a turn that is known to be a task, should no change show."""
    with writing(paths, root, now) as memory:
        chosen = named(memory.scopes, sub_project) if sub_project else None
        routed = downloads.route(memory.folder, memory.scopes)
        inventory = memory.inventory
        changes = compare(memory.earlier, inventory) if memory.earlier else Changes()
        if changes:
            _follow_sub_projects(memory, changes)
            memory.maps.apply(changes)
        restored = memory.correct_drift()
        memory.flag()
        aside = [f"Filed `{old}` as `{new}`." for old, new in routed.items()]
        aside += restorations(restored)
        said = safe_line(summary or ("" if changes else fallback), SUMMARY_LENGTH)
        if len(said) >= SUMMARY_LENGTH - 1:
            memory.notes.append(f"The summary was cut at {SUMMARY_LENGTH} characters.")
        log = entry = snapshot = ""
        if said or changes:
            memory.task += 1
            lines = [safe_line(text, 1000) for text in (changes.sentence(), *aside) if text]
            lines = [said, *lines] if said else lines
            scope = chosen or main_owner(memory.scopes, changes.paths)
            # The entry is the commit point: the counter is derived from it after a kill.
            log = logs.append(memory.folder, scope, f"Task {memory.task}", now, lines)
            entry, snapshot = "\n".join(lines), memory.close_task()
        elif aside:
            memory.note(aside)
        if changes or inventory != memory.earlier:
            memory.records.save(inventory)
        request = state.compression_request(memory.folder.document(STATE))
        notes = [*memory.notes, *filter(None, [request])]
        return Cycled(memory.task, bool(log), log, entry, snapshot, routed, restored, notes)


def _follow_sub_projects(memory: OpenMemory, changes: Changes) -> None:
    """A sub-project that moved keeps its scope, and a new one gets its own."""
    moved = []
    for index, each in enumerate(memory.scopes):
        for old, new in changes.moved.items() if each.folder else ():
            if f"{next(iter(marked_folders([old])), '')}/" == each.folder and "/" in new:
                memory.scopes[index] = _relocate(memory, each, new.rpartition("/")[0] + "/")
                moved.append(memory.scopes[index])
                break
    found = find_sub_projects(
        memory.root, marked_folders(changes.added, memory.inventory.files), memory.scopes
    )
    memory.scopes.extend(found)
    for each in found:
        memory.maps.lay_out(each)
        knowledge = seed_knowledge(memory.describer, each, memory.scopes)
        memory.folder.swap(each.knowledge, None, knowledge.encode())
    if found or moved:
        memory.maps.point_to([*found, *moved])
        lines = [status_line(memory.describer, each) for each in found]
        memory.folder.edit(STATE, lambda document: state.add(document, state.SUB_PROJECTS, lines))


def _relocate(memory: OpenMemory, scope: Scope, folder: str) -> Scope:
    def rename(document: Document) -> None:
        for index, line in enumerate(document.lines):
            if FOLDER_LINE.match(line) or line.startswith(f"- {scope.name} (`"):
                document.rewrite(index, line.replace(f"`{scope.folder}`", f"`{folder}`", 1))

    if not can_be_named(folder):
        return scope
    for name in (STATE, scope.map):
        memory.folder.edit(name, rename)
    return scope._replace(folder=folder)
