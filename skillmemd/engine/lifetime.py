"""Starting the engine, its timers, and stopping it."""

import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio

from skillmemd.atomic import private_dir
from skillmemd.config import load_config
from skillmemd.durations import parse_duration
from skillmemd.engine.attending import Attending
from skillmemd.engine.beat import BEAT_S, next_beat
from skillmemd.engine.catalog_saving import CatalogSaving
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Part
from skillmemd.engine.pausing import Pausing
from skillmemd.engine.placing import Placing
from skillmemd.engine.processes import Processes
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.routing import Routing
from skillmemd.engine.state import Engine
from skillmemd.engine.transcripts import Transcripts
from skillmemd.paths import Paths
from skillmemd.store.choices import load_choices

#: With no client for this long, nobody is waiting, and polls are `_DROWSY_POLL_S` apart.
_DROWSY_AFTER_S = 60.0
_DROWSY_POLL_S = 10.0

#: Callbacks run in this order: evidence first, then scores, then what follows from them.
PARTS: tuple[type[Part], ...] = (
    Configuring,
    Cataloguing,
    Attending,
    Observing,
    Pausing,
    Transcripts,
    Processes,
    Feedback,
    Ranking,
    Consolidation,
    Placing,
    Routing,
    CatalogSaving,
)


@asynccontextmanager
async def running_engine(
    paths: Paths, clock: Callable[[], float] = time.time
) -> AsyncIterator[Engine]:
    """An engine with no timers. The caller holds the daemon's lock."""
    config, _ = load_config(paths.config)
    choices = load_choices(paths)
    with suppress(OSError):
        # Only once: an empty library in place of a missing one would read as removals.
        if not choices.first_seen and not os.path.lexists(paths.library):
            private_dir(paths.library)
        private_dir(paths.memory)
    async with anyio.create_task_group() as tasks:
        engine = Engine(paths, config, tasks, clock)
        engine.choices = choices
        for kind in PARTS:
            engine.part(kind)
        try:
            await anyio.to_thread.run_sync(engine.ledger.open)
            await engine.part(Configuring).follow()
            await engine.part(Cataloguing).refresh()
            await engine.tell_parts("start")
            engine.started = True
            yield engine
        finally:
            engine.stopping.set()
            with anyio.move_on_after(10, shield=True):
                if engine.started:
                    await engine.caught_up()
                    await engine.tell_parts("close")
                    await engine.attempt(engine.ledger.checkpoint)
            tasks.cancel_scope.cancel()


async def tick(engine: Engine) -> None:
    await engine.tell_parts("tick")
    await engine.attempt(engine.ledger.checkpoint)
    engine.lapse_failures()


async def run_timers(engine: Engine) -> None:
    """Goes by the wall clock, since the monotonic one stands still while a laptop sleeps."""
    last_poll = last_tick = engine.now()
    ticking = False

    async def tick_once() -> None:
        nonlocal ticking
        try:
            await tick(engine)
        finally:
            ticking = False

    while True:
        interval = parse_duration(engine.config.memory.rescore_interval)
        await (anyio.sleep(interval) if interval < BEAT_S else next_beat())
        await engine.tell_parts("glance")
        now = engine.now()
        if now - engine.last_asked < _DROWSY_AFTER_S or not 0 <= now - last_poll < _DROWSY_POLL_S:
            last_poll = now
            await engine.tell_parts("poll")
        if not ticking and not 0 <= engine.now() - last_tick < interval:
            last_tick, ticking = engine.now(), True
            engine.spawn(tick_once)
