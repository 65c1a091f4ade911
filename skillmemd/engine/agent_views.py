"""What each agent shows, as last read from its settings and our manifest."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.core.plan import Outcome
from skillmemd.errors import SkillmemError
from skillmemd.inject.launch import launch_for
from skillmemd.inject.manifest import Manifest, digest, manifest_path
from skillmemd.inject.views import Agents, View, first_folders, in_library, relinked, take_views
from skillmemd.model import Skill
from skillmemd.paths import Paths, parents_of
from skillmemd.settings.document import read_settings
from skillmemd.settings.files import read_bytes
from skillmemd.settings.snapshot import reading_once
from skillmemd.skills.table import SkillTable
from skillmemd.stamps import Stamp


class AgentViews:
    """Only `Placing` changes it, under its lock."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.current: dict[str, View] = {}
        #: How often they have been read, which a change of links alone does not call for.
        self.readings = 0
        self.manifest = Manifest()
        #: Those on offer outside any project, and those of them that only the user may call.
        self.skills: Sequence[Skill] = ()
        self.manual: list[Skill] = []
        #: The groups from which an opening names as many as it has room for: the library, and
        #: what each agent lacks of the others' skills.
        self.optional: list[SkillTable] = []
        #: The skills that the user turned off in an agent's own settings.
        self.user_hidden: frozenset[str] = frozenset()
        self._refs = ""
        self.agents: Agents = {}
        self._stamps: dict[Path, Stamp] = {}
        self._settings_files: list[Path] = []

    @property
    def steady_basis(self) -> str:
        """Changes when a skill comes or goes, or the user turns one off or on."""
        hidden = sorted(key for key in self.user_hidden if "@" not in key)
        return digest(repr((self._refs, hidden)).encode())

    def wired(self, agent: str) -> bool:
        return bool(self.manifest.wired.get(agent))

    def saved_manifest(self) -> Manifest | None:
        """None if the file has changed since, as it has while a pass is under way."""
        path = manifest_path(self._paths)
        return self.manifest if Stamp.of(path) == self._stamps.get(path) else None

    def changed_files(self) -> dict[Path, Stamp]:
        """Those that the views rest on, and that are no longer as they were read."""
        stamps = {path: Stamp.of(path) for path in self._stamps}
        return {path: stamp for path, stamp in stamps.items() if stamp != self._stamps[path]}

    def is_current(self, agents: Agents, skills: Sequence[Skill]) -> bool:
        return self.agents is agents and self.skills == skills and not self.changed_files()

    def hold_settings(self) -> bool:
        """Read the settings into the open `reading_once`. False if the views are out of date."""
        for path in self._settings_files:
            with suppress(SkillmemError):
                read_bytes(path)
        return not self.changed_files()

    async def read(
        self,
        agents: Agents,
        skills: Sequence[Skill],
        own: Sequence[Skill],
        manifest: Manifest,
        *,
        settings_alone: bool = False,
    ) -> None:
        """`own` are the open projects' skills. With `settings_alone`, all else is as last read."""
        launch, known = launch_for(self._paths), self.current if settings_alone else None
        saved = manifest_path(self._paths)

        def look() -> tuple[dict[str, View], dict[Path, Stamp], list[Path], bool]:
            programs = map(Path, (*launch.hook[::3], launch.mcp[0]))
            stamps = self._stamp_links(agents, manifest) | {p: Stamp.of(p) for p in programs}
            if known:
                # What somebody else did meanwhile to a folder must still show as a change.
                stamps |= {p: self._stamps[p] for p in stamps if p != saved and p in self._stamps}
            with reading_once() as snapshot:
                views = take_views(agents, skills, manifest, launch, known)
                readable = _switches_readable(agents)
                return views, stamps | snapshot.stamps, list(snapshot.stamps), readable

        views, stamps, self._settings_files, readable = await run_sync(look)
        optional = self.optional if known else await run_sync(self._optional, skills, views)
        self.current, self._stamps, self.readings = views, stamps, self.readings + 1
        if skills != self.skills:
            self.skills, self.manual = skills, [s for s in skills if not s.model_invocable]
            self._refs = digest(repr(sorted(skill.ref for skill in skills)).encode())
        self.agents, self.manifest = agents, replace(manifest)
        self.optional = optional
        self.find_hidden(own, keep=not readable)

    async def relink(self, manifest: Manifest, outcome: Outcome) -> None:
        """In place of `read`, after a pass that changed no more than links and the manifest."""

        def look() -> tuple[dict[Path, Stamp], dict[str, View]]:
            stamps = self._stamp_links(self.agents, manifest)
            if not outcome.problems:
                # What somebody else did meanwhile to another folder must still show as a change.
                folders = parents_of(change.path for change in outcome.changes)
                written = set(map(os.path.realpath, folders | {str(manifest_path(self._paths))}))
                stamps |= {
                    path: self._stamps[path]
                    for path in stamps.keys() & self._stamps.keys()
                    if os.path.realpath(path) not in written
                }
            return stamps, relinked(self.current, manifest.placements)

        stamps, views = await run_sync(look)
        if any(view is not self.current[name] for name, view in views.items()):
            self.current = views
        self.manifest, self._stamps = replace(manifest), self._stamps | stamps

    def _stamp_links(self, agents: Agents, manifest: Manifest) -> dict[Path, Stamp]:
        folders = first_folders(agents) if manifest.placing else []
        paths = [manifest_path(self._paths), *(Path(folder.path) for folder in folders)]
        return {path: Stamp.of(path) for path in paths}

    def _optional(self, skills: Sequence[Skill], views: dict[str, View]) -> list[SkillTable]:
        # Also a library skill that is linked now, since the next pass may take the link away.
        groups = [
            list(filter(in_library, skills)),
            *([*v.foreign.values()] for v in views.values()),
        ]
        tables: list[SkillTable] = []
        for group in filter(None, groups):
            same = (t for t in (*tables, *self.optional) if group == [*t.by_key.values()])
            tables.append(next(same, None) or SkillTable(group))
        return list(dict.fromkeys(tables))

    def find_hidden(self, own: Sequence[Skill], *, keep: bool = True) -> None:
        """A slip in a settings file does not mean that the user wants skills back, so `keep`."""
        hidden = set(self.user_hidden if keep else ())
        for view in self.current.values():
            hidden.update(skill.key for skill in view.groups["hidden"])
            if view.hidden or view.denies:
                hidden.update(skill.key for skill in own if view.standing(skill) == "hidden")
        self.user_hidden = frozenset(hidden)


def _switches_readable(agents: Agents) -> bool:
    try:
        for agent in agents.values():
            for file in agent.switch_files():
                read_settings(file)
    except (SkillmemError, OSError):
        return False
    return True
