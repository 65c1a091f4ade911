"""`sync`: naming the folder, and exchanging with it now."""

from dataclasses import dataclass

import anyio
from msgspec import Struct

from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.observing import Observing
from skillmemd.engine.projects import absolute_path
from skillmemd.engine.syncing import Synced, Syncing
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, NoArguments, operation
from skillmemd.paths import Paths

_KEY = ("sync", "folder")


class Sync(Struct, frozen=True):
    folder: str | None = None


@dataclass
class SyncHandlers(Handlers):
    _paths: Paths
    _config: Configuring
    _observing: Observing
    _feedback: Feedback
    _syncing: Syncing

    @operation("sync")
    async def sync(self, request: Sync) -> Synced:
        if request.folder is not None:
            folder = absolute_path(request.folder, self._paths.home)
            try:
                # Not its parents: they may be a drive that is not mounted.
                await anyio.Path(folder).mkdir(mode=0o700, exist_ok=True)
            except OSError as error:
                raise SkillmemError(
                    f"Cannot make the folder {folder}: {error.strerror}. Name a folder, or a new "
                    "one inside a folder that exists."
                ) from None
            if folder != self._syncing.folder:
                await self._config.edit({_KEY: str(folder)})
        await self._observing.drain()
        await self._feedback.infer()
        return await self._syncing.sync(on_request=True)

    @operation("sync_off")
    async def sync_off(self, request: NoArguments) -> dict[str, None]:
        async with self._syncing.running:
            await self._config.edit({_KEY: ""})
        return {"folder": None}
