"""`memory init`: start a project's memory, or take over the one that is there."""

import os
from contextlib import suppress
from importlib.resources import files

from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.project_memory import knowledge, logs, sharing, snapshots
from skillmemd.project_memory.approvals import Place, approve
from skillmemd.project_memory.folder import NAME
from skillmemd.project_memory.open_memory import OpenMemory, open_place, refuse_during_merge
from skillmemd.project_memory.phrases import counted
from skillmemd.project_memory.records import Record
from skillmemd.project_memory.scopes import ROOT
from skillmemd.project_memory.seeds import seed_knowledge, seed_state
from skillmemd.project_memory.sharing import Sharing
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
    sharing: Sharing
    #: Whether the log quotes an agent's last message. None until the user has said.
    excerpts: bool | None
    #: What the user should do in git.
    advice: list[str]
    #: The agents that may call the memory tools without asking, and the others that could.
    approved_in: list[str] = []
    approvable_in: list[str] = []


def initialise(paths: Paths, place: Place, now: float, wanted: Sharing | None = None) -> Started:
    """Unless `wanted` says otherwise, a new memory is shared and an existing one stays as it is."""
    refuse_during_merge(place.checkout)
    if wanted == "local" and (tracked := sharing.tracked_files(place.checkout)):
        raise SkillmemError(
            f"git tracks {counted(len(tracked), 'file')} in {NAME}/, so it cannot be hidden. To "
            f"take it out of the repository, run `git rm -r --cached {NAME}` first."
        )
    # The notes that last begin on the branch that the user is on.
    is_new = not os.path.lexists(place.root / NAME)
    roots = {place.root, *[place.checkout] * (is_new and wanted != "local")}
    made = [root / NAME for root in roots if not os.path.lexists(root / NAME)]
    try:
        for path in made:
            path.mkdir(exist_ok=True)
    except OSError as error:
        raise SkillmemError(
            f"Cannot create {error.filename}: {error.strerror}. Fix that first."
        ) from None
    try:
        return _start(paths, place, now, wanted)
    except SkillmemError:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise


def _start(paths: Paths, place: Place, now: float, wanted: Sharing | None) -> Started:
    with open_place(place, lock=True) as folder:
        memory = OpenMemory(paths, place, folder, now, asked=True)
        memory.follow_teammate()
        faults = {finding.name: finding.fault for finding in memory.findings()}
        has_history = snapshots.snapshots(folder) or logs.last_task(folder, memory.scopes)
        cold = faults.get(STATE) in ("missing", "empty") and not has_history
        if cold or memory.earlier is None:
            memory.records.save(memory.inventory)
        if wanted or cold:
            memory.sharing = wanted or ("local" if memory.sharing == "local" else "shared")
            sharing.hide_from_git(folder, memory.sharing)
        if cold:
            memory.record = Record(wants_overview=True)
            _seed(memory)
        elif wanted == "shared":
            sharing.make_mergeable(folder)
        problems = memory.findings()
        if not any(finding.blocks for finding in problems):
            memory.task = memory.highest_task()
            if not cold:
                memory.maps.recognise()
            if wanted or cold:
                memory.share_descriptions()
            memory.remember()
        approve(paths, place.root, place.excerpts)
        _install_skill(paths)
        return Started(
            path=str(folder.path),
            created=cold,
            task=memory.task,
            files=len(memory.inventory.files),
            sub_projects=[each.name for each in memory.scopes[1:]],
            problems=[finding.message for finding in problems],
            sharing=memory.sharing,
            excerpts=place.excerpts,
            advice=sharing.advice(place.checkout, memory.sharing),
        )


def _seed(memory: OpenMemory) -> None:
    folder, describer = memory.folder, memory.describer
    memory.set_up_scopes()
    marked = marked_folders(describer.files, describer.files)
    memory.scopes.extend(find_sub_projects(memory.root, marked, memory.scopes))
    # A clone has the team's knowledge, and must stay as clean as it came.
    is_clone = memory.sharing == "shared" and sharing.is_checked_out(folder)
    for each in memory.scopes:
        memory.maps.lay_out(each)
        if not is_clone and not ((before := folder.read(each.knowledge)) or b"").strip():
            seeded = seed_knowledge(describer, each, memory.scopes)
            if memory.in_git:
                if each.name and not knowledge.topics(seeded):
                    continue
                knowledge.mergeably(lambda _: None, seeded)
            folder.swap(each.knowledge, before, seeded.encode())
    if memory.sharing == "shared":
        sharing.make_mergeable(folder)
    # Until the state exists, another `memory init` starts cold again and fills what is missing.
    folder.swap(STATE, folder.read(STATE), seed_state(describer, memory.scopes).encode())
    count = len(memory.scopes) - 1
    parts = f" in {counted(count, 'sub-project')} and the root" if count else ""
    entry = f"{logs.STARTED} Files mapped: {len(describer.files):,}{parts}."
    logs.append(folder, ROOT, "Task 1", memory.now, [entry])


def _install_skill(paths: Paths) -> None:
    """Into the library, from where it is placed and routed like any other. An edit is kept."""
    target = paths.library / SKILL / "SKILL.md"
    if not os.path.lexists(target):
        write_atomic(
            target, (files("skillmemd.project_memory") / "skill" / "SKILL.md").read_bytes()
        )
