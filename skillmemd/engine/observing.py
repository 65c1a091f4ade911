"""Turning reads of SKILL.md into events."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import anyio

from skillmemd.core.sweeps import HOLD_S, Reads
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.tasks import Tasks
from skillmemd.model import UNKNOWN_AGENT, Event
from skillmemd.observe import access_times
from skillmemd.observe.access_times import FORMAT_VERSION, AccessTimes, reads_since_last_look
from skillmemd.observe.sessions import Session, Sessions
from skillmemd.observe.watcher import Notice
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document

NOT_AN_AGENT = "every agent that reads this folder reports by hook, so a person or program looked"


@dataclass
class Observing(Part):
    _paths: Paths
    _now: Clock
    _tasks: Tasks
    _config: Configuring
    _choices: StoredChoices
    _recorder: Recorder
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions

    def __post_init__(self) -> None:
        self._reads = Reads(self._whole_folder)
        self._waiting = False
        self._comparing = anyio.Lock()
        #: Held from taking reads until they are in the log, so that `drain` waits for those too.
        self._logging = anyio.Lock()
        self._record = self._paths.memory / "access-times.json"

    async def start(self) -> None:
        if not self._record.exists():
            self._tasks.spawn("access times", self.compare_access_times)

    async def poll(self) -> None:
        in_use = (self._projects.current, *(session.project for session in self._sessions))
        await self._catalog.keep_open(filter(None, in_use))

    async def tick(self) -> None:
        config = self._config.current
        if config.memory.observe_on_sync and config.observe.files:
            await self.compare_access_times()

    async def purge(self) -> None:
        self._record.unlink(missing_ok=True)

    async def close(self) -> None:
        await self.drain()

    @property
    def holds_reads(self) -> bool:
        """Whether some read has yet to be put down to a session."""
        return self._reads.due is not None

    async def drain(self) -> None:
        """Wait until a read made before this call has been logged."""
        if self.holds_reads:
            await anyio.sleep(HOLD_S)
        await self._log_lone_reads()

    async def compare_access_times(self) -> int:
        """Stand in for a watcher that reports no reads. Returns the events recorded."""
        if not self._config.enabled or self._catalog.sees_reads:
            # Else a later comparison would report what was read in between.
            await anyio.to_thread.run_sync(self._forget_access_times)
            return 0
        async with self._comparing:
            files = list(self._catalog.current.files)
            found = await anyio.to_thread.run_sync(
                reads_since_last_look, files, self._record, self._to_set_back()
            )
        reads = Reads(self._whole_folder)
        for file, at in found:
            reads.read(file, at)
        lone = reads.settle(float("inf"))
        events = [event for file, at in lone if (event := self._event(file, at, "atime"))]
        await self._recorder.record(events)
        return len(events)

    def _to_set_back(self) -> set[str]:
        """Only where a read could count, and never in a folder that we promise not to write to."""
        if not (access_times.NEEDS_SETTING_BACK and self._config.current.observe.files):
            return set()
        return {
            file
            for file, (skill, readers) in self._catalog.current.files.items()
            if skill.origin in ("agent", "library") and not all(map(self._reports_uses, readers))
        }

    def _forget_access_times(self) -> None:
        # Read only so that a newer format is refused.
        with suppress(DamagedFile):
            read_document(self._record, AccessTimes, FORMAT_VERSION)
        self._record.unlink(missing_ok=True)

    def file_event(self, notice: Notice) -> None:
        if notice.kind == "read":
            self._reads.read(notice.path, notice.at)
        elif notice.kind == "wrote":
            self._reads.wrote(notice.path, notice.at)
        elif notice.kind == "lost":
            self._reads.lost()
        if self._reads.due is not None and not self._waiting:
            self._waiting = True
            self._tasks.spawn("file reads", self._wait_for_lone_reads)

    async def _wait_for_lone_reads(self) -> None:
        try:
            while (due := self._reads.due) is not None:
                await anyio.sleep(max(due - time.monotonic(), 0) + 0.01)
                await self._log_lone_reads()
        finally:
            self._waiting = False

    async def _log_lone_reads(self) -> None:
        async with self._logging:
            now = time.monotonic()
            offset, lone = self._now() - now, self._reads.settle(now)
            events = [self._event(file, at + offset, "watcher") for file, at in lone]
            await self._recorder.record([event for event in events if event])

    def _event(self, file: str, at: float, method: str) -> Event | None:
        if file not in self._catalog.current.files:
            return None
        skill, readers = self._catalog.current.files[file]
        session = self._likely_session(readers, at)
        if readers and all(
            map(self._reports_uses, (*readers, *([session.agent] if session else [])))
        ):
            return self._recorder.new_event(
                skill, "access", method=method, at=at, counted="false", why=NOT_AN_AGENT
            )
        return self._recorder.new_event(
            skill,
            "access",
            method=method,
            at=at,
            agent=session.agent if session else UNKNOWN_AGENT,
            session=session.id if session else "",
            project=session.project if session else self._projects.current,
        )

    def _reports_uses(self, name: str) -> bool:
        agent = self._config.agents.get(name)
        return bool(agent and agent.hooks_see_uses and name in self._choices.current.heard)

    def _likely_session(self, readers: Collection[str], at: float) -> Session | None:
        """The one session without hooks that could have made this read."""
        could = [
            session
            for session in self._sessions
            if session.source != "hook"
            and session.started_at <= at
            and (not readers or session.agent in (*readers, UNKNOWN_AGENT))
        ]
        could = [session for session in could if session.source == "wrap"] or could
        return could[0] if len(could) == 1 else None

    def _whole_folder(self, files: Collection[str]) -> bool:
        """Whether these files are all the skills of some folder of skills."""
        catalog = self._catalog.current
        skills = [skill for file in files if (skill := catalog.at(file))]
        folders = {os.path.dirname(copy.folder) for skill in skills for copy in skill.copies}
        keys = {skill.key for skill in skills}
        for skill in catalog.skills.values():
            if skill.key not in keys:
                folders -= {os.path.dirname(copy.folder) for copy in skill.copies}
                if not folders:
                    return False
        return bool(folders)
