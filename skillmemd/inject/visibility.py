"""From the skills that should be visible to the links and entries that make it so."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from skillmemd.core.plan import Folder, Placement, choose_folders
from skillmemd.errors import SkillmemError
from skillmemd.inject import trees
from skillmemd.inject.editing import set_entries
from skillmemd.inject.links import is_given_up, set_placements, with_digest
from skillmemd.inject.manifest import Run, Settled, manifest_path
from skillmemd.inject.views import (
    View,
    finding_in_place,
    first_folders,
    in_library,
    relinked,
)
from skillmemd.model import Skill

#: Of an agent's limit for one hook call, what names may not take: the set, and the optional notes.
_KEPT_FOR_OTHER_TEXT = 15_000


class Wish(Struct, frozen=True):
    #: The refs to keep in view in the open projects; None for every skill.
    visible: frozenset[str] | None = None
    #: The same for agents whose settings do not follow the project; None for `visible`.
    steady: frozenset[str] | None = None
    #: Library skills that something calls for, and that stay linked.
    called_for: frozenset[str] = frozenset()
    blocked: frozenset[str] = frozenset()
    #: Skills that `load_skill` will not serve, so that nothing could load them once they are off.
    unserved: frozenset[str] = frozenset()
    #: Agents whose folders and settings stay as they are this time.
    skipped: frozenset[str] = frozenset()
    #: Agents that see every skill whatever the set is.
    exempt: frozenset[str] = frozenset()
    #: Agents that list no more skills than the set holds.
    fitting: frozenset[str] = frozenset()

    def spares(self, skill: Skill) -> bool:
        """Whether the skill stays in view whatever the set is."""
        return not skill.model_invocable or skill.key in self.unserved

    def links(self, skill: Skill) -> bool:
        """Whether a library skill is to be in the agents' folders."""
        shown = self.visible is None or skill.ref in self.visible or skill.ref in self.called_for
        return shown or self.spares(skill)

    def linked_among(self, library: Sequence[Skill]) -> Sequence[Skill]:
        """`links`, for thousands at once."""
        if self.visible is None:
            return library
        named = self.named()
        return [skill for skill in library if skill.ref in named or not skill.model_invocable]

    def named(self) -> frozenset[str]:
        """The refs that it asks for one by one."""
        return self.called_for.union(self.visible or (), self.unserved)

    def shortens(self, view: View) -> bool:
        """Whether this agent is to list its skills by name alone."""
        name = view.agent.name
        wished = self.visible is not None and name not in self.exempt and name not in self.fitting
        return wished and view.agent.dormant_listing == "name" and not view.hook_fault


def make_visible(run: Run, views: Mapping[str, View], skills: Sequence[Skill], wish: Wish) -> None:
    """Place the library skills that should be seen, then set each agent's switches."""
    place_links(run, views, skills, wish)
    set_switches(run, views, wish)


def place_links(run: Run, views: Mapping[str, View], skills: Sequence[Skill], wish: Wish) -> None:
    try:
        if run.manifest.placing:
            _place_library(run, views, skills, wish)
    except SkillmemError as error:
        run.fail(manifest_path(run.paths), error)


def set_switches(run: Run, views: Mapping[str, View], wish: Wish) -> None:
    entries, views = {}, relinked(views, run.manifest.placements)
    for name in sorted(views.keys() - wish.exempt - wish.skipped):
        dormant, blocked = switched_off(view := views[name], wish)
        entries[name] = [*view.agent.hide(dormant), *view.agent.block(blocked)]
        if wish.shortens(view):
            entries[name] += view.agent.shorten_listing()
    set_entries(run, "hiding", entries, wish.skipped)


def switch_basis(view: View, wish: Wish) -> object:
    """What an agent's switches follow from, while its skills and settings stay as they are."""
    agent, shown = view.agent, wish.visible is not None
    if agent.name in wish.exempt:
        return "exempt"
    basis = shown, wish.shortens(view), wish.blocked, view.linked & wish.blocked
    if not (shown and _turns_off(view)):
        return basis
    linked = (skill for skill in view.skills if skill.ref in view.linked)
    namesakes = {s.ref for s in linked if not view.in_place.isdisjoint(view.sharing_a_switch([s]))}
    return basis, _kept_on(view, wish), wish.unserved, namesakes


def _turns_off(view: View) -> bool:
    return view.agent.dormant_listing == "nothing" and not (view.hook_fault or view.load_fault)


def _kept_on(view: View, wish: Wish) -> frozenset[str]:
    steady = view.agent.config.settings == "steady" and wish.steady is not None
    return (wish.steady if steady else wish.visible) or frozenset()


def as_wished(view: View, wish: Wish) -> View:
    """The view as it would be with this wish applied. Reads and writes nothing."""
    linked = (s.key for s in view.skills if in_library(s) and (wish.links(s) or view.load_fault))
    view = replace(view, linked=frozenset(linked))
    if view.read_only:
        return view
    off = (
        name
        for some in switched_off(view, wish)
        for s in some
        for name in view.agent.switch_names(s)
    )
    settable = bool(view.agent.shorten_listing()) and not view.own_setting
    return replace(view, off=frozenset(off), shortened=settable and wish.shortens(view))


def switched_off(view: View, wish: Wish) -> tuple[list[Skill], list[Skill]]:
    """The dormant skills that this agent is to turn off, and the blocked ones."""
    agent, turns_off, on = view.agent, _turns_off(view), _kept_on(view, wish)
    if wish.visible is None or not (turns_off or wish.blocked):
        return [], []
    named = on | wish.unserved | view.linked | wish.blocked
    singled_out = [s for s in view.skills if s.ref in named or not s.model_invocable]
    found = [s for s in singled_out if s.ref in view.linked or s.ref in view.in_place]
    blocked = [skill for skill in found if skill.ref in wish.blocked]
    if not turns_off:
        return [], blocked
    kept = (
        skill
        for skill in found
        if skill.ref not in wish.blocked
        # Links come and go with the project, and a switch must not.
        and (skill.ref in on or wish.spares(skill) or skill.ref not in view.in_place)
    )
    # A switch goes by name, and would take a namesake down with it.
    spared, in_place = view.sharing_a_switch(kept) | wish.blocked, view.in_place
    dormant, room = [], agent.context_limit - _KEPT_FOR_OTHER_TEXT
    for skill in view.skills:
        if skill.ref in in_place and skill.ref not in spared:
            # Only as many as the hook can name.
            if (room := room - agent.measure(skill.ref) - 2) < 0:
                break
            dormant.append(skill)
    return dormant, blocked


def _place_library(
    run: Run, views: Mapping[str, View], skills: Sequence[Skill], wish: Wish
) -> None:
    agents = {name: view.agent for name, view in views.items()}
    showing_all = {name for name in views if name in wish.exempt or views[name].load_fault}
    manifest = run.manifest
    # An adopted skill was in the agent's list until we took it, and only a hook can name it now.
    unwired = {name for name in agents if manifest.adoptions and not _names_skills(views[name])}
    everywhere = first_folders(agents)
    basis, refs = (showing_all, unwired, everywhere), None
    if run.settled and run.settled.basis == basis and wish.visible is not None:
        refs = run.settled.apart_from | wish.named()
    run.settled = None
    library = [s for s in skills if (refs is None or s.ref in refs) and in_library(s)]
    roots = sorted({str(root.path) for root, _ in groupby(s.copies[0].root for s in library)})
    folders = {root: _apart_from(run, root, everywhere) for root in roots}
    wanted: dict[str, Placement] = {}
    untouched, absent = set(), set()
    for skill in library if showing_all or unwired else wish.linked_among(library):
        if wish.links(skill):
            wanting = set(agents)
        else:
            wanting = showing_all | unwired if skill.ref in manifest.adoptions else showing_all
        if not wanting:
            continue
        if not os.path.isdir(source := skill.copies[0].folder):
            absent.add(skill.ref)
            continue
        root = str(skill.copies[0].root.path)
        meeting = finding_in_place(skill, manifest.placements)
        for folder in choose_folders(folders[root], wanting, meeting):
            path = os.path.join(folder.path, skill.ref)
            wanted[path] = Placement(skill.ref, source, root, folder.agent)
            try:
                if folder.copies:
                    wanted[path] = with_digest(wanted[path])
            except OSError as error:
                run.fail(source, SkillmemError(f"Cannot copy {source}: {error}. Make it readable."))
                untouched.add(path)
    frozen = {folder.path for folder in everywhere if folder.readers & wish.skipped}
    placed = {path: p for path, p in manifest.placements.items() if refs is None or p.ref in refs}
    untouched |= {path for path in (*wanted, *placed) if os.path.dirname(path) in frozen}
    untouched |= _of_unreadable_roots(run, library, placed)
    unsettled = map(os.path.basename, set_placements(run, wanted, untouched, placed))
    if wish.visible is not None:
        run.settled = Settled(basis, wish.named().union(unsettled, absent))


def _names_skills(view: View) -> bool:
    return not view.hook_fault and view.agent.hooks_trusted()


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


def _of_unreadable_roots(
    run: Run, library: Sequence[Skill], placed: Mapping[str, Placement]
) -> set[str]:
    """An unplugged disk or a lost permission does not mean that its skills were removed."""
    # One that is on offer from another place has moved there.
    refs = {placement.ref for placement in placed.values()}
    offered = {s.ref for s in library if s.ref in refs and os.path.isdir(s.copies[0].folder)}
    placements = {path: p for path, p in placed.items() if p.ref not in offered}
    unreadable = set()
    for root in sorted({placement.root for placement in placements.values()}):
        try:
            os.scandir(root).close()
        except OSError as error:
            if is_given_up(run.paths, root):
                continue
            unreadable.add(root)
            run.note(
                root,
                f"Cannot read the library {root} ({error.strerror}), so its links and copies are "
                "kept. Bring it back, or correct `paths` under [library] in the config.",
            )
    return {path for path, placement in placements.items() if placement.root in unreadable}
