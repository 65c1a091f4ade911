"""The folders that make up the catalog."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from skillmemd.agents.base import Agent, SkillsDir
from skillmemd.config import Config
from skillmemd.model import Origin, Project, Root
from skillmemd.paths import Paths, expand


def user_roots(paths: Paths, config: Config, agents: Sequence[Agent]) -> list[Root]:
    """The library first, so that its copy speaks for a skill that is also elsewhere."""
    added = dict.fromkeys(expand(text, paths.home) for text in config.library.paths)
    return [
        Root(paths.library, "library"),
        *(Root(paths.config.parent / path, "path") for path in added if path != paths.library),
        *_shared(agents, lambda agent: agent.skill_dirs(), "agent"),
    ]


def plugin_roots(agents: Sequence[Agent]) -> list[Root]:
    return _shared(agents, lambda agent: agent.plugin_dirs(), "plugin")


def project_roots(project: Project, agents: Sequence[Agent]) -> list[Root]:
    return _shared(agents, lambda agent: agent.project_dirs(Path(project.root)), "project", project)


def _shared(
    agents: Sequence[Agent],
    folders_of: Callable[[Agent], Iterable[SkillsDir]],
    origin: Origin,
    project: Project | None = None,
) -> list[Root]:
    """One root for each folder, however many agents read it."""
    readers: dict[tuple[Path, str], dict[str, bool]] = {}
    for agent in agents:
        for folder in folders_of(agent):
            prefix = f"{folder.plugin}:" if folder.plugin else ""
            if project:
                prefix = os.path.basename(project.main_root) + "/"
            readers.setdefault((folder.path, prefix), {})[agent.name] = folder.nested
    return [
        Root(
            path,
            origin,
            agents=tuple(nested),
            nested_for=tuple(name for name in nested if nested[name]),
            prefix=prefix,
            owner=project.id if project else "",
        )
        for (path, prefix), nested in readers.items()
    ]
