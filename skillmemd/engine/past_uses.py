"""From what transcripts tell to events of our skills, and to calls of anything else."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.core.calls import Call
from skillmemd.engine.calls import call_of
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.errors import BadRequest
from skillmemd.model import Event, EventContext, Mention, Project, Skill, new_id
from skillmemd.store.ledger import Ledger
from skillmemd.text import plain
from skillmemd.transcripts.base import PastUse

#: Events made between two chances for a hook to be answered.
_TURN = 50


@dataclass
class PastUses:
    """One batch. `add` fills `events` and `calls`."""

    _ledger: Ledger
    _recorder: Recorder
    _catalog: Cataloguing
    _projects: Projects
    events: list[Event] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    #: Each skill's key with the sessions in which this batch has a use of it.
    _met: set[tuple[str, str]] = field(default_factory=set)

    async def add(self, found: Sequence[tuple[Agent, PastUse]]) -> None:
        groups = defaultdict[tuple[bool, Agent, str], list[PastUse]](list)
        for agent, use in found:
            groups[bool(use.copied_from), agent, use.cwd].append(use)
        # Copies last, so that their originals are known.
        for (_, agent, cwd), uses in sorted(groups.items(), key=lambda group: group[0][0]):
            await self._add(agent, plain(cwd)[:4096], uses)

    async def _add(self, agent: Agent, cwd: str, uses: Sequence[PastUse]) -> None:
        project = None
        # A removed worktree may have lain inside its project.
        nearest = await run_sync(_nearest_folder, cwd)
        with suppress(BadRequest):
            project = await self._projects.at(nearest)
        mentions = {use.mention for use in uses}
        skills = await run_sync(self._skills, mentions, agent, project, cwd)
        for number, use in enumerate(uses):
            if number % _TURN == 0:
                await anyio.lowlevel.checkpoint()
            skill = skills[use.mention]
            if use.copied_from:
                if skill is None or self._has_original(skill, use):
                    continue
                use = replace(use, session=use.copied_from[0])
            if skill is None:
                where, call_id = project.id if project else "", _lasting_id(agent, use)[-16:]
                self.calls.append(call_of(use.mention, agent, use.at, use.session, where, call_id))
                continue
            self._met.add((skill.key, use.session))
            event = self._recorder.new_event(
                skill,
                "invoke",
                method="transcript",
                agent=agent.name,
                session=plain(use.session),
                project=project,
                at=use.at,
                trigger=use.mention.trigger,
            )
            if cwd and not project and nearest != cwd:
                gone = EventContext(project_root=cwd, project_id=plain(use.remote), removed=True)
                event = replace(event, context=gone)
            self.events.append(replace(event, id=_lasting_id(agent, use)))

    def _skills(
        self, mentions: Collection[Mention], agent: Agent, project: Project | None, cwd: str
    ) -> dict[Mention, Skill | None]:
        catalog = self._catalog.current

        def meant(mention: Mention) -> Skill | None:
            skill = catalog.mentioned(mention, agent, project, cwd)
            if skill or not mention.path or os.path.lexists(mention.path):
                return skill
            # It lay in a worktree, or in a version of a plugin, that has been removed since.
            *above, name = ("", *Path(mention.path).parent.parts)
            names = (*(f"{plugin}:{name}" for plugin in above[-4:]), name)
            found = (catalog.mentioned(Mention(name), agent, project) for name in names)
            return next(filter(None, found), None)

        return {mention: meant(mention) for mention in mentions}

    def _has_original(self, skill: Skill, copy: PastUse) -> bool:
        """If not, the ancestor's transcript is gone, and the first copy stands in for it."""
        usage = self._ledger.totals.usage.get(skill.key)
        return any(
            (skill.key, session) in self._met or (usage and usage.seen_in(session))
            for session in copy.copied_from
        )


def _nearest_folder(path: str) -> str | None:
    if not os.path.isabs(path):
        return None
    return next(filter(os.path.isdir, (path, *map(str, Path(path).parents))), None)


def _lasting_id(agent: Agent, use: PastUse) -> str:
    """The same for the same use, wherever and however often its row is met."""
    identity = ascii((agent.program, use.call, use.mention.name, use.mention.path))
    return new_id(use.first_at or use.at, hashlib.sha256(identity.encode()).digest())
