"""The times in which skillmem was disabled. What was done then stays unrecorded."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.config import Config
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.store.choices import Pause
from skillmemd.store.documents import read_document


class _Former(Struct):
    """Release 0.1.0 kept the pauses in transcripts.json."""

    pauses: tuple[Pause, ...] = ()


@dataclass
class Pausing(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _config: Configuring
    _choices: StoredChoices

    def __post_init__(self) -> None:
        #: Ahead of `choices.pauses` while the disk refuses.
        self.pauses = self._choices.current.pauses

    def covers(self, at: float) -> bool:
        return any(start <= at and (end is None or at <= end) for start, end in self.pauses)

    async def start(self) -> None:
        self.pauses = self.pauses or await run_sync(_former_pauses, self._paths.memory)
        await self.tick()

    async def config_changed(self, before: Config) -> None:
        await self.tick()

    async def tick(self) -> None:
        now = self._now()
        paused = bool(self.pauses) and self.pauses[-1][1] is None
        if paused and self._config.enabled:
            self.pauses = (*self.pauses[:-1], (self.pauses[-1][0], now))
        elif not paused and not self._config.enabled and self._choices.current.setup_at:
            self.pauses = (*self.pauses, (now, None))
        with self._troubles.catching("pauses"):
            await self._choices.change(lambda choices: replace(choices, pauses=self.pauses))


def _former_pauses(memory: Path) -> tuple[Pause, ...]:
    with suppress(SkillmemError):
        return (read_document(memory / "transcripts.json", _Former, 1) or _Former()).pauses
    return ()
