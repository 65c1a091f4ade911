"""The periodic tidying: re-score, note what moved, recommend, and archive old events."""

from dataclasses import dataclass

from anyio import Lock
from anyio.to_thread import run_sync

from skillmemd.core.movement import movement
from skillmemd.core.scoring import NEUTRAL, activation
from skillmemd.durations import DAY, MINUTE, parse_duration
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.recommending import Recommending
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.model import utc
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger
from skillmemd.store.runs import Run, read_history, read_last_run, save_run

ARCHIVE_AFTER = 90 * DAY
_RETRY_AFTER = MINUTE


@dataclass
class Consolidation(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _choices: StoredChoices
    _ledger: Ledger
    _projects: Projects
    _feedback: Feedback
    _ranking: Ranking
    _placing: Placing
    _recommending: Recommending

    def __post_init__(self) -> None:
        #: Held for a whole run, so a purge can wait for one to end.
        self.running = Lock()
        self._last_run: float | None = None
        self._failed_at: float | None = None

    async def start(self) -> None:
        self._last_run = await run_sync(read_last_run, self._paths.memory)

    async def poll(self) -> None:
        if not self.running.locked() and self._is_due():
            self._tasks.spawn("timed consolidation", self._run_if_due)

    async def purge(self) -> None:
        self._last_run = self._failed_at = None

    async def run(self, *, dry_run: bool = False) -> Run:
        async with self.running:
            return await self._run(dry_run)

    def _is_due(self) -> bool:
        """Goes by the wall clock, so a sleep makes it due, and so does a clock set back."""
        now = self._now()
        memory = self._config.memory
        if not memory.enabled or (self._failed_at and 0 <= now - self._failed_at < _RETRY_AFTER):
            return False
        since = (
            self._last_run
            or self._choices.current.purged_at
            or self._choices.current.setup_at
            or now
        )
        return not -MINUTE <= now - since < parse_duration(memory.consolidate_interval)

    async def _run_if_due(self) -> None:
        async with self.running:
            if not self._is_due():
                return
            self._failed_at = self._now()
            try:
                await self._run(dry_run=False)
            except SkillmemError as error:
                self._troubles.report("consolidation", f"Consolidation failed. {error}")

    async def _run(self, dry_run: bool) -> Run:
        memory = self._config.memory
        # Both refuse a newer format, so they come before anything is changed.
        await run_sync(read_last_run, self._paths.memory)
        history = await run_sync(read_history, self._paths.memory)
        if not dry_run:
            await self._feedback.infer()

        # With no project, so that a change of project between two runs is no movement. Decay
        # needs no step of its own: recency and frequency are worked out from the present time.
        now, rows = self._now(), self._ranking.board(None).rows
        levels = {row.skill_ref: round(row.activation_level, 6) for row in rows}
        unused = {
            row.skill_ref: round(activation(memory.weights, 0, 0, row.context_match, NEUTRAL), 6)
            for row in rows
        }
        moved = movement(unused | history.levels, levels, memory.threshold)
        advice = await self._recommending.recommendations(self._projects.current)
        run = Run(
            timestamp=utc(now),
            skills_evaluated=len(rows),
            strengthened=moved.strengthened,
            decayed=moved.decayed,
            promoted=moved.promoted,
            archived=moved.demoted,
            recommendations=[f"{one.kind} {one.skill}" for one in advice],
            events_archived=await self._ledger.archive(now - ARCHIVE_AFTER, dry_run=dry_run),
            dry_run=dry_run,
        )
        if dry_run:
            return run

        interval = memory.consolidate_interval
        await run_sync(save_run, self._paths.memory, history, run, levels, interval)
        self._last_run, self._failed_at = now, None
        self._troubles.clear("consolidation")
        await self._ranking.save()
        with self._troubles.catching("placing after consolidation"):
            await self._placing.consolidated()
        return run
