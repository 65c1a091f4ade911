"""The times in which skillmem was disabled. What was done then stays unrecorded."""

from contextlib import suppress
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.config import Config
from skillmemd.engine.part import Part
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.store.choices import Pause
from skillmemd.store.documents import read_document


class _Former(Struct):
    """Release 0.1.0 kept the pauses in transcripts.json."""

    pauses: tuple[Pause, ...] = ()


class Pausing(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        #: Ahead of `choices.pauses` while the disk refuses.
        self.pauses = engine.choices.pauses

    def covers(self, at: float) -> bool:
        return any(start <= at and (end is None or at <= end) for start, end in self.pauses)

    async def start(self) -> None:
        self.pauses = self.pauses or await run_sync(_former_pauses, self.engine.paths.memory)
        await self.engine.attempt(self.tick)

    async def config_changed(self, before: Config) -> None:
        await self.tick()

    async def tick(self) -> None:
        engine, now = self.engine, self.engine.now()
        paused = bool(self.pauses) and self.pauses[-1][1] is None
        if paused and engine.config.memory.enabled:
            self.pauses = (*self.pauses[:-1], (self.pauses[-1][0], now))
        elif not paused and not engine.config.memory.enabled and engine.choices.setup_at:
            self.pauses = (*self.pauses, (now, None))
        await engine.choose(lambda choices: replace(choices, pauses=self.pauses))


def _former_pauses(memory: Path) -> tuple[Pause, ...]:
    with suppress(SkillmemError):
        return (read_document(memory / "transcripts.json", _Former, 1) or _Former()).pauses
    return ()
