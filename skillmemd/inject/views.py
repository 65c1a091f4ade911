"""What each agent shows the model at this moment, read from its folders and settings."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.core.entries import Identity, identity
from skillmemd.core.plan import Folder
from skillmemd.errors import SkillmemError
from skillmemd.inject.editing import current_record
from skillmemd.inject.manifest import Manifest, load_manifest, manifest_path
from skillmemd.inject.settings import read_settings
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.roots import plugin_roots, user_roots
from skillmemd.skills.scanner import scan

Agents = Mapping[str, Agent]


class View(Struct, frozen=True):
    #: The skills that it finds, with nothing set against them.
    shown: list[Skill] = []
    #: Those that it finds and we turned down.
    turned_down: list[Skill] = []
    #: Those that the user turned off, among these and the library's.
    user_hidden: list[Skill] = []
    #: The library skills that it does not find.
    unplaced: list[Skill] = []
    budget: int | None = None


def survey(paths: Paths, config: Config, placed: Collection[str]) -> tuple[Agents, Catalog]:
    """The agents present and their skills, for when there is no daemon to ask."""
    known = known_agents(config, paths.home)
    agents = {name: a for name, a in known.items() if a.config.enabled and a.present()}
    present = list(agents.values())
    return agents, scan([*user_roots(paths, config, present), *plugin_roots(present)], placed)


def in_library(skill: Skill) -> bool:
    return skill.origin in ("library", "path")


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
            copies=agent.config.mode == "copy",
        )
        for name, agent in agents.items()
        for folder in agent.skill_dirs()[:1]
    ]


def finding_in_place(skill: Skill, manifest: Manifest) -> set[str]:
    """The agents that find a skill without our help."""
    # A scan that ran beside us may have taken one of our links for the user's.
    return {
        agent
        for copy in skill.copies
        if copy.folder not in manifest.placements
        and (not in_library(skill) or os.path.lexists(copy.folder))
        for agent in copy.agents
    }


def finding_placed(agents: Agents, manifest: Manifest) -> dict[str, set[str]]:
    """By ref, the agents that find a skill through a link or copy of ours."""
    readers = {folder.path: folder.readers for folder in first_folders(agents)}
    found: dict[str, set[str]] = defaultdict(set)
    for path, placement in manifest.placements.items():
        found[placement.ref] |= readers.get(os.path.dirname(path), frozenset())
    return found


def take_views(agents: Agents, skills: Sequence[Skill], manifest: Manifest) -> dict[str, View]:
    placed = finding_placed(agents, manifest)
    finders = [finding_in_place(s, manifest).union(placed.get(s.key, ())) for s in skills]
    views = {}
    for name, agent in agents.items():
        switches = agent.turned_off()
        ours = {file: _ours(file, manifest) for file in {e.file for e in switches.values()}}
        view = views[name] = View(budget=agent.listing_budget())
        for skill, finding in zip(skills, finders, strict=True):
            switch = switches.get(agent.own_name(skill))
            if name not in finding and not in_library(skill):
                continue
            if switch and identity(switch) not in ours[switch.file]:
                view.user_hidden.append(skill)
            elif name not in finding:
                view.unplaced.append(skill)
            else:
                (view.turned_down if switch else view.shown).append(skill)
    return views


def _ours(file: Path, manifest: Manifest) -> set[Identity]:
    record = manifest.settings.get(str(file))
    if record is None:
        return set()
    if record.last_edit:
        with suppress(SkillmemError):
            record = current_record(record, read_settings(file))
    return set(map(identity, record.claims))


def listing_size(agent: Agent, shown: Sequence[Skill], turned_down: Sequence[Skill]) -> int:
    return agent.listing_size([skill for skill in shown if skill.model_invocable], turned_down)


def first_request(agent: Agent, before: View, after: View) -> tuple[set[str], set[str]]:
    """What a session that began between two views has described, and what it can load itself.

    The agent has read its settings by the time that its start hook runs, so only what holds in
    both views is certain.
    """
    was_shown = {skill.key for skill in before.shown}
    linked = {skill.key for skill in before.unplaced} if agent.reloads_links else set()
    certain = [s for s in after.shown if s.key in was_shown or s.key in linked]
    listed = {skill.key for skill in certain if skill.model_invocable}
    at_most = [*before.shown, *(skill for skill in certain if skill.key in linked)]
    over = before.budget is not None and (
        listing_size(agent, at_most, before.turned_down) > before.budget
    )
    described = set(listed) if agent.lists_descriptions and not over else set()
    if agent.dormant_listing == "name":
        listed |= {skill.key for skill in (*before.turned_down, *after.turned_down)}
    found = (*after.shown, *before.turned_down, *after.turned_down)
    withheld = {skill.key for skill in found if agent.withholds(skill)}
    return described - withheld, listed - withheld


class Summary(Struct, frozen=True):
    visible: int = 0
    dormant: int = 0
    #: In characters: now, were the set applied, and were every skill shown.
    listing_size: int = 0
    listing_size_with: int = 0
    listing_size_without: int = 0
    note: str = ""


def summarize(agent: Agent, view: View, members: Collection[str], note: str) -> Summary:
    everything = [*view.shown, *view.turned_down, *view.unplaced]
    kept = [skill for skill in everything if skill.ref in members or not skill.competes]
    rest = [s for s in everything if s.ref not in members and s.competes and not in_library(s)]
    with_set, without = listing_size(agent, kept, rest), listing_size(agent, everything, ())
    # What the agent would have cut by itself is no saving of ours.
    if (longest := agent.longest_listing()) is not None:
        without = min(without, max(longest, with_set))
    return Summary(
        visible=len(view.shown),
        dormant=len(view.turned_down) + len(view.unplaced),
        listing_size=min(listing_size(agent, view.shown, view.turned_down), without),
        listing_size_with=with_set,
        listing_size_without=without,
        note=note,
    )


class Sight(Struct, frozen=True):
    """The manifest and every agent's view, with what tells whether they are still true."""

    manifest: Manifest = field(default_factory=Manifest)
    views: dict[str, View] = {}
    agents: Agents = {}
    skills: Sequence[Skill] = ()
    files: list[Path] = []
    stamps: list[object] = []

    def is_current(self, agents: Agents, skills: Sequence[Skill]) -> bool:
        same = self.agents is agents and self.skills == skills
        return same and self.stamps == stamps_of(self.files)


def switch_files(agents: Agents) -> list[Path]:
    """The settings files in which these agents turn a skill off."""
    any_skill = [Skill("any", "any", "", "")]
    return [entry.file for agent in agents.values() for entry in agent.hide(any_skill, ())]


def switches_readable(agents: Agents) -> bool:
    try:
        for file in switch_files(agents):
            read_settings(file)
    except (SkillmemError, OSError):
        return False
    return True


def take_sight(paths: Paths, agents: Agents, skills: Sequence[Skill]) -> Sight:
    files = [manifest_path(paths), *switch_files(agents)]
    # Stamped before they are read, so that an edit in between shows as a change.
    stamps = stamps_of(files)
    manifest = load_manifest(paths)
    return Sight(manifest, take_views(agents, skills, manifest), agents, skills, files, stamps)


def stamps_of(files: Sequence[Path]) -> list[object]:
    stamps: list[object] = []
    for file in files:
        try:
            status = os.stat(file)
            stamps.append((status.st_ino, status.st_size, status.st_ctime_ns))
        except OSError:
            stamps.append(None)
    return stamps
