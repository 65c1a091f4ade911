"""From hook calls to captured tokens, off the hook's path."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import anyio

from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.tasks import Tasks, Work
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.model import HookEvent
from skillmemd.observe.sessions import MAX_SESSIONS, Session
from skillmemd.paths import Paths
from skillmemd.tokens.backlog import Backlog, Waiting
from skillmemd.tokens.capture import capture, consolidate
from skillmemd.tokens.evaluator.finding import Job, cut
from skillmemd.tokens.evaluator.process import EvaluatorProcess
from skillmemd.tokens.kinds import Source
from skillmemd.tokens.record import Provenance
from skillmemd.tokens.vault_access import VaultAccess
from skillmemd.tokens.vault_worker import require_packages

#: The evaluator's process ends after this long without a text.
IDLE_S = 60.0
#: How long an answer waits for the texts that came before its question.
PATIENCE_S = 30.0
_OUR_TOOLS = re.compile(
    r"(?:_control_token|get_token_lineage|list_tokens_by_type|search_memory|memory_stats)$"
)


@dataclass
class Capturing(Part):
    _paths: Paths
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _vault: VaultAccess

    def __post_init__(self) -> None:
        self.backlog = Backlog()
        self._evaluator = EvaluatorProcess(self._paths.cache / "scanner")
        self._closed = False
        self._last_work = 0.0
        self._last_input = 0
        self._last_capture: anyio.Event | None = None
        self._sightings: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    @property
    def on(self) -> bool:
        config = self._config.current
        return (
            config.memory.enabled and config.tokens.enabled and config.tokens.auto_persist_enabled
        )

    def notice(self, event: HookEvent, session: Session) -> None:
        if not self.on or _OUR_TOOLS.search(event.tool):
            return
        settings = self._config.current.tokens
        texts: dict[Source, str] = {}
        if settings.persist_on_message:
            texts["prompt"] = event.prompt
        if settings.persist_on_tool_use:
            texts["tool_output"] = event.tool_output
            # The hook after a call repeats its input; not every agent has one before it.
            seen = hash((session.id, event.tool_input))
            if event.kind == "before_tool" or seen != self._last_input:
                texts["tool_input"], self._last_input = event.tool_input, seen
        for source, text in texts.items():
            if text:
                self._add(Job(cut(text), source), event, session.cwd or event.cwd)

    def count(self, agent: str, session: str, token_ids: Iterable[str]) -> None:
        """Note repeat sightings, which are written when the session ends."""
        for token_id in token_ids:
            self._sightings[agent, session][token_id] += 1

    def in_background(self, work: Work, *args: object) -> None:
        """For a capture that scans no text. Captures run in turn, and `caught_up` waits."""
        before = self._last_capture

        async def in_turn() -> None:
            if before:
                await before.wait()
            await work(*args)

        self._last_capture = self._tasks.spawn("tracking a skill", in_turn)

    async def caught_up(self) -> None:
        with anyio.move_on_after(PATIENCE_S):
            last_capture = self._last_capture
            await self.backlog.caught_up()
            if last_capture:
                await last_capture.wait()

    async def session_ended(self, session: Session) -> None:
        self._tasks.spawn("token sightings", self._consolidate, [(session.agent, session.id)])

    async def poll(self) -> None:
        idle = not self.on or time.monotonic() - self._last_work > IDLE_S
        if idle and not self.backlog.texts:
            await self._evaluator.stop()
        if len(self._sightings) > MAX_SESSIONS:
            self._tasks.spawn("token sightings", self._consolidate, list(self._sightings))

    async def close(self) -> None:
        with anyio.move_on_after(6):
            await self._consolidate(list(self._sightings))
        self._closed = True
        await self._evaluator.stop()

    def _add(self, job: Job, event: HookEvent, folder: str) -> None:
        provenance = Provenance(
            job.source, "discovered", event.agent, event.session[:200], event.tool[:100]
        )
        if not self.backlog.add(job, provenance, folder):
            message = "Texts came faster than they could be scanned for tokens; some were skipped."
            self._troubles.report("capture backlog", message)
        elif len(self.backlog.texts) == 1:
            self._troubles.clear("capture backlog")
            self._tasks.spawn("capture queue", self._work)

    async def _work(self) -> None:
        while self.backlog.texts and not self._closed:
            try:
                with self._troubles.catching("token capture"):
                    await self._capture(self.backlog.texts[0])
            finally:
                self._last_work = time.monotonic()
                self.backlog.finish_first()

    async def _capture(self, waiting: Waiting) -> None:
        require_packages("kingfisher_sdk")
        found = await self._evaluator.evaluate(waiting.job) if self.on else []
        threshold = self._config.current.tokens.min_confidence_threshold
        if self.on and (kept := [each for each in found if each.confidence >= threshold]):
            provenance = waiting.provenance
            seen_again = await self._vault.in_project(
                waiting.folder, lambda tokens: capture(tokens, kept, provenance), capturing=True
            )
            self.count(provenance.agent, provenance.session, seen_again)

    async def _consolidate(self, sessions: list[tuple[str, str]]) -> None:
        await self.caught_up()
        tally = sum((self._sightings.pop(key, Counter()) for key in sessions), Counter[str]())
        if tally:
            # A vault that is off or does not open says so in `status` by itself.
            with suppress(SkillmemError):
                await self._vault.in_project(None, lambda s: consolidate(s, tally))
