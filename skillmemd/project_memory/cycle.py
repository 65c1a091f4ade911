"""The bookkeeping after a finished task."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.paths import Paths
from skillmemd.project_memory import ageing, downloads, logs, state
from skillmemd.project_memory.approvals import Place
from skillmemd.project_memory.git_work import Work, find_work, last_subject, position, read_reflog
from skillmemd.project_memory.inventory import Changes, take_inventory
from skillmemd.project_memory.markdown import Document, safe_line
from skillmemd.project_memory.open_memory import OpenMemory, restorations, writing
from skillmemd.project_memory.phrases import listed
from skillmemd.project_memory.prose import ended, prose_of, sentences
from skillmemd.project_memory.records import Inventory, Records
from skillmemd.project_memory.scopes import FOLDER_LINE, Scope, main_owner, named
from skillmemd.project_memory.seeds import seed_knowledge, status_line
from skillmemd.project_memory.state import STATE
from skillmemd.project_memory.subprojects import can_be_named, find_sub_projects, marked_folders

SUMMARY_LENGTH = 2000
_EXCERPT = 450
_SUBJECTS = 6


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


class Turn(Struct, frozen=True):
    """What is known of a task besides the disk."""

    summary: str = ""
    sub_project: str = ""
    #: The agent's last message, where the log may quote it.
    reply: str = ""
    #: The entry for a turn that is known to be a task, should no change show.
    fallback: str = ""


def run_cycle(paths: Paths, place: Place, now: float, turn: Turn, *, asked: bool = True) -> Cycled:
    with writing(paths, place, now, asked=asked) as memory:
        chosen = named(memory.scopes, turn.sub_project) if turn.sub_project else None
        routed = downloads.route(memory.folder, memory.scopes) if memory.may_change_lasting else {}
        work, save_inventory = _find_work(paths, memory)
        said = safe_line(turn.summary or ("" if work.done else turn.fallback), SUMMARY_LENGTH)
        if len(said) >= SUMMARY_LENGTH - 1:
            memory.notes.append(f"The summary was cut at {SUMMARY_LENGTH} characters.")
        is_task = bool(said or work.done)
        if memory.sharing == "whole" and work.switched and not (is_task or routed):
            # Git sees the maps, so they wait for the next task.
            return Cycled(memory.task, False, notes=memory.notes)
        if place.checkout == place.root:
            if work.on_disk:
                _follow_sub_projects(memory, work.on_disk)
                memory.maps.apply(work.on_disk)
            memory.share_descriptions()
        restored = memory.correct_drift()
        memory.flag()
        aside = [f"Filed `{old}` as `{new}`." for old, new in routed.items()]
        aside += restorations(restored)
        commits = ended(f"{logs.COMMITTED}{listed(work.subjects, _SUBJECTS, '; ')}") * bool(
            work.subjects
        )
        quote = "" if turn.summary else excerpt(turn.reply)
        log = entry = snapshot = ""
        if is_task:
            memory.task += 1
            rest = (commits, work.done.sentence(), quote, *aside)
            lines = list(filter(None, [said, *(safe_line(text, 1000) for text in rest)]))
            scope = chosen or main_owner(memory.scopes, work.done.paths)
            # The entry is the commit point: the counter is derived from it after a kill.
            log = logs.append(memory.folder, scope, f"Task {memory.task}", now, lines)
            ageing.keep_active_work_current(
                memory.folder,
                memory.task,
                lines[0],
                last_subject(memory.checkout),
                memory.record.active,
            )
            entry, snapshot = "\n".join(lines), memory.close_task()
        else:
            if commits and memory.sharing != "whole":
                memory.note(list(filter(None, [commits, quote])))
            if aside:
                memory.note(aside)
        save_inventory()
    return Cycled(memory.task, is_task, log, entry, snapshot, routed, restored, memory.notes)


def excerpt(reply: str) -> str:
    """The start of a message and its end, where decisions and next steps mostly stand."""
    text = " ".join(prose_of(reply))
    if len(text) > _EXCERPT:
        tail = text[-_EXCERPT * 2 // 3 :]
        cut = re.search(r"[.!?。] (?=.{40})", tail) or re.search(" ", tail)
        text = f"{sentences(text, 2, _EXCERPT // 3)} […] {tail[cut.end() if cut else 0 :]}"
    return text and f"The agent said: {text}"


def _find_work(paths: Paths, memory: OpenMemory) -> tuple[Work, Callable[[], None]]:
    """What was done in the checkout, and how to remember that it has been seen."""
    if memory.checkout == memory.root:
        records, moves, now = memory.records, memory.reflog, memory.inventory
        earlier = memory.earlier
        baseline: Inventory | None = earlier or now
    else:
        records, moves = Records(paths, memory.checkout), read_reflog(memory.checkout)
        earlier = baseline = records.load(Inventory)
        now = replace(take_inventory(memory.checkout, lambda: earlier, ()), reflog=position(moves))
    work = find_work(memory.checkout, baseline, now, moves, memory.record.since or memory.now)
    return work, lambda: records.save(now) if now != earlier else None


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
        # A teammate who pulled the same sub-project would write the same file.
        if not memory.in_git:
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
