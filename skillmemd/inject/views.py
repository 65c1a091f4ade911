"""What each agent shows the model at this moment, read from its folders and settings."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.core.entries import Identity, identity
from skillmemd.core.plan import Folder
from skillmemd.errors import SkillmemError
from skillmemd.inject.editing import current_record
from skillmemd.inject.manifest import Manifest
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.settings.document import read_settings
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
            if name not in finding and not in_library(skill):
                continue
            names = agent.switch_names(skill) if switches else ()
            switch = next(filter(None, map(switches.get, names)), None)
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
