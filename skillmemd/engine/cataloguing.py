"""Keeping the catalog in step with the skill folders."""

import asyncio
import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import anyio
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.atomic import TEMPORARY_SUFFIX
from skillmemd.config import Config
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part, Parts
from skillmemd.engine.renaming import Renaming
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.engine.watching import Watching
from skillmemd.inject.injector import Injector
from skillmemd.inject.links import still_ours
from skillmemd.inject.manifest import Manifest
from skillmemd.model import Project, Root
from skillmemd.observe.watcher import Notice, reports_reads
from skillmemd.paths import Paths, parents_of
from skillmemd.skills.catalog import Catalog
from skillmemd.skills.roots import (
    ProjectRoots,
    installed_plugin_roots,
    plugin_roots,
    project_roots,
    user_roots,
)
from skillmemd.skills.scanner import Scanner
from skillmemd.stamps import Stamp
from skillmemd.store.choices import Choices

_KNOWN_PROJECTS = 64
#: Each is looked at before every answer. Any more wait for the timer.
_MAX_AWAITED = 200
#: In a larger catalog, a look at every file would slow each answer more than it is worth.
_MAX_LOOKED_AT = 2000
# An installer or editor makes several changes in a row; one scan follows them all.
_SETTLE_S = 0.1
_NEVER_SEEN = Stamp(size=-1, inode=-1)
_EVENTS_LOST = (
    "File events came too fast and some were lost, so a read of a skill may be missed. The "
    "folders were scanned again. If it recurs, raise fs.inotify.max_queued_events."
)


@dataclass
class Cataloguing(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _parts: Parts
    _config: Configuring
    _choices: StoredChoices
    _renaming: Renaming
    _views: AgentViews

    def __post_init__(self) -> None:
        self.current = Catalog()
        #: Why some folder is not watched, while that lasts.
        self.watch_fault = ""
        self._loop = asyncio.get_running_loop()
        self._scanner = Scanner()
        self._watching = Watching(self._scanner, self._from_watcher)
        self._lock = anyio.Lock()
        self._dirty = True
        self._refresh_waiting = False
        self._plugin_roots: list[Root] = []
        #: The roots that are read in every project, as of the last whole scan.
        self._shared: list[Root] = []
        #: The folders of our links and copies.
        self._placed: set[str] = set()
        #: The paths of which file events have told since the last scan.
        self._noticed_at: set[str] = set()
        #: The paths at which a change may raise no file event, and how they last looked.
        self._polled: dict[str, Stamp] = {}
        #: By `Project.start`, least recently seen first: the project and its skill folders.
        self._known_projects: dict[str, tuple[Project, ProjectRoots]] = {}
        #: Those of them whose folders are watched, and those asked about since `keep_open`.
        self._open: set[str] = set()
        self._asked_about: set[str] = set()

    @property
    def sees_reads(self) -> bool:
        return self._wants_reads(self._config.current) and not self.watch_fault

    def ref_of(self, key: str) -> str:
        """The ref behind a `Skill.key`, also of a skill that is gone."""
        if skill := self.current.skills.get(key):
            return skill.ref
        # A project's own skill is filed as `project/name@owner`, and any part may hold an `@`.
        project, slash, rest = key.partition("/")
        return project + slash + rest.partition("@")[0]

    async def refresh_if_stale(self, *, plugins: bool = False, edits: bool = False) -> None:
        """Return once the catalog covers every change that we have been told of.

        Nothing tells us of a new plugin: with `plugins`, the agents' lists of them are read too.
        Word of an edit can arrive after the request that follows it: `edits` looks at each file.
        """
        if edits and len(self.current.skills) <= _MAX_LOOKED_AT:
            async with self._lock:
                if await anyio.to_thread.run_sync(self._scanner.outdated):
                    self._dirty = True
        if plugins:
            agents = list(self._config.agents.values())
            if await anyio.to_thread.run_sync(installed_plugin_roots, agents) != self._plugin_roots:
                self._dirty = True
        if self._lock.locked() or self._is_stale():
            await self.refresh(afresh=False, only_if_stale=True)

    async def refresh(self, *, afresh: bool = True, only_if_stale: bool = False) -> None:
        async with self._lock:
            if only_if_stale and not self._is_stale():
                return
            afresh, self._dirty = afresh or self._dirty, False
            noticed, self._noticed_at = self._noticed_at, set()
            agents = list(self._config.agents.values())
            shared = user_roots(self._paths, self._config.current, agents)
            looks = _identify([*(str(root.path) for root in shared), *self._polled])
            changed = {path: old for path, old in self._polled.items() if looks[path] != old}
            self._polled = looks
            if not afresh and (noticed or changed):
                # A folder that has just come needs a watch, whoever made it.
                afresh = not (
                    all(old and old.inode == looks[path].inode for path, old in changed.items())
                    and await anyio.to_thread.run_sync(
                        self._take_in_links, noticed, set(changed), self._views.saved_manifest()
                    )
                )
            projects = {start: roots for start, (_, roots) in self._known_projects.items()}
            watched, config = self._roots_of(self._open), self._config.current
            self.current, same = await anyio.to_thread.run_sync(
                self._scan, shared, projects, watched, agents, config, self.current, afresh
            )
            self._note_watch_fault()
            polled = [*(str(root.path) for root in shared), *self._scanner.awaited()[:_MAX_AWAITED]]
            # One that is new may have changed since the scan passed it, so it earns another.
            self._polled = {path: looks.get(path, _NEVER_SEEN) for path in polled}
            with self._troubles.catching("first-seen dates"):
                await self._note_arrivals()
            # Under the lock, so that no answer shows a renamed skill without its past.
            if not same:
                with self._troubles.catching("renamed skills"):
                    await self._renaming.follow(self.current)
        if not same:
            await self._parts.tell("catalog_changed")

    async def config_changed(self, before: Config) -> None:
        agents = list(self._config.agents.values())
        self._known_projects = {
            root: (project, project_roots(project, agents))
            for root, (project, _) in self._known_projects.items()
        }
        await self.refresh()

    async def poll(self) -> None:
        # A folder that does not exist yet cannot be watched.
        if not self._watching.healthy() or self.watch_fault:
            self._dirty = True
        await self.refresh_if_stale()

    async def tick(self) -> None:
        self._troubles.clear("events lost")
        await self.refresh()

    async def close(self) -> None:
        async with self._lock:
            await anyio.to_thread.run_sync(self._watching.close)

    def _is_stale(self) -> bool:
        return self._dirty or bool(self._noticed_at) or self._polled != _identify(self._polled)

    def _scan(
        self,
        roots: list[Root],
        projects: Mapping[str, ProjectRoots],
        watched: Collection[Root],
        agents: Sequence[Agent],
        config: Config,
        before: Catalog,
        afresh: bool,
    ) -> tuple[Catalog, bool]:
        # Opening a project need not look into each of the user's skills again.
        if afresh:
            self._plugin_roots = installed_plugin_roots(agents)
            self._shared = [*roots, *plugin_roots(agents)]
            self._placed = set(Injector(self._paths).placed())
        added = (root for here in projects.values() for root in here.added)
        shared, listed_at = self._shared, time.time()
        self._scanner.find(list(dict.fromkeys([*shared, *added])), self._placed, afresh=afresh)
        # Watching starts before we read, or the watcher would wait for reads that it never saw.
        if afresh:
            self._watching.watch_shared(
                shared, listed_at=listed_at, reads=self._wants_reads(config)
            )
        self._watching.watch_projects(watched, listed_at=listed_at)
        catalog = self._scanner.build(projects)
        return catalog, catalog.same_as(before)

    def _take_in_links(self, noticed: set[str], polled: set[str], saved: Manifest | None) -> bool:
        """Whether our links and copies explain these changes, so that nothing else needs a look."""
        real, scanner = cache(os.path.realpath), self._scanner
        folders = {root: str(root.path) for root in scanner.roots if root.origin != "plugin"}
        of_agents = {folder for root, folder in folders.items() if root.origin == "agent"}
        told_of = set[str]()
        for path in noticed:
            entries = {
                os.path.join(folder, path.removeprefix(below).partition(os.sep)[0])
                for folder in of_agents
                if path.startswith(below := real(folder) + os.sep)
            }
            if not (entries or path.endswith(TEMPORARY_SUFFIX)):
                return False
            told_of.update(entry for entry in entries if not entry.endswith(TEMPORARY_SUFFIX))

        def spots(paths: set[str]) -> set[str]:
            return {os.path.join(real(folder), name) for folder, name in map(os.path.split, paths)}

        were, are = self._look_at_links(saved or Injector(self._paths).links(), told_of)
        ours = spots(were | are)
        changed, names = parents_of(ours), set(map(os.path.basename, ours))
        roots = [root for root, folder in folders.items() if real(folder) in changed]
        copied = scanner.copied_files(roots, names)
        return (
            spots(told_of) <= ours
            # Somebody's link may lead into a copy of ours.
            and not scanner.has_read_below(parents_of(copied))
            and polled <= {folders[root] for root in roots}
            and scanner.list_links_again(roots, were=were, are=are)
            and self._watching.follow_copies(copied, scanner.copied_files(roots, names))
        )

    def _look_at_links(self, manifest: Manifest, told_of: set[str]) -> tuple[set[str], set[str]]:
        """Of the links that came, went or were `told_of`, those that were ours and that are."""
        recorded = manifest.placements
        due = self._placed.symmetric_difference(recorded) | told_of
        were = due & self._placed
        are = set(still_ours({path: recorded[path] for path in due if path in recorded}))
        self._placed -= were
        self._placed |= are
        return were, are

    @staticmethod
    def _wants_reads(config: Config) -> bool:
        return config.memory.enabled and config.observe.files and reports_reads()

    async def include(self, project: Project) -> None:
        """Return once this project's own skills are in the catalog."""
        agents = list(self._config.agents.values())
        roots = await anyio.to_thread.run_sync(project_roots, project, agents)
        _, known = self._known_projects.pop(project.start, (project, ProjectRoots()))
        if roots:
            self._known_projects[project.start] = (project, roots)
            if len(self._known_projects) > _KNOWN_PROJECTS:
                del self._known_projects[next(iter(self._known_projects))]
            self._asked_about.add(project.start)
        changed = await self._watch_projects(lambda: self._open | self._asked_about)
        # Another call for the same project may still be scanning it.
        if changed or roots != known or (roots and not self.current.covers(project)):
            await self.refresh(afresh=False)

    async def keep_open(self, projects: Iterable[Project]) -> None:
        """Watch the skills of these projects, and of those asked about since the last call."""
        starts = {project.start for project in projects} | self._asked_about
        self._asked_about = set()
        if await self._watch_projects(lambda: starts | self._asked_about):
            await self.refresh(afresh=False)

    async def _watch_projects(self, wanted: Callable[[], set[str]]) -> bool:
        """Says whether the skills of one changed while it was not watched."""
        if wanted() & self._known_projects.keys() == self._open:
            return False
        async with self._lock:
            before, self._open = self._open, wanted() & self._known_projects.keys()
            roots, opened = self._roots_of(self._open), self._roots_of(self._open - before)

            def watch_then_list() -> bool:
                # Folders that were never listed are about to be scanned, which watches them too.
                if not opened or any(root in self._scanner.roots for root in opened):
                    self._watching.watch_projects(roots, listed_at=time.time())
                return self._scanner.list_again(opened)

            changed = await anyio.to_thread.run_sync(watch_then_list)
            self._note_watch_fault()
        return changed

    def _roots_of(self, starts: set[str]) -> list[Root]:
        known = (self._known_projects[start] for start in starts & self._known_projects.keys())
        return [root for _, roots in known for root in roots.added]

    def _note_watch_fault(self) -> None:
        self.watch_fault = self._watching.fault
        self._troubles.report("watcher", self.watch_fault)

    async def _note_arrivals(self) -> None:
        now = self._now()
        enabled = self._config.enabled

        def note(choices: Choices) -> Choices:
            arrivals = {key: now for key in self.current.skills if key not in choices.first_seen}
            setup_at = now if choices.setup_at is None and enabled else choices.setup_at
            return replace(choices, first_seen=choices.first_seen | arrivals, setup_at=setup_at)

        await self._choices.change(note)

    def _from_watcher(self, notice: Notice) -> None:
        # Raised once the loop has closed, and an exception would kill the watcher's thread.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._noticed, notice)

    def _noticed(self, notice: Notice) -> None:
        if self._tasks.stopping.is_set():
            return
        self._parts.file_event(notice)
        if notice.kind == "lost":
            self._troubles.report("events lost", _EVENTS_LOST)
        if notice.kind != "read":
            if notice.kind == "lost":
                self._dirty = True
            else:
                self._noticed_at.add(notice.path)
            if not self._refresh_waiting:
                self._refresh_waiting = True
                self._tasks.spawn("catalog refresh", self._refresh_soon)

    async def _refresh_soon(self) -> None:
        await anyio.sleep(_SETTLE_S)
        self._refresh_waiting = False
        await self.refresh_if_stale()


def _identify(paths: Iterable[str]) -> dict[str, Stamp]:
    """Differs once a folder has appeared, gone, been replaced, or gained or lost an entry."""
    return {path: Stamp.of(path) for path in paths}
