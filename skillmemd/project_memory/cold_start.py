"""`memory init`: start a project's memory, or take over the one that is there."""

import os
from importlib.resources import files
from pathlib import Path

from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory import logs, snapshots
from skillmemd.project_memory.approvals import approve
from skillmemd.project_memory.folder import NAME, open_folder
from skillmemd.project_memory.open_memory import OpenMemory, refuse_during_merge
from skillmemd.project_memory.phrases import counted
from skillmemd.project_memory.records import Record
from skillmemd.project_memory.scopes import ROOT
from skillmemd.project_memory.seeds import seed_knowledge, seed_state
from skillmemd.project_memory.state import STATE
from skillmemd.project_memory.subprojects import find_sub_projects, marked_folders

SKILL = "project-memory"


class Started(Struct, frozen=True):
    path: str
    #: False where a memory was there already.
    created: bool
    task: int
    files: int
    sub_projects: list[str]
    #: What `memory check` would say of a memory that was taken over.
    problems: list[str]


def initialise(paths: Paths, root: Path, now: float) -> Started:
    refuse_during_merge(root)
    made = not os.path.lexists(root / NAME)
    try:
        if made:
            (root / NAME).mkdir(exist_ok=True)
    except OSError as error:
        raise SkillmemError(
            f"Cannot create {root / NAME}: {error.strerror}. Fix that first."
        ) from None
    try:
        return _start(paths, root, now)
    except SkillmemError:
        if made and not os.listdir(root / NAME):
            (root / NAME).rmdir()
        raise


def _start(paths: Paths, root: Path, now: float) -> Started:
    with open_folder(root, lock=True) as folder:
        memory = OpenMemory(paths, root, folder, now)
        faults = {finding.name: finding.fault for finding in memory.findings()}
        has_history = snapshots.snapshots(folder) or logs.last_task(folder, memory.scopes)
        cold = faults.get(STATE) in ("missing", "empty") and not has_history
        if cold:
            memory.record = Record()
            _seed(memory)
        if cold or memory.earlier is None:
            memory.records.save(memory.inventory)
        problems = memory.findings()
        if not any(finding.blocks for finding in problems):
            memory.task = memory.highest_task()
            if not cold:
                memory.maps.recognise()
            memory.remember()
        approve(paths, root)
        _install_skill(paths)
        return Started(
            path=str(folder.path),
            created=cold,
            task=memory.task,
            files=len(memory.inventory.files),
            sub_projects=[each.name for each in memory.scopes[1:]],
            problems=[finding.message for finding in problems],
        )


def _seed(memory: OpenMemory) -> None:
    folder, describer = memory.folder, memory.describer
    marked = marked_folders(describer.files, describer.files)
    memory.scopes.extend(find_sub_projects(memory.root, marked, memory.scopes))
    for each in memory.scopes:
        memory.maps.lay_out(each)
        if not (before := folder.read(each.knowledge)) or not before.strip():
            knowledge = seed_knowledge(describer, each, memory.scopes)
            folder.swap(each.knowledge, before, knowledge.encode())
    # Until the state exists, another `memory init` starts cold again and fills what is missing.
    folder.swap(STATE, folder.read(STATE), seed_state(describer, memory.scopes).encode())
    count = len(memory.scopes) - 1
    parts = f" in {counted(count, 'sub-project')} and the root" if count else ""
    entry = f"Started the project memory. Files mapped: {len(describer.files):,}{parts}."
    logs.append(folder, ROOT, "Task 1", memory.now, [entry])


def _install_skill(paths: Paths) -> None:
    """Into the library, from where it is placed and routed like any other. An edit is kept."""
    target = paths.library / SKILL / "SKILL.md"
    if not os.path.lexists(target):
        write_atomic(
            target, (files("skillmemd.project_memory") / "skill" / "SKILL.md").read_bytes()
        )
