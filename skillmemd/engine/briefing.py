"""What a session's model is told: its working set, the directory, and skills for a prompt."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import anyio

from skillmemd.agents.base import Agent
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.routing import Routing
from skillmemd.engine.tasks import Tasks
from skillmemd.errors import SkillmemError
from skillmemd.model import Skill
from skillmemd.observe.sessions import Session
from skillmemd.routing.serving import DESCRIPTION_CHARACTERS, load
from skillmemd.routing.wording import Offer, directory, fitting, listing, whole_skill
from skillmemd.text import one_line, plain

_MEMBERS = "Skills that are often useful here."
_SUGGESTED = "Skills that may fit this request."
#: Shorter descriptions are tried before a member is left out.
_MEMBER_DESCRIPTIONS = (400, DESCRIPTION_CHARACTERS, 120)
# The hook gives up at 500 ms. A late answer would be counted as said and never seen.
_RANKING_WAIT_S = 0.3


@dataclass
class Briefing:
    _tasks: Tasks
    _config: Configuring
    _recorder: Recorder
    _catalog: Cataloguing
    _ranking: Ranking
    _routing: Routing

    async def opening(self, agent: Agent, session: Session) -> str:
        """Descriptions of the members that the agent does not describe, and the directory."""
        if not self._config.memory.adaptive_inject:
            return ""
        skills = self._catalog.current.skills
        offered = self._routing.offered(session.project, to_model=True)
        budget = min(self._config.current.routing.directory_budget, agent.context_limit // 2)

        members = [
            skills[key]
            for key in session.members
            if key in skills and key not in session.described and offered(skills[key])
        ]
        for length in _MEMBER_DESCRIPTIONS:
            offers = [_offer(agent, session, skill, length).generic() for skill in members]
            count = fitting(_MEMBERS, offers, agent.context_limit - budget - 2)
            if count == len(offers):
                break
        session.suggested.update(skill.key for skill in members[:count])

        known = session.listed | session.described | session.suggested
        unlisted = {
            key: skill for key, skill in skills.items() if key not in known and offered(skill)
        }
        names = ""
        if unlisted:
            rows = self._ranking.board(session.project).rows
            place = {row.skill_ref: place for place, row in enumerate(islice(rows, budget))}
            ordered = sorted(unlisted.values(), key=lambda skill: place.get(skill.ref, budget))
            names = directory((_offer(agent, session, s, 0) for s in ordered), len(ordered), budget)
        return "\n\n".join(filter(None, (listing(_MEMBERS, offers[:count]), names)))

    async def suggestions(
        self, agent: Agent, session: Session, prompt: str, *, said: int = 0
    ) -> str:
        """The skills for this prompt that are news to the model, after `said` other characters."""
        room = agent.context_limit - said
        routing, config = self._routing, self._config.current.routing
        if not config.enabled or routing.router is None:
            return ""
        skills: list[Skill] = []
        with anyio.move_on_after(_RANKING_WAIT_S):
            skills = [
                m.skill for m in await routing.suggest(routing.router, prompt, session.project)
            ]
        skills = [
            s for s in skills if s.key not in session.described and s.key not in session.suggested
        ]

        texts: list[str] = []
        told: list[Skill] = []

        def tell(text: str, about: Sequence[Skill]) -> None:
            nonlocal room
            texts.append(text)
            told.extend(about)
            session.suggested.update(skill.key for skill in about)
            session.spent += len(text)
            room -= len(text) + 2

        if config.load == "body":
            for skill in skills:
                if session.spent < config.session_budget:
                    text = await anyio.to_thread.run_sync(_whole, skill)
                    # Half a skill would mislead. One that is too long gets its description instead,
                    # and then no lesser one may take its place.
                    if not 0 < len(text) <= room:
                        break
                    tell(text, [skill])
            skills = skills[len(told) :]

        offers = [_offer(agent, session, skill, DESCRIPTION_CHARACTERS) for skill in skills]
        if count := fitting(_SUGGESTED, offers, min(room, config.session_budget - session.spent)):
            tell(listing(_SUGGESTED, offers[:count]), skills[:count])
        elif skills and not told:
            best = listing(_SUGGESTED, [_offer(agent, session, skills[0], 0)])
            if len(best) <= room:
                tell(best, skills[:1])

        if told:
            self._tasks.spawn("recording suggestions", self._record, session, told)
        return "\n\n".join(texts)

    async def _record(self, session: Session, skills: Sequence[Skill]) -> None:
        await self._recorder.record(
            [
                self._recorder.new_event(
                    skill,
                    "suggest",
                    method="hook",
                    agent=session.agent,
                    session=session.id,
                    project=session.project,
                )
                for skill in skills
            ]
        )


def _offer(agent: Agent, session: Session, skill: Skill, characters: int) -> Offer:
    listed = skill.key in session.listed
    return Offer(
        plain(agent.own_name(skill) if listed else skill.ref),
        plain(agent.load_hint(skill, listed=listed)),
        one_line(skill.description, characters) if characters else "",
    )


def _whole(skill: Skill) -> str:
    with suppress(SkillmemError):
        return plain(whole_skill(skill.ref, os.path.dirname(skill.path), load(skill).text))
    return ""
