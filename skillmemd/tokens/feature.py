"""What control tokens add to a session: capture, skill tracking, and the recovery note."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.tasks import Tasks
from skillmemd.errors import SkillmemError
from skillmemd.model import Event, HookEvent, Skill
from skillmemd.observe.sessions import Session, Sessions
from skillmemd.tokens.capturing import Capturing
from skillmemd.tokens.record import Provenance
from skillmemd.tokens.recovery import note, recall
from skillmemd.tokens.tracking import track
from skillmemd.tokens.vault_access import VaultAccess

# A note that is not ready within the hook's own deadline goes with the next prompt.
_START_WAIT_S = 1.0
_PROMPT_WAIT_S = 0.2


@dataclass
class Feature(Part):
    _tasks: Tasks
    _config: Configuring
    _catalog: Cataloguing
    _sessions: Sessions
    _ranking: Ranking
    _vault: VaultAccess
    _capturing: Capturing

    def __post_init__(self) -> None:
        #: The sessions whose history holds the note.
        self._told: set[tuple[str, str]] = set()

    async def start(self) -> None:
        if self._config.current.tokens.enabled:
            self._tasks.spawn("opening the vault", self._open_early)

    async def tick(self) -> None:
        self._told &= {(session.agent, session.id) for session in self._sessions}
        if self._vault.fault:
            self._tasks.spawn("opening the vault", self._open_early)

    def take_back(self, session: Session) -> None:
        self._told.discard((session.agent, session.id))

    async def on_hook(self, event: HookEvent, session: Session) -> str:
        who, starting = (session.agent, session.id), event.kind == "session_start"
        if starting:
            self._told.discard(who)
        text = ""
        due = event.takes_context and who not in self._told and self._config.enabled
        if due and not self._vault.ready:
            self._tasks.spawn("opening the vault", self._open_early)
        elif due:
            with anyio.move_on_after(_START_WAIT_S if starting else _PROMPT_WAIT_S):
                with suppress(SkillmemError):
                    text = await self._note(session)
                if text or self._vault.ready:
                    self._told.add(who)
        self._capturing.notice(event, session)
        return text

    async def recorded(self, events: Sequence[Event]) -> None:
        for event in events if self._config.current.tokens.enabled and self._vault.ready else ():
            if event.kind == "invoke" and (skill := self._catalog.current.skills.get(event.key)):
                self._capturing.in_background(self._track, skill, event)

    async def known_secrets(self) -> KnownSecrets:
        """Every secret that the vault holds, in any project; none while it does not open."""
        await self._capturing.caught_up()
        with suppress(SkillmemError):
            return await self._vault.use(lambda vault: vault.index.secrets())
        return NO_SECRETS

    async def _open_early(self) -> None:
        """So that the first session need not wait for it, and `status` tells of a lost key."""
        with suppress(SkillmemError):
            await self._vault.use(lambda vault: None)

    async def _track(self, skill: Skill, event: Event) -> None:
        session_id = event.fields.get("session", "")
        session = self._sessions.get(event.agent, session_id)
        provenance = Provenance("skill_use", "discovered", event.agent, session_id)
        with suppress(SkillmemError):
            seen_again = await self._vault.in_project(
                event.context.project_root or (session.cwd if session else None),
                lambda tokens: track(tokens, skill.ref, os.path.dirname(skill.path), provenance),
                capturing=True,
            )
            self._capturing.count(event.agent, session_id, seen_again)

    async def _note(self, session: Session) -> str:
        found = await self._vault.in_project(session.cwd, lambda tokens: recall(tokens, session.id))
        offered = self._catalog.current.offered(session.project) if found.skills else []
        loadable = {
            skill.ref for skill in offered if self._ranking.available(skill, session.project)
        }
        return note([name for name in found.skills if name in loadable], found)
