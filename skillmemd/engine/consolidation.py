"""The periodic tidying: re-score, note what moved, recommend, and archive old events."""

from anyio import Lock
from anyio.to_thread import run_sync

from skillmemd.core.movement import movement
from skillmemd.core.scoring import NEUTRAL, activation
from skillmemd.durations import DAY, MINUTE, parse_duration
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.recommending import recommendations
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.model import utc
from skillmemd.store.runs import Run, read_history, read_last_run, save_run

ARCHIVE_AFTER = 90 * DAY
_RETRY_AFTER = MINUTE


class Consolidation(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        #: Held for a whole run, so a purge can wait for one to end.
        self.running = Lock()
        self._last_run: float | None = None
        self._failed_at: float | None = None

    async def start(self) -> None:
        self._last_run = await run_sync(read_last_run, self.engine.paths.memory)

    async def poll(self) -> None:
        if not self.running.locked() and self._is_due():
            self.engine.spawn(self._run_if_due)

    async def purge(self) -> None:
        self._last_run = self._failed_at = None

    async def run(self, *, dry_run: bool = False) -> Run:
        async with self.running:
            return await self._run(dry_run)

    def _is_due(self) -> bool:
        """Goes by the wall clock, so a sleep makes it due, and so does a clock set back."""
        engine, now = self.engine, self.engine.now()
        memory = engine.config.memory
        if not memory.enabled or (self._failed_at and 0 <= now - self._failed_at < _RETRY_AFTER):
            return False
        since = self._last_run or engine.choices.purged_at or engine.choices.setup_at or now
        return not -MINUTE <= now - since < parse_duration(memory.consolidate_interval)

    async def _run_if_due(self) -> None:
        async with self.running:
            if not self._is_due():
                return
            self._failed_at = self.engine.now()
            try:
                await self._run(dry_run=False)
            except SkillmemError as error:
                self.engine.trouble("consolidation", f"Consolidation failed. {error}")

    async def _run(self, dry_run: bool) -> Run:
        engine, memory = self.engine, self.engine.config.memory
        # Both refuse a newer format, so they come before anything is changed.
        await run_sync(read_last_run, engine.paths.memory)
        history = await run_sync(read_history, engine.paths.memory)
        if not dry_run:
            await engine.attempt(engine.part(Feedback).tick)

        # With no project, so that a change of project between two runs is no movement. Decay
        # needs no step of its own: recency and frequency are worked out from the present time.
        now, rows = engine.now(), engine.part(Ranking).board(None).rows
        levels = {row.skill_ref: round(row.activation_level, 6) for row in rows}
        unused = {
            row.skill_ref: round(activation(memory.weights, 0, 0, row.context_match, NEUTRAL), 6)
            for row in rows
        }
        moved = movement(unused | history.levels, levels, memory.threshold)
        advice = await recommendations(engine, engine.project)
        run = Run(
            timestamp=utc(now),
            skills_evaluated=len(rows),
            strengthened=moved.strengthened,
            decayed=moved.decayed,
            promoted=moved.promoted,
            archived=moved.demoted,
            recommendations=[f"{one.kind} {one.skill}" for one in advice],
            events_archived=await engine.ledger.archive(now - ARCHIVE_AFTER, dry_run=dry_run),
            dry_run=dry_run,
        )
        if dry_run:
            return run

        interval = memory.consolidate_interval
        await run_sync(save_run, engine.paths.memory, history, run, levels, interval)
        self._last_run, self._failed_at = now, None
        engine.trouble("consolidation", "")
        await engine.attempt(engine.part(Ranking).save)
        await engine.attempt(engine.part(Placing).consolidated)
        return run
