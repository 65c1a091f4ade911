"""From a folder to its project, and the project that the user last turned to."""

from pathlib import Path

from anyio.to_thread import run_sync

from skillmemd.context.cache import ProfileCache
from skillmemd.denials import denial_of
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.model import Project
from skillmemd.paths import Paths, expand


class Projects:
    def __init__(self, paths: Paths, troubles: Troubles, catalog: Cataloguing) -> None:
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
            await self._catalog.include(project)
        return project


def absolute_path(text: str, home: Path) -> Path:
    """A path from a request. The daemon's own folder means nothing to its caller."""
    path = expand(text, home) if text.startswith("~") else Path(text)
    if not path.is_absolute() or "\0" in text or len(text) > 4096:
        raise BadRequest(f"{text[:200]!r} is no absolute path. Give the path in full.")
    return path
