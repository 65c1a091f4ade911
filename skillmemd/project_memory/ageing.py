"""Moving what has grown old out of the state: stale active work, and the oldest decisions."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from skillmemd.project_memory import drift, knowledge, state
from skillmemd.project_memory.folder import Folder
from skillmemd.project_memory.markdown import BULLET, Document, redacted, safe_line
from skillmemd.project_memory.prose import ended, sentences
from skillmemd.project_memory.records import digest
from skillmemd.project_memory.scopes import ROOT, Scope
from skillmemd.project_memory.state import STATE

#: Work that has stood as active, unchanged, for this many tasks is not.
_ACTIVE_TASKS = 10
#: These newest decisions stay, however long the state is.
_DECISIONS_KEPT = 8
#: Lines freed beyond the limit, so that the knowledge base does not change with every decision.
_ROOM = 4
#: Earlier releases began a memory with such lines as its active work.
_SEEDED = re.compile(r"Commit of \d{4}-\d\d-\d\d: ")


def keep_active_work_current(
    folder: Folder, task: int, entry: str, commit: str, since: dict[int, int]
) -> None:
    """Name the last task and commit, and retire stale lines. `since` is kept current."""
    document = folder.document(STATE)
    kept = drift.tracked(document)
    items = [item for item in state.own_notes(document, state.ACTIVE) if item not in kept]
    ages = {digest(item.text): since.get(digest(item.text), task) for item in items}
    since.clear()
    since.update(ages)
    for item in items:
        if task - since[digest(item.text)] >= _ACTIVE_TASKS or _SEEDED.match(item.text):
            drift.move_out(folder, document.lines[item.start : item.end], task, "Replaced")

    def name_last_task(current: Document) -> None:
        line = f"- Last task ({task}): {safe_line(entry, 200)}"
        if commit and commit not in entry:
            line += f" Last commit: {ended(safe_line(commit, 100))}"
        ours = [at for at, text in enumerate(current.lines) if state.LAST_TASK.match(text)]
        if ours:
            current.rewrite(ours[0], line)
        elif sections := state.sections_of(current, state.ACTIVE):
            current.splice(sections[0].body, sections[0].body, [line])

    folder.edit(STATE, name_last_task)


def file_oldest_decisions(
    folder: Folder,
    scopes: Sequence[Scope],
    task: int,
    edit_knowledge: Callable[[str, Callable[[Document], object]], None],
) -> int:
    """Shorten a state that is too long. Returns how many decisions left it."""
    document = folder.document(STATE)
    wanted, leaving = state.excess(document) + _ROOM, []
    for item in state.own_notes(document, state.DECISIONS)[:-_DECISIONS_KEPT]:
        if wanted > 0:
            leaving.append(item)
            wanted -= item.end - item.start
    known = {
        f"{each.label(topic.title)}: {said}".casefold()
        for each in scopes
        if (base := folder.document(each.knowledge))
        for topic in knowledge.topics(base)
        if (said := sentences(knowledge.approach_of(base, topic), 2, 240))
    }
    if new := [item for item in leaving if item.text.casefold() not in known]:
        # Named after its content, so that two clones do not begin the same topic.
        title = safe_line(f"Earlier decisions, from “{sentences(new[0].text, 1, 60)}”", 100)
        points = [
            line if index > item.start or BULLET.match(line) else f"- {line}"
            for item in new
            for index, line in enumerate(
                redacted(document.lines[item.start : item.end]), item.start
            )
        ]
        edit_knowledge(ROOT.knowledge, partial(knowledge.add_points, name=title, lines=points))
    for item in leaving:
        drift.move_out(folder, document.lines[item.start : item.end], task, "Filed")
    return len(leaving)
