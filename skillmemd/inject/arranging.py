"""From the skills that should be visible to the links and entries that make it so."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.core.plan import Folder, Placement, choose_folders
from skillmemd.core.wants import Entry
from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from skillmemd.inject.editing import set_entries
from skillmemd.inject.links import set_placements, with_digest
from skillmemd.inject.manifest import Run, manifest_path
from skillmemd.inject.views import (
    Agents,
    finding_in_place,
    finding_placed,
    first_folders,
    in_library,
)
from skillmemd.inject.wiring import missing_wiring
from skillmemd.model import Skill


class Wish(Struct, frozen=True):
    #: The refs to keep in view; None for every skill.
    visible: frozenset[str] | None = None
    #: The same for agents whose settings do not follow the project.
    steady: frozenset[str] = frozenset()
    #: Skills that `load_skill` will not serve, so that hiding them would leave no way back.
    unserved: frozenset[str] = frozenset()
    #: Agents whose folders and settings stay as they are this time.
    skipped: frozenset[str] = frozenset()
    #: Agents that see every skill whatever the set is.
    exempt: frozenset[str] = frozenset()

    def spares(self, skill: Skill) -> bool:
        """Whether the skill stays in view whatever the set is."""
        return not skill.competes or not skill.model_invocable or skill.key in self.unserved


def arrange(run: Run, agents: Agents, skills: Sequence[Skill], wish: Wish) -> None:
    """Place the library skills that should be seen, then turn down the others that are."""
    showing_all = {
        name for name in agents if name in wish.exempt or agents[name].missing_way_back()
    }
    try:
        if run.manifest.placing:
            _arrange_library(run, agents, skills, wish, showing_all)
    except SkillmemError as error:
        run.fail(manifest_path(run.paths), error)
    entries = {}
    if wish.visible is not None:
        placed = finding_placed(agents, run.manifest)
        in_place = [(skill, finding_in_place(skill, run.manifest)) for skill in skills]
        for name in agents.keys() - showing_all - wish.skipped:
            entries[name] = _hiding(agents[name], in_place, placed, wish)
    set_entries(run, "hiding", dict(sorted(entries.items())), wish.skipped)


def _hiding(
    agent: Agent,
    in_place: Sequence[tuple[Skill, set[str]]],
    placed: Mapping[str, set[str]],
    wish: Wish,
) -> list[Entry]:
    steady = agent.config.settings == "steady"
    visible = wish.steady if steady else wish.visible or frozenset()
    kept, dormant = [], []
    for skill, finding in in_place:
        # Links and projects come and go, and steady entries must not depend on them.
        if steady:
            linked = skill.ref in visible and in_library(skill)
        else:
            linked = agent.name in placed.get(skill.key, ())
        if (agent.name not in finding and not linked) or (steady and skill.origin == "project"):
            continue
        if skill.ref in visible or wish.spares(skill):
            kept.append(skill)
        else:
            dormant.append(skill)
    # A switch goes by name, and would take a namesake down with it.
    names = {name for skill in kept for name in agent.switch_names(skill)}
    hidden: list[Skill] = []
    for skill in dormant:
        (hidden if names.isdisjoint(agent.switch_names(skill)) else kept).append(skill)
    return agent.hide(hidden, [skill for skill in kept if skill.model_invocable])


def _arrange_library(
    run: Run, agents: Agents, skills: Sequence[Skill], wish: Wish, showing_all: set[str]
) -> None:
    manifest = run.manifest
    library = [skill for skill in skills if in_library(skill)]
    everywhere = first_folders(agents)
    roots = sorted({str(skill.copies[0].root.path) for skill in library})
    folders = {root: _apart_from(run, root, everywhere) for root in roots}
    # An adopted skill was in the agent's view until we took it, whatever its kind of switch.
    unwired = {name for name in agents if manifest.adoptions and missing_wiring(manifest, name)}
    wanted: dict[str, Placement] = {}
    untouched = set()
    for skill in library:
        if wish.visible is None or skill.ref in wish.visible or wish.spares(skill):
            wanting = set(agents)
        else:
            wanting = showing_all | unwired if skill.ref in manifest.adoptions else showing_all
        source, root = skill.copies[0].folder, str(skill.copies[0].root.path)
        if not wanting or not os.path.isdir(source):
            continue
        for folder in choose_folders(folders[root], wanting, finding_in_place(skill, manifest)):
            path = os.path.join(folder.path, skill.ref)
            wanted[path] = Placement(skill.ref, source, root, folder.agent)
            try:
                if folder.copies:
                    wanted[path] = with_digest(wanted[path])
            except OSError as error:
                run.fail(source, SkillmemError(f"Cannot copy {source}: {error}. Make it readable."))
                untouched.add(path)
    frozen = {folder.path for folder in everywhere if folder.readers & wish.skipped}
    untouched |= {p for p in (*wanted, *manifest.placements) if os.path.dirname(p) in frozen}
    set_placements(run, wanted, untouched | _of_unreadable_roots(run))


def _apart_from(run: Run, root: str, folders: Sequence[Folder]) -> list[Folder]:
    usable = []
    for folder in folders:
        if not trees.overlap(Path(root), Path(folder.path)):
            usable.append(folder)
            continue
        message = (
            f"The library {root} and {folder.agent}'s folder {folder.path} are the same or one "
            "is inside the other, so nothing from it is placed there. Keep the two apart."
        )
        run.fail(folder.path, SkillmemError(message))
    return usable


def _of_unreadable_roots(run: Run) -> set[str]:
    """An unplugged disk or a lost permission does not mean that its skills were removed."""
    placements = run.manifest.placements
    unreadable = set()
    for root in sorted({placement.root for placement in placements.values()}):
        try:
            os.scandir(root).close()
        except OSError as error:
            unreadable.add(root)
            run.note(
                root,
                f"Cannot read the library {root} ({error.strerror}), so its links and copies are "
                "kept. Bring it back, or put an empty folder there to have them withdrawn.",
            )
    return {path for path, placement in placements.items() if placement.root in unreadable}
