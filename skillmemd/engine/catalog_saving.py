"""Keeping a copy of the catalog on disk, from which the MCP server answers with no daemon."""

from dataclasses import dataclass

import anyio
from anyio.to_thread import run_sync

from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.part import Part
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.model import Skill
from skillmemd.paths import Paths
from skillmemd.routing.last_catalog import save_catalog


@dataclass
class CatalogSaving(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _catalog: Cataloguing
    _views: AgentViews

    def __post_init__(self) -> None:
        #: The skills, and the keys of those that the user hid.
        self._saved: tuple[dict[str, Skill], frozenset[str]] | None = None
        self._saving = anyio.Lock()

    async def start(self) -> None:
        # Before the first client is let in, so that the MCP server survives any kill after that.
        await self.save()

    async def catalog_changed(self) -> None:
        self._tasks.spawn("catalog copy", self.save)

    async def poll(self) -> None:
        if self._saved and self._saved[1] != self._views.user_hidden and not self._saving.locked():
            self._tasks.spawn("catalog copy", self.save)

    async def tick(self) -> None:
        """Write again what could not be written, or was deleted under us."""
        self._saved = None
        self._tasks.spawn("catalog copy", self.save)

    async def close(self) -> None:
        await self.save()

    async def save(self) -> None:
        async with self._saving:
            catalog, hidden = self._catalog.current, self._views.user_hidden
            with self._troubles.catching("catalog.json"):
                if (catalog.skills, hidden) != self._saved:
                    await run_sync(save_catalog, self._paths, catalog, hidden)
                self._saved = (catalog.skills, hidden)
