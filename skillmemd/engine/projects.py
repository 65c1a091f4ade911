"""From a folder to its project, and the project that the user last turned to."""

from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from skillmemd.context.cache import ProfileCache
from skillmemd.context.root import find_root
from skillmemd.denials import denial_of
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.model import Project
from skillmemd.paths import Paths, expand
from skillmemd.store.shared_choices import NAME as SHARED_FILE


class Projects:
    def __init__(
        self, paths: Paths, troubles: Troubles, catalog: Cataloguing, chosen: ProjectChoices
    ) -> None:
        self._chosen = chosen
        self._home, self._troubles, self._catalog = paths.home, troubles, catalog
        self._profiles = ProfileCache(paths.home)
        #: Only `SessionTracking` sets it.
        self.current: Project | None = None

    async def at(self, folder: str | None, *, fresh: bool = False) -> Project | None:
        """The project that holds this folder. Its own skills are in the catalog on return."""
        if not folder:
            return None
        path = str(absolute_path(folder, self._home))
        project, denial = await run_sync(
            lambda: (self._profiles.project_at(path, fresh=fresh), denial_of(path))
        )
        with self._troubles.catching(f"access to {path}"):
            if denial:
                raise SkillmemError(denial)
        if project:
            await self.include(project)
        return project

    async def include(self, project: Project) -> None:
        """Take up the project's own skills, and its shared pins and blocks."""
        await self._catalog.include(project)
        await self._chosen.read(project)

    async def read_shared_file(self, folder: str | None) -> None:
        """Bring the shared files up to date, without running git for a project that has none."""
        await self._chosen.tick()
        if folder:
            root = await run_sync(find_root, absolute_path(folder, self._home), self._home)
            if root and await anyio.Path(root, SHARED_FILE).exists():
                await self.at(folder)


def absolute_path(text: str, home: Path) -> Path:
    """A path from a request. The daemon's own folder means nothing to its caller."""
    path = expand(text, home) if text.startswith("~") else Path(text)
    if not path.is_absolute() or "\0" in text or len(text) > 4096:
        raise BadRequest(f"{text[:200]!r} is no absolute path. Give the path in full.")
    return path
