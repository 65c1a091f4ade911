"""When the parts poll and re-score."""

from dataclasses import dataclass

import anyio

from skillmemd.durations import parse_duration
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Parts
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.store.ledger import Ledger

POLL_S = 2.0
#: With no client for this long, nobody is waiting, and polls are `_IDLE_POLL_S` apart.
_IDLE_AFTER_S = 60.0
_IDLE_POLL_S = 10.0


async def next_poll() -> None:
    """All callers wake together: waking costs an idle daemon more than what it then does."""
    await anyio.sleep_until((anyio.current_time() // POLL_S + 1) * POLL_S)


@dataclass
class Timers:
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _parts: Parts
    _config: Configuring
    _ledger: Ledger

    def __post_init__(self) -> None:
        self._last_request = self._now()

    def note_request(self) -> None:
        self._last_request = self._now()

    async def run(self) -> None:
        """Goes by the wall clock, since the monotonic one stands still while a laptop sleeps."""
        last_poll = last_tick = self._now()
        ticked = None
        while True:
            interval = parse_duration(self._config.memory.rescore_interval)
            await (anyio.sleep(interval) if interval < POLL_S else next_poll())
            await self._parts.tell("quick_poll")
            now = self._now()
            if now - self._last_request < _IDLE_AFTER_S or not 0 <= now - last_poll < _IDLE_POLL_S:
                last_poll = now
                await self._parts.tell("poll")
            if (not ticked or ticked.is_set()) and not 0 <= self._now() - last_tick < interval:
                last_tick, ticked = self._now(), self._tasks.spawn("tick", self.tick)

    async def tick(self) -> None:
        await self._parts.tell("tick")
        with self._troubles.catching("checkpoint"):
            await self._ledger.checkpoint()
        self._troubles.expire()
