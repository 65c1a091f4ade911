"""The folders that make up the catalog."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from skillmemd.agents.base import Agent, SkillsDir
from skillmemd.config import Config
from skillmemd.model import Project, Root
from skillmemd.paths import Paths, expand


class ProjectRoots(Struct, frozen=True):
    """How one folder of a project differs from the rest of the machine."""

    added: tuple[Root, ...] = ()
    #: Each agent that has a plugin turned off there, with that plugin's `Root.switch`.
    off: frozenset[tuple[str, str]] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.added or self.off)

    def turns_off(self, root: Root) -> bool:
        return not root.local and any((agent, root.switch) in self.off for agent in root.agents)


def user_roots(paths: Paths, config: Config, agents: Sequence[Agent]) -> list[Root]:
    """The library first, so that its copy speaks for a skill that is also elsewhere."""
    added = dict.fromkeys(expand(text, paths.home) for text in config.library.paths)
    return [
        Root(paths.library, "library"),
        *(Root(paths.config.parent / path, "path") for path in added if path != paths.library),
        *roots_of((agent, folder) for agent in agents for folder in agent.skill_dirs()),
        *roots_of((agent, folder) for agent in agents for folder in agent.command_dirs()),
    ]


def installed_plugin_roots(agents: Sequence[Agent]) -> list[Root]:
    """Quick at any number of skills, and so fit for noticing a new plugin."""
    return roots_of((agent, folder) for agent in agents for folder in agent.plugin_dirs())


def plugin_roots(agents: Sequence[Agent]) -> list[Root]:
    """Of every plugin that is on outside any project."""
    among_skills = ((agent, folder) for agent in agents for folder in agent.folder_plugin_dirs())
    return [*installed_plugin_roots(agents), *roots_of(among_skills)]


def project_roots(project: Project, agents: Sequence[Agent]) -> ProjectRoots:
    """For a session that starts in `project.start`. Reads the disk."""
    added = []
    for folder in project.folders:
        readers = [a for a in agents if a.reads_parent_folders or str(folder) == project.start]
        own = [(a, d) for a in readers for d in a.project_dirs(folder) if os.path.isdir(d.path)]
        own.sort(key=lambda pair: pair[1].layout == "commands")
        label = Path(os.path.basename(project.main_root), folder.relative_to(project.root))
        added += [
            replace(root, origin="project", prefix=f"{label}/", owner=project.id)
            for root in roots_of(own)
        ]
    plugins = [(agent, agent.project_plugins(project)) for agent in agents]
    for root in roots_of((agent, folder) for agent, here in plugins for folder in here.added):
        # One that came with the repository is as untrusted as its other skills.
        if root.path.is_relative_to(project.root):
            prefix = f"{os.path.basename(project.main_root)}/{root.prefix}"
            root = replace(root, origin="project", prefix=prefix, owner=project.id)
        added.append(root)
    return ProjectRoots(
        tuple(replace(root, local=True) for root in added),
        frozenset((agent.name, switch) for agent, here in plugins for switch in here.off),
    )


def roots_of(folders: Iterable[tuple[Agent, SkillsDir]]) -> list[Root]:
    """One root for each folder, however many agents read it."""
    readers: dict[SkillsDir, dict[str, SkillsDir]] = {}
    for agent, folder in folders:
        shared = replace(folder, nested=False, inside_skills=False)
        readers.setdefault(shared, {}).setdefault(agent.name, folder)
    return [
        Root(
            folder.path,
            "plugin" if folder.plugin else "agent",
            agents=tuple(by_agent),
            nested_for=tuple(name for name, own in by_agent.items() if own.nested),
            prefix=f"{folder.plugin}:" if folder.plugin else "",
            inside_for=tuple(name for name, own in by_agent.items() if own.inside_skills),
            layout=folder.layout,
            plugin=folder.plugin,
            switch=folder.switch,
        )
        for folder, by_agent in readers.items()
    ]
