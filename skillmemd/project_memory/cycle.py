"""The bookkeeping after a finished task."""

from pathlib import Path

from msgspec import Struct

from skillmemd.paths import Paths
from skillmemd.project_memory import downloads, logs, state
from skillmemd.project_memory.compartments import FOLDER_LINE, Compartment, main_owner, named
from skillmemd.project_memory.desk import Desk, restorations, writing
from skillmemd.project_memory.inventory import Changes, compare
from skillmemd.project_memory.markdown import Document, safe_line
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
    with writing(paths, root, now) as desk:
        chosen = named(desk.compartments, sub_project) if sub_project else None
        routed = downloads.route(desk.folder, desk.compartments)
        inventory = desk.inventory
        changes = compare(desk.earlier, inventory) if desk.earlier else Changes()
        if changes:
            _follow_sub_projects(desk, changes)
            desk.maps.apply(changes)
        restored = desk.correct_drift()
        desk.flag()
        aside = [f"Filed `{old}` as `{new}`." for old, new in routed.items()]
        aside += restorations(restored)
        said = safe_line(summary or ("" if changes else fallback), SUMMARY_LENGTH)
        if len(said) >= SUMMARY_LENGTH - 1:
            desk.notes.append(f"The summary was cut at {SUMMARY_LENGTH} characters.")
        log = entry = snapshot = ""
        if said or changes:
            desk.task += 1
            lines = [safe_line(text, 1000) for text in (changes.sentence(), *aside) if text]
            lines = [said, *lines] if said else lines
            compartment = chosen or main_owner(desk.compartments, changes.paths)
            # The entry is the commit point: the counter is derived from it after a kill.
            log = logs.append(desk.folder, compartment, f"Task {desk.task}", now, lines)
            entry, snapshot = "\n".join(lines), desk.close_task()
        elif aside:
            desk.note(aside)
        if changes or inventory != desk.earlier:
            desk.records.save(inventory)
        request = state.compression_request(desk.folder.document(STATE))
        notes = [*desk.notes, *filter(None, [request])]
        return Cycled(desk.task, bool(log), log, entry, snapshot, routed, restored, notes)


def _follow_sub_projects(desk: Desk, changes: Changes) -> None:
    """A sub-project that moved keeps its compartment, and a new one gets its own."""
    moved = []
    for index, each in enumerate(desk.compartments):
        for old, new in changes.moved.items() if each.folder else ():
            if f"{next(iter(marked_folders([old])), '')}/" == each.folder and "/" in new:
                desk.compartments[index] = _relocate(desk, each, new.rpartition("/")[0] + "/")
                moved.append(desk.compartments[index])
                break
    found = find_sub_projects(
        desk.root, marked_folders(changes.added, desk.inventory.files), desk.compartments
    )
    desk.compartments.extend(found)
    for each in found:
        desk.maps.lay_out(each)
        knowledge = seed_knowledge(desk.describer, each, desk.compartments)
        desk.folder.swap(each.knowledge, None, knowledge.encode())
    if found or moved:
        desk.maps.point_to([*found, *moved])
        lines = [status_line(desk.describer, each) for each in found]
        desk.folder.edit(STATE, lambda document: state.add(document, state.SUB_PROJECTS, lines))


def _relocate(desk: Desk, compartment: Compartment, folder: str) -> Compartment:
    def rename(document: Document) -> None:
        for index, line in enumerate(document.lines):
            if FOLDER_LINE.match(line) or line.startswith(f"- {compartment.name} (`"):
                document.rewrite(index, line.replace(f"`{compartment.folder}`", f"`{folder}`", 1))

    if not can_be_named(folder):
        return compartment
    for name in (STATE, compartment.map):
        desk.folder.edit(name, rename)
    return compartment._replace(folder=folder)
