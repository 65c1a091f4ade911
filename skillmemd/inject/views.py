"""What each agent shows the model at this moment, read from its folders and settings."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from skillmemd.agents.base import Agent
from skillmemd.core.entries import Identity, identity
from skillmemd.core.plan import Folder
from skillmemd.errors import SkillmemError
from skillmemd.inject.editing import current_record
from skillmemd.inject.manifest import Manifest
from skillmemd.inject.settings import read_settings
from skillmemd.model import Skill

Agents = Mapping[str, Agent]


class View(Struct, frozen=True):
    #: The skills that it finds, with nothing set against them.
    shown: list[Skill] = []
    #: Those that it finds and we turned down.
    turned_down: list[Skill] = []
    #: Those that it finds and the user turned off.
    user_hidden: list[Skill] = []
    #: The library skills that it does not find.
    unplaced: list[Skill] = []
    budget: int | None = None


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
        if copy.agents
        and copy.folder not in manifest.placements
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
    finders = [finding_in_place(skill, manifest) | placed[skill.key] for skill in skills]
    views = {}
    for name, agent in agents.items():
        switches = agent.turned_off()
        ours = {file: _ours(file, manifest) for file in {e.file for e in switches.values()}}
        view = views[name] = View(budget=agent.listing_budget())
        for skill, finding in zip(skills, finders, strict=True):
            switch = switches.get(agent.own_name(skill))
            if name not in finding:
                if in_library(skill):
                    view.unplaced.append(skill)
            elif switch is None:
                view.shown.append(skill)
            elif identity(switch) in ours[switch.file]:
                view.turned_down.append(skill)
            else:
                view.user_hidden.append(skill)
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
