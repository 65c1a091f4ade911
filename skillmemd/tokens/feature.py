"""What control tokens add to a session: capture, skill tracking, and the recovery note."""

import os
from collections.abc import Sequence
from contextlib import suppress

import anyio

from skillmemd.engine.part import Part
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.state import Engine
from skillmemd.errors import MissingExtra, SkillmemError
from skillmemd.model import Event, HookEvent, Skill
from skillmemd.observe.sessions import Session
from skillmemd.tokens.capturing import Capturing
from skillmemd.tokens.record import Provenance
from skillmemd.tokens.recovery import bearings, note
from skillmemd.tokens.syncing import Syncing
from skillmemd.tokens.tracking import track
from skillmemd.tokens.vault_access import Vaulting

# A note that is not ready within the hook's own deadline goes with the next prompt.
_START_WAIT_S = 1.0
_PROMPT_WAIT_S = 0.2


class Feature(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.vault = engine.part(Vaulting)
        self.capturing = engine.part(Capturing)
        self.syncing = engine.part(Syncing)
        #: The sessions whose history holds the note.
        self._told: set[tuple[str, str]] = set()

    async def start(self) -> None:
        self.engine.spawn(self._open_early)

    async def tick(self) -> None:
        self._told &= {(session.agent, session.id) for session in self.engine.sessions}
        if "vault" in self.engine.troubles:
            await self._open_early()

    async def on_hook(self, event: HookEvent, session: Session) -> str:
        who, starting = (session.agent, session.id), event.kind == "session_start"
        if starting:
            self._told.discard(who)
        text = ""
        if event.takes_context and who not in self._told and self.engine.config.memory.enabled:
            with anyio.move_on_after(_START_WAIT_S if starting else _PROMPT_WAIT_S):
                with suppress(SkillmemError):
                    text = await self._note(session)
                self._told.add(who)
        self.capturing.notice(event, session)
        return text

    async def recorded(self, events: Sequence[Event]) -> None:
        for event in events if self.engine.config.tokens.enabled else ():
            if event.kind == "invoke" and (skill := self.engine.catalog.skills.get(event.key)):
                with suppress(SkillmemError):
                    await self._track(skill, event)

    async def _open_early(self) -> None:
        """So that the first session need not wait for it, and `status` tells of a lost key."""
        try:
            await self.vault.use(lambda vault: None)
        except MissingExtra as error:
            self.engine.trouble("vault", f"Control tokens are on. {error}")
        except SkillmemError:
            return

    async def _track(self, skill: Skill, event: Event) -> None:
        session_id = event.fields.get("session", "")
        session = self.engine.sessions.get(event.agent, session_id)
        provenance = Provenance("skill_use", "discovered", event.agent, session_id)
        seen_again = await self.vault.on_shelf(
            event.context.project_root or (session.cwd if session else None),
            lambda shelf: track(shelf, skill.ref, os.path.dirname(skill.path), provenance),
            capturing=True,
        )
        self.capturing.count(event.agent, session_id, seen_again)

    async def _note(self, session: Session) -> str:
        found = await self.vault.on_shelf(session.cwd, lambda shelf: bearings(shelf, session.id))
        ranking = self.engine.part(Ranking)
        offered = self.engine.catalog.offered(session.project) if found.skills else []
        loadable = {skill.ref for skill in offered if ranking.available(skill)}
        return note([name for name in found.skills if name in loadable], found)
