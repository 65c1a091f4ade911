"""Which plugins Claude Code loads in a folder, and what each of them brings."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from skillmemd.agents.base import ProjectPlugins, SkillsDir, SparePlugin, cached_setting
from skillmemd.agents.marketplaces import CLAUDE_MARKETPLACE, is_switch, listed_in
from skillmemd.agents.payloads import SKILL_FILE, as_list, as_table, dig, text_at
from skillmemd.agents.plugin_folders import (
    CLAUDE_MANIFEST,
    command_dirs,
    declared_paths,
    manifest_of,
    plugins_inside,
    skill_dirs,
)
from skillmemd.model import Project

#: Stands for the marketplace in the name of a plugin that sits in a skills folder.
_IN_SKILLS_FOLDER = "@skills-dir"


class ClaudePlugins:
    """A plugin goes by `name@marketplace` in the settings. Every method reads the disk."""

    def __init__(self, home: Path, managed: Path) -> None:
        self._home = home
        self._managed = managed

    def installed(self) -> list[SkillsDir]:
        """Of the plugins that are on outside any project."""
        return self._dirs_of(self.folders(None).items())

    def in_skills_folder(self) -> list[SkillsDir]:
        return self._inside(self._home / "skills", self._switches(None))

    def in_project(self, project: Project) -> ProjectPlugins:
        usual, here = self.folders(None), self.folders(project)
        switches, usual_switches = self._switches(project), self._switches(None)
        added = self._dirs_of(item for item in here.items() if usual.get(item[0]) != item[1])
        added += self._inside(Path(project.start) / ".claude/skills", switches)
        revived = {name for name, on in switches.items() if on and not usual_switches.get(name, on)}
        if any(name.endswith(_IN_SKILLS_FOLDER) for name in revived):
            among_skills = self._inside(self._home / "skills", switches)
            added += [folder for folder in among_skills if folder.switch in revived]
        off = {name for name in usual if here.get(name) != usual[name]}
        off |= {name for name, on in switches.items() if not on and usual_switches.get(name, True)}
        return ProjectPlugins(added, frozenset(off))

    def folders(self, project: Project | None) -> dict[str, str]:
        """Where each installed plugin that is on in this project lies."""
        switches = self._switches(project)
        return self._installs(project, switches.get)

    def off(self, project: Project | None) -> list[SparePlugin]:
        switches = self._switches(project)
        return [
            SparePlugin(
                name,
                ("claude", "plugin", "enable", name),
                Path(folder),
                tuple(self._dirs_of([(name, folder)])),
            )
            for name, folder in self._installs(project, lambda name: not switches.get(name)).items()
            if is_switch(name)
        ]

    def on_offer(self, project: Project | None) -> list[SparePlugin]:
        installed = self._installs(project, bool)
        known = as_table(cached_setting(self._home / "plugins/known_marketplaces.json"))
        return [
            SparePlugin(
                name,
                ("claude", "plugin", "install", name),
                folder,
                tuple(_brought(folder, name, entry)) if folder else (),
                text_at(entry, "description"),
            )
            for marketplace, record in known.items()
            if os.path.isabs(root := text_at(record, "installLocation"))
            for name, folder, entry in listed_in(Path(root), CLAUDE_MARKETPLACE, marketplace)
            if name not in installed
        ]

    def _installs(self, project: Project | None, wanted: Callable[[str], object]) -> dict[str, str]:
        installed = cached_setting(self._home / "plugins/installed_plugins.json", "plugins")
        found = {}
        for name, installs in as_table(installed).items():
            if not wanted(name):
                continue
            # The first format of that file held one install, the second a list of them.
            usable = [i for i in as_list(installs) or [installs] if _applies(i, project)]
            if usable:
                own = max(usable, key=lambda install: bool(text_at(install, "projectPath")))
                found[name] = text_at(own, "installPath")
        return found

    def _switches(self, project: Project | None) -> dict[str, Any]:
        files = [self._home / "settings.json"]
        if project:
            # Started in a subfolder, it reads the root's local file, but not its shared one.
            files.append(Path(project.start, ".claude/settings.json"))
            tops = dict.fromkeys((project.root, project.start))
            files += [Path(top, ".claude/settings.local.json") for top in tops]
        files.append(self._managed / "managed-settings.json")
        tables = (as_table(cached_setting(file, "enabledPlugins")) for file in files)
        return {name: on for table in tables for name, on in table.items()}

    def _dirs_of(self, plugins: Iterable[tuple[str, str]]) -> list[SkillsDir]:
        return [
            brought
            for name, folder in plugins
            for brought in _brought(Path(folder), name, self.marketplace_entry(name))
        ]

    @staticmethod
    def _inside(skills_folder: Path, switches: Mapping[str, Any]) -> list[SkillsDir]:
        found: list[SkillsDir] = []
        for folder in plugins_inside(skills_folder, [CLAUDE_MANIFEST]):
            name = text_at(manifest_of(folder, [CLAUDE_MANIFEST]), "name") or folder.name
            if switches.get(name + _IN_SKILLS_FOLDER, True):
                # A SKILL.md at its top is listed already, as one of that folder's skills.
                brought = _brought(folder, name + _IN_SKILLS_FOLDER, {})
                found += [one for one in brought if one.path != folder]
        return found

    def marketplace_entry(self, plugin: str) -> Mapping[str, Any]:
        name, _, marketplace = plugin.partition("@")
        known = cached_setting(self._home / "plugins/known_marketplaces.json", marketplace)
        if not os.path.isabs(folder := text_at(known, "installLocation")):
            return {}
        entries = cached_setting(Path(folder, CLAUDE_MARKETPLACE), "plugins")
        return next((entry for entry in as_list(entries) if dig(entry, "name") == name), {})


def _applies(install: Any, project: Project | None) -> bool:
    folder, owner = text_at(install, "installPath"), text_at(install, "projectPath")
    if not os.path.isabs(folder) or "\0" in folder + owner:
        return False
    if text_at(install, "scope") in ("", "user", "managed"):
        return True
    if project is None or not owner:
        return False
    return os.path.realpath(owner) in (project.main_root, *map(str, project.folders))


def _brought(folder: Path, switch: str, entry: Mapping[str, Any]) -> Iterator[SkillsDir]:
    manifest = manifest_of(folder, [CLAUDE_MANIFEST])
    name = text_at(manifest, "name") or switch.partition("@")[0]
    paths = declared_paths(folder, entry.get("skills"))
    # Plugins that share their marketplace's whole repository each take only what they name.
    if not paths or entry.get("source") not in ("./", "."):
        paths.insert(0, folder / "skills")
    paths += declared_paths(folder, manifest.get("skills"))
    skills = skill_dirs(paths, name, switch)
    if not skills and os.path.isfile(folder / SKILL_FILE):
        skills = skill_dirs([folder], name, switch)
    yield from skills
    yield from command_dirs(folder, manifest.get("commands") or entry.get("commands"), name, switch)
