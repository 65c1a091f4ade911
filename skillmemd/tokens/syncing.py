"""When the vault is synced with Supabase, and with which project."""

import importlib
import os
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio

from skillmemd.config import Config
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import MissingExtra, SkillmemError
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.tokens.errors import SyncFailed
from skillmemd.tokens.vault_access import VaultAccess

if TYPE_CHECKING:
    from skillmemd.tokens.sync import Synced

FIRST_RETRY_S = 15.0
LONGEST_WAIT_S = 3600.0


def retry_wait(failures: int) -> float:
    return min(FIRST_RETRY_S * 2.0 ** min(failures - 1, 20), LONGEST_WAIT_S)


@dataclass
class Syncing(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _vault: VaultAccess

    def __post_init__(self) -> None:
        self.last_success: float | None = None
        self._lock = anyio.Lock()
        self._failures = 0
        self._not_before = 0.0
        #: How far the last sync read, and of which server into which opening of the vault.
        self._revision = 0
        self._read_for: tuple[str, int] | None = None

    def url(self, given: str = "") -> str:
        # The spec's own config says ${SUPABASE_URL}.
        written = self._config.current.tokens.supabase_url.strip()
        written = "" if written.startswith("$") else written
        return written or given or os.environ.get("SUPABASE_URL", "")

    async def start(self) -> None:
        self.soon()

    async def tick(self) -> None:
        self.soon()

    async def poll(self) -> None:
        if self._failures:
            self.soon()

    async def session_ended(self, session: Session) -> None:
        self.soon()

    async def config_changed(self, before: Config) -> None:
        if before.tokens != self._config.current.tokens:
            self.try_again()

    def try_again(self) -> None:
        """Stop backing off, since the user has changed something."""
        self._failures, self._not_before = 0, 0.0
        self._troubles.clear("sync")
        self.soon()

    def soon(self) -> None:
        """Sync in the background, if there is a server and we are not backing off from it."""
        wanted = self._config.current.tokens.enabled and self.url()
        if (
            wanted
            and time.monotonic() >= self._not_before
            and not self._lock.statistics().tasks_waiting
        ):
            self._tasks.spawn("timed sync", self._in_background)

    async def sync(self, *, url: str, key: str) -> "Synced":
        url = self.url(url)
        if not url:
            raise SyncFailed(
                "No Supabase project is set. Put its address in supabase_url under [tokens] in "
                f"{self._paths.config}, or in SUPABASE_URL."
            )
        async with self._lock:
            return await self._noting_outcome(url, key, by_command=True)

    async def _in_background(self) -> None:
        async with self._lock:
            if (url := self.url()) and time.monotonic() >= self._not_before:
                with suppress(SkillmemError):
                    await self._noting_outcome(url, "", by_command=False)

    async def _noting_outcome(self, url: str, key: str, by_command: bool) -> "Synced":
        try:
            done = await self._exchange(url, key, by_command)
        except SkillmemError as error:
            if self.url() and self._config.current.tokens.enabled:
                self._failures += 1
                self._not_before = time.monotonic() + retry_wait(self._failures)
                self._troubles.report("sync", str(error))
            raise
        self._failures, self._not_before, self.last_success = 0, 0.0, self._now()
        self._troubles.clear("sync")
        return done

    async def _exchange(self, url: str, key: str, by_command: bool) -> "Synced":
        key = key or os.environ.get("SUPABASE_KEY", "")
        key = await self._vault.use(
            lambda vault: key or vault.keys.server_key(), may_prompt=by_command
        )
        if not key:
            raise SyncFailed(
                "There is no key for Supabase. Set SUPABASE_KEY to the project's secret key, or "
                "give it to `skillmemctl tokens sync --save-key`, which the timed sync needs."
            )
        try:
            # Importing httpx and loading its certificates would hold up hooks.
            await anyio.to_thread.run_sync(importlib.import_module, "skillmemd.tokens.sync")
        except ImportError:
            raise MissingExtra("tokens") from None
        from skillmemd.tokens.supabase import Supabase
        from skillmemd.tokens.sync import sync

        reading_for = (url, self._vault.worker.openings)
        after = self._revision if reading_for == self._read_for and not by_command else 0
        async with aclosing(await anyio.to_thread.run_sync(Supabase, url, key.strip())) as server:
            done = await sync(self._vault.worker, server, after=after)
        self._revision, self._read_for = done.revision, reading_for
        return done
