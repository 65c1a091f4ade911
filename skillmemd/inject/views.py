"""What each agent shows the model at this moment, read from its folders and settings."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from skillmemd.agents.base import Agent, setting
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.core.entries import identity
from skillmemd.core.plan import Folder, Placement
from skillmemd.core.wants import Launch
from skillmemd.inject.manifest import Manifest
from skillmemd.model import Project, Skill
from skillmemd.paths import Paths
from skillmemd.settings.files import is_read_only
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.roots import plugin_roots, project_roots, user_roots
from skillmemd.skills.scanner import scan

Agents = Mapping[str, Agent]
#: `off` is by a switch of ours and `hidden` by the user's. `unlinked` is a library skill that the
#: agent does not find, and `foreign` another agent's.
Standing = Literal["listed", "off", "hidden", "unlinked", "foreign"]
_Groups = Mapping[Standing, list[Skill]]
#: What an agent puts round a hook's text, with some to spare.
_AROUND_OUR_TEXT = 150
_LIBRARIES = ("library", "path")


@dataclass(frozen=True)
class View:
    agent: Agent
    #: Those on offer outside any project. A project's own can be asked about one by one.
    skills: Sequence[Skill] = ()
    #: Our links and copies by path, and the refs that this agent finds through one.
    placements: Mapping[str, Placement] = field(default_factory=dict)
    linked: frozenset[str] = frozenset()
    #: The folders that we link into and that it reads, each with a closing separator.
    reads: frozenset[str] = frozenset()
    #: The names that our switches turn off, and those that the user's do.
    off: frozenset[str] = frozenset()
    hidden: frozenset[str] = frozenset()
    #: Whether a pattern of the user's denies a name.
    denies: Callable[[str], bool] | None = None
    #: The characters past which the agent drops descriptions.
    budget: int | None = None
    #: Why our hooks cannot run, and why a skill that is off could not be loaded, with the cure.
    hook_fault: str = ""
    load_fault: str = ""
    #: A setting of the user's that takes the place of ours.
    own_setting: str = ""
    #: Whether our setting is in place that has it list names alone.
    shortened: bool = False
    #: Whether its switches are in a file that we may not write.
    read_only: bool = False

    def finds(self, skill: Skill) -> bool:
        in_place = self.agent.name in finding_in_place(skill, self.placements)
        return in_place or skill.key in self.linked

    def near(self) -> list[Skill]:
        """The skills without most of a large library: one that is only there, and is not linked."""
        return [
            skill
            for skill in self.skills
            if skill.origin not in _LIBRARIES or len(skill.copies) != 1 or skill.ref in self.linked
        ]

    def standing(self, skill: Skill) -> Standing:
        found = self.finds(skill)
        if not found and not in_library(skill):
            return "foreign"
        names = self.agent.switch_names(skill) if self.off or self.hidden or self.denies else ()
        if not self.hidden.isdisjoint(names) or (self.denies and any(map(self.denies, names))):
            return "hidden"
        if not found:
            return "unlinked"
        return "listed" if self.off.isdisjoint(names) else "off"

    @cached_property
    def groups(self) -> _Groups:
        groups: dict[Standing, list[Skill]] = defaultdict(list)
        near = self.skills if self.hidden or self.denies else self.near()
        for skill in near:
            groups[self.standing(skill)].append(skill)
        if len(near) < len(self.skills):
            seen = {skill.ref for skill in near}
            groups["unlinked"] += [skill for skill in self.skills if skill.ref not in seen]
        return groups

    @cached_property
    def unlinked(self) -> Mapping[str, Skill]:
        """Those that a model may call, by key, which outside a project is the ref."""
        return {skill.ref: skill for skill in self.groups["unlinked"] if skill.model_invocable}

    @cached_property
    def foreign(self) -> Mapping[str, Skill]:
        """Only where names have taken the place of descriptions is there room for other agents'."""
        skills = self.groups["foreign"] if self.agent.dormant_listing == "nothing" else []
        return {s.ref: s for s in skills if s.model_invocable and not self.agent.kept_apart(s)}

    @cached_property
    def in_place(self) -> frozenset[str]:
        """The refs of those that it finds without our help."""
        name, ours = self.agent.name, self.placements
        return frozenset(s.ref for s in self.near() if name in finding_in_place(s, ours))

    @cached_property
    def refs_by_switch(self) -> Mapping[str, tuple[str, ...]]:
        """By name, the skills that a switch would reach."""
        refs: dict[str, list[str]] = defaultdict(list)
        for skill in self.skills:
            for name in self.agent.switch_names(skill):
                refs[name].append(skill.ref)
        return {name: tuple(reached) for name, reached in refs.items()}

    def sharing_a_switch(self, skills: Iterable[Skill]) -> set[str]:
        """The refs of these skills and their namesakes."""
        names = (name for skill in skills for name in self.agent.switch_names(skill))
        return {ref for name in names for ref in self.refs_by_switch[name]}

    def lists(self, skill: Skill) -> bool:
        """Whether the agent itself names the skill to the model, and can load it."""
        return self._usable(skill) and self.standing(skill) == "listed"

    @cached_property
    def describes(self) -> bool:
        """Whether the agent's own list has a description for each skill that it lists."""
        if self.shortened or not self.agent.lists_descriptions:
            return False
        return self.budget is None or self._listing_size <= self.budget

    @cached_property
    def _listing_size(self) -> int:
        return self.agent.listing_size([s for s in self.groups["listed"] if s.model_invocable], ())

    @cached_property
    def listed_keys(self) -> frozenset[str]:
        return frozenset(skill.key for skill in self.groups["listed"] if self._usable(skill))

    @cached_property
    def off_keys(self) -> frozenset[str]:
        """The skills that it would also list but for our switches."""
        return frozenset(skill.key for skill in self.groups["off"] if self._usable(skill))

    def saving(self, own: Sequence[Skill]) -> int | None:
        """What our setting takes out of its list, less our tools, with a project's `own` skills."""
        if not self.shortened:
            return None
        saved = self._descriptions_size + self._descriptions_of(list(filter(self.lists, own)))
        return saved - self.agent.our_tools_size - _AROUND_OUR_TEXT

    @cached_property
    def _descriptions_size(self) -> int:
        keys = self.listed_keys
        return self._descriptions_of([s for s in self.groups["listed"] if s.ref in keys])

    def _descriptions_of(self, listed: Sequence[Skill]) -> int:
        return self.agent.listing_size(listed, ()) - self.agent.shortened_size((), listed)

    def _usable(self, skill: Skill) -> bool:
        return skill.model_invocable and not self.agent.withholds(skill)

    def first_request(self, before: "View") -> "View":
        """What a session sees that began between `before` and this view.

        The agent has read its settings by the time that its start hook runs.
        """
        linked = self.linked if self.agent.reloads_links else self.linked & before.linked
        off, shortened = before.off | self.off, before.shortened
        budget = self.budget if (off, shortened) == (self.off, self.shortened) else before.budget
        view = replace(self, linked=linked, off=off, shortened=shortened, budget=budget)
        return self.carried_into(view)

    def without_links(self) -> "View":
        return self.carried_into(replace(self, linked=frozenset()))

    def carried_into(self, view: "View", moved: Collection[str] = ()) -> "View":
        """`view`, of the same agent and skills, with what is worked out here and still holds.

        `moved` are the refs whose placements differ.
        """
        if self.denies is not view.denies:
            return view
        refs = _differing(view.linked, self.linked).union(moved)
        names = _differing(view.off, self.off) | _differing(view.hidden, self.hidden)
        refs = refs.union(*(self.refs_by_switch.get(name, ()) for name in names))
        touched = [skill for skill in self.skills if skill.ref in refs] if refs else []
        old, new = replace(self, skills=touched), replace(view, skills=touched)
        for name in vars(self).keys() & _PARTS.keys():
            whole, was, now = (getattr(one, name) for one in (self, old, new))
            vars(view)[name] = whole if was == now else _PARTS[name](whole, was, now)
        return view


def _differing(one: frozenset[str], other: frozenset[str]) -> frozenset[str]:
    """Unlike `^`, it copies neither."""
    return frozenset() if one is other else (one - other) | (other - one)


def _regrouped(whole: _Groups, old: _Groups, new: _Groups) -> _Groups:
    groups = defaultdict(list, whole)
    for standing in old.keys() | new.keys():
        if old[standing] != new[standing]:
            refs = {skill.ref for skill in (*old[standing], *new[standing])}
            kept = [skill for skill in groups[standing] if skill.ref not in refs]
            groups[standing] = kept + new[standing]
    return groups


def _swapped(
    whole: Mapping[str, Skill], old: Mapping[str, Skill], new: Mapping[str, Skill]
) -> Mapping[str, Skill]:
    swapped = {**whole, **new}
    for ref in old.keys() - new.keys():
        swapped.pop(ref, None)
    return swapped


#: By a property of `View`: how to get it from the whole, an old part, and that part anew.
_PARTS: dict[str, Callable[[Any, Any, Any], object]] = {
    "groups": _regrouped,
    "unlinked": _swapped,
    "foreign": _swapped,
    "listed_keys": lambda whole, old, new: whole - old | new,
    "off_keys": lambda whole, old, new: whole - old | new,
    "in_place": lambda whole, old, new: whole - old | new,
    "refs_by_switch": lambda whole, old, new: whole,
    "_listing_size": lambda whole, old, new: whole - old + new,
    "_descriptions_size": lambda whole, old, new: whole - old + new,
}


def relinked(views: Mapping[str, View], placements: Mapping[str, Placement]) -> dict[str, View]:
    """Views that were taken together, with other links."""
    before = next((view.placements for view in views.values()), placements)
    moved = frozenset(placement.ref for _, placement in before.items() ^ placements.items())
    folders = first_folders({name: view.agent for name, view in views.items()})
    changed = dict(views)
    for name, view in views.items():
        if (reads := _read_by(name, folders)) != view.reads:
            linked = _linked_in(reads, placements)
        elif moved:
            found = {ref for ref in moved if any(folder + ref in placements for folder in reads)}
            flipped = (moved & view.linked) ^ found
            linked = flipped ^ view.linked if flipped else view.linked
        else:
            continue
        now = replace(view, placements=placements, reads=reads, linked=linked)
        changed[name] = view.carried_into(now, moved)
    return changed


def take_views(
    agents: Agents,
    skills: Sequence[Skill],
    manifest: Manifest,
    launch: Launch,
    known: Mapping[str, View] | None = None,
) -> dict[str, View]:
    """`known` are views of the same agents, skills and links, which spare a look at each skill."""
    folders = first_folders(agents)
    ours = {file: set(map(identity, record.claims)) for file, record in manifest.settings.items()}
    views = {}
    for name, agent in agents.items():
        switches = agent.turned_off()
        off = frozenset(n for n, e in switches.items() if identity(e) in ours.get(str(e.file), ()))
        shortened = any(setting(e.file, *e.keys) == e.value for e in agent.shorten_listing())
        view = views[name] = View(
            agent,
            skills,
            placements=manifest.placements,
            reads=(reads := _read_by(name, folders)),
            linked=_linked_in(reads, manifest.placements),
            off=off,
            hidden=frozenset(switches) - off,
            denies=agent.denied_by_pattern(),
            budget=agent.listing_budget(),
            hook_fault=agent.hook_fault(launch),
            load_fault=agent.load_fault(),
            own_setting="" if shortened else agent.own_listing_setting(),
            shortened=shortened,
            read_only=any(map(is_read_only, agent.switch_files())),
        )
        if known:
            known[name].carried_into(view)
        # These take a pass over every skill, which must not be left to the event loop.
        _ = view.listed_keys, view.off_keys, view.unlinked, view.foreign
        _ = view.describes, view.saving(())
        if agent.dormant_listing == "nothing":
            _ = view.in_place, view.refs_by_switch
    return views


def survey(
    paths: Paths, config: Config, placed: Collection[str], project: Project | None = None
) -> tuple[Agents, Catalog]:
    """The agents present and their skills, for when there is no daemon to ask."""
    known = known_agents(config, paths.home)
    agents = {name: a for name, a in known.items() if a.config.enabled and a.present()}
    present = list(agents.values())
    roots = [*user_roots(paths, config, present), *plugin_roots(present)]
    own = {project.start: project_roots(project, present)} if project else None
    return agents, scan(roots, placed, own)


def in_library(skill: Skill) -> bool:
    return skill.origin in _LIBRARIES


def first_folders(agents: Agents) -> list[Folder]:
    """Where each agent takes library skills, and who else would see them there."""
    readers = defaultdict(set)
    for name, agent in agents.items():
        for folder in agent.skill_dirs():
            readers[os.path.realpath(folder.path)].add(name)
    return [
        Folder(
            str(folder.path),
            name,
            frozenset(readers[os.path.realpath(folder.path)]),
            copies=agent.config.mode == "copy" or not agent.follows_links,
        )
        for name, agent in agents.items()
        for folder in agent.skill_dirs()[:1]
    ]


def finding_in_place(skill: Skill, placements: Collection[str]) -> set[str]:
    """The agents that find a skill without our help."""
    # A scan that ran beside us may have taken one of our links for the user's.
    return {
        agent
        for copy in skill.copies
        if copy.agents
        and copy.folder not in placements
        and (not in_library(skill) or os.path.lexists(copy.folder))
        for agent in copy.agents
    }


def _read_by(agent: str, folders: Sequence[Folder]) -> frozenset[str]:
    return frozenset(folder.path + os.sep for folder in folders if agent in folder.readers)


def _linked_in(folders: frozenset[str], placements: Mapping[str, Placement]) -> frozenset[str]:
    return frozenset(p.ref for path, p in placements.items() if path.removesuffix(p.ref) in folders)
