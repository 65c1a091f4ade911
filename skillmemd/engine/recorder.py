"""The way into the event log for what is seen as it happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Parts
from skillmemd.errors import SkillmemError
from skillmemd.model import UNKNOWN_AGENT, Event, EventContext, Project, Skill, new_id, utc
from skillmemd.store.ledger import Ledger


@dataclass
class Recorder:
    _now: Clock
    _parts: Parts
    _config: Configuring
    _ledger: Ledger

    def new_event(
        self,
        skill: Skill,
        kind: str,
        *,
        method: str,
        agent: str = UNKNOWN_AGENT,
        session: str = "",
        project: Project | None = None,
        at: float | None = None,
        **fields: Any,
    ) -> Event:
        at = self._now() if at is None else at
        fields |= {"method": method, "session": session[:200], "owner": skill.owner}
        if known := self._config.agents.get(agent):
            agent = known.program
        context = EventContext()
        if project:
            context = EventContext(
                project_root=project.root,
                project_id=project.id,
                project_type=project.project_type or "",
                task_type=next(iter(project.task_signals), ""),
            )
        return Event(
            id=new_id(at),
            timestamp=utc(at),
            skill_ref=skill.ref,
            agent=agent[:100] or UNKNOWN_AGENT,
            kind=kind,
            scope="project" if skill.owner else "global",
            context=context,
            fields={name: str(value) for name, value in fields.items() if value},
        )

    def require_enabled(self) -> None:
        if not self._config.enabled:
            raise SkillmemError(
                "skillmem is disabled, so it records nothing. Run `skillmemctl enable`.",
                code="disabled",
            )

    async def record(self, events: Sequence[Event]) -> None:
        """Durable, and known to the parts, on return. Nothing is recorded while disabled."""
        if not events or not self._config.enabled:
            return
        await self._ledger.record(events)
        await self._parts.tell("recorded", events)
