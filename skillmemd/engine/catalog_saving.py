"""Keeping a copy of the catalog on disk, from which the MCP server answers with no daemon."""

import anyio

from skillmemd.engine.part import Part
from skillmemd.engine.state import Engine
from skillmemd.model import Skill
from skillmemd.routing.last_catalog import save_catalog


class CatalogSaving(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        #: The skills, and the keys of those that the user hid.
        self._saved: tuple[dict[str, Skill], frozenset[str]] | None = None
        self._saving = anyio.Lock()

    async def start(self) -> None:
        # Before the first client is let in, so that the MCP server survives any kill after that.
        await self.engine.attempt(self.save)

    async def catalog_changed(self) -> None:
        self.engine.spawn(self.save)

    async def poll(self) -> None:
        if self._saved and self._saved[1] != self.engine.user_hidden and not self._saving.locked():
            self.engine.spawn(self.save)

    async def tick(self) -> None:
        """Write again what could not be written, or was deleted under us."""
        self._saved = None
        self.engine.spawn(self.save)

    async def close(self) -> None:
        await self.save()

    async def save(self) -> None:
        async with self._saving:
            engine = self.engine
            skills, hidden = engine.catalog.skills, engine.user_hidden
            if (skills, hidden) != self._saved:
                await anyio.to_thread.run_sync(save_catalog, engine.paths, skills.values(), hidden)
            self._saved = (skills, hidden)
