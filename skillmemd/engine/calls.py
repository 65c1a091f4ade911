"""Calls of subagents and of agents' bundled skills. They are no uses, and stay out of the log."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
import msgspec
from anyio.to_thread import run_sync

from skillmemd.agents.base import Agent
from skillmemd.atomic import write_atomic
from skillmemd.core.calls import Call, Called, CallRecord, Kind
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.model import Mention
from skillmemd.paths import Paths
from skillmemd.store.documents import DamagedFile, read_document
from skillmemd.text import plain
from skillmemd.transcripts.base import UseCount

FORMAT_VERSION = 1
_LONGEST_NAME = 200


class _Saved(msgspec.Struct):
    version: int = FORMAT_VERSION
    #: By agent, kind and name.
    calls: dict[str, dict[str, dict[str, CallRecord]]] = {}


@dataclass
class Calls(Part):
    _paths: Paths
    _config: Configuring

    def __post_init__(self) -> None:
        self._file = self._paths.memory / "calls.json"
        self._saved = _Saved()
        self._writable = False
        self._saving = anyio.Lock()
        #: Whether nothing readable was stored, so that transcripts must tell it all again.
        self.was_lost = False

    async def start(self) -> None:
        stored = None
        with suppress(DamagedFile):
            stored = await run_sync(read_document, self._file, _Saved, FORMAT_VERSION)
        self._saved, self._writable, self.was_lost = stored or _Saved(), True, stored is None

    async def purge(self) -> None:
        self._saved = _Saved()
        # A call since the folder was emptied has written the earlier ones back.
        async with self._saving:
            await anyio.Path(self._file).unlink(missing_ok=True)

    def of(self, agent: str, kind: Kind) -> dict[str, Called]:
        """By the name that this `Agent.program` has for each; of skills, those not catalogued."""
        records = self._saved.calls.get(agent, {}).get(kind, {})
        return {name: record.summary() for name, record in records.items()}

    async def record(self, calls: Sequence[Call]) -> None:
        """Durable on return."""
        if calls and self._config.enabled:
            for call in calls:
                self._record_of(call.agent, call.kind, call.name).add(call)
            await self.save()

    async def record_counters(self, agent: str, counts: Sequence[UseCount]) -> None:
        for count in counts:
            record = self._record_of(agent, "skill", count.name)
            record.counter = count.uses
            if not record.projects or count.last_at > max(record.projects.values()):
                record.note_time("", count.last_at)
        await self.save()

    async def save(self) -> None:
        if self._writable:
            async with self._saving:
                data = msgspec.json.encode(self._saved)
                await run_sync(write_atomic, self._file, data)

    def _record_of(self, agent: str, kind: Kind, name: str) -> CallRecord:
        records = self._saved.calls.setdefault(agent, {}).setdefault(kind, {})
        return records.setdefault(plain(name)[:_LONGEST_NAME], CallRecord())


def call_of(
    mention: Mention, agent: Agent, at: float, session: str, project: str, call_id: str = ""
) -> Call:
    """The call that a mention tells of, where it means no skill of the catalog."""
    return Call(
        agent=agent.program,
        kind="subagent" if mention.is_subagent else "skill",
        name=mention.name or os.path.basename(os.path.dirname(mention.path)),
        at=at,
        session=plain(session)[:_LONGEST_NAME],
        project=plain(project),
        id=call_id,
    )
