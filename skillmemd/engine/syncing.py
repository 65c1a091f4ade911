"""Keeping uses, ratings, pins and blocks in step with other machines, through a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.config import Config
from skillmemd.core.choices import Choice
from skillmemd.denials import cure_for
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles, describe_os_error
from skillmemd.errors import SkillmemError
from skillmemd.model import Event, Signal, utc
from skillmemd.paths import Paths, expand
from skillmemd.store.choices import with_choices
from skillmemd.store.exchange import travels
from skillmemd.store.ledger import Ledger

# A daemon with no sync folder never loads SQLite for this.
if TYPE_CHECKING:
    from skillmemd.store.sync_files import Carried
    from skillmemd.store.sync_pass import SyncPass

_TROUBLE = "sync"


class Synced(Struct, frozen=True):
    #: Events, ratings and choices.
    sent: int
    received: int
    #: Those that have written to the folder, and this one.
    machines: int
    folder: str
    #: Whether this folder was used for the first time.
    first: bool
    warnings: list[str]
    at: datetime


@dataclass
class Syncing(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _placing: Placing

    def __post_init__(self) -> None:
        #: Held for a whole exchange.
        self.running = anyio.Lock()
        self._last: Synced | None = None
        self._writing = ""

    @property
    def folder(self) -> Path | None:
        named, home = self._config.current.sync.folder, self._paths.home
        return home / expand(named, home) if named else None

    async def start(self) -> None:
        await self.tick()

    async def tick(self) -> None:
        # In the background, since a network drive can keep us waiting.
        if self.folder and self._config.enabled and not self.running.locked():
            self._tasks.spawn("timed sync", self._on_timer)

    async def config_changed(self, before: Config) -> None:
        if before.sync != self._config.current.sync:
            self._last = None
            self._troubles.clear(_TROUBLE)

    def status(self) -> dict[str, object]:
        if not self.folder:
            return {"sync": None}
        last = self._last
        known = {"last": last and last.at, "machines": last and last.machines}
        return {"sync": {"folder": str(self.folder), **known}}

    def warnings(self) -> list[str]:
        return self._last.warnings if self._last else []

    async def sync(self, *, on_request: bool) -> Synced:
        async with self.running:
            if not (folder := self.folder):
                raise SkillmemError("No sync folder is set. Name one: `skillmemctl sync FOLDER`.")
            try:
                self._last = synced = await self._exchange(folder, on_request)
            except SkillmemError as error:
                self._troubles.report(_TROUBLE, str(error))
                raise
            self._troubles.clear(_TROUBLE)
            return synced

    async def _on_timer(self) -> None:
        if self.folder:
            with suppress(SkillmemError):
                await self.sync(on_request=False)

    async def _exchange(self, folder: Path, on_request: bool) -> Synced:
        from skillmemd.store.sync_index import open_index
        from skillmemd.store.sync_pass import SyncPass

        sent = received = 0
        with _explained(folder), open_index(self._paths.state / "sync.sqlite") as index:
            exchange = SyncPass(folder, index, self._ledger, self._paths.home, self._writing)
            try:
                for name in await run_sync(partial(exchange.changed_files, refill=on_request)):
                    if contents := await run_sync(exchange.read, name):
                        received += await self._take(exchange, contents.records)
                        await run_sync(exchange.taken, name, contents)
                if received:
                    with self._troubles.catching("placing after sync"):
                        await self._placing.refresh()
                signals = filter(travels, self._ledger.all_signals())
                steps = exchange.send([*self._choices.current.made, *signals])
                while (count := await run_sync(next, steps, None)) is not None:
                    sent += count
            finally:
                self._writing = exchange.writing
        return Synced(
            sent, received, exchange.machines, str(folder), exchange.is_first, exchange.faults,
            utc(self._now()),
        )  # fmt: skip

    async def _take(self, exchange: "SyncPass", records: list["Carried"]) -> int:
        """Store those that are new here, and say how many they were."""
        if not records:
            return 0
        known = self._choices.current
        # A purge that a wrong clock dated in the future must not swallow what happens until then.
        purged_at = known.purged_at if known.purged_at and known.purged_at <= self._now() else -1
        news: list[Carried] = []

        def sift() -> list[Event]:
            for one in exchange.news(records):
                if isinstance(one, Choice) or one.timestamp.timestamp() > purged_at:
                    news.append(one)
            return [one for one in news if isinstance(one, Event)]

        events = await self._ledger.record_sifted(sift)
        signals = await self._ledger.record_signals([s for s in news if isinstance(s, Signal)])
        choices = [one for one in news if isinstance(one, Choice) and one not in known.made]
        await self._choices.change(lambda old: with_choices(old, choices))
        return events + len(signals) + len(choices)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not Path(error.filename or folder).is_relative_to(folder):
            raise SkillmemError(describe_os_error(error)) from None
        cure = cure_for(error, "Mount it or make it writable, or name another folder.")
        raise SkillmemError(
            f"Cannot use the sync folder {folder}: {error.strerror}. Nothing is lost, and what "
            f"is new here waits. {cure}"
        ) from None
