"""The skills that a session's model is offered: for a prompt, and after it loads one."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio

from skillmemd.agents.base import Agent
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.delivery import Delivery
from skillmemd.engine.part import Clock
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.routing import Routing
from skillmemd.engine.tasks import Tasks
from skillmemd.errors import SkillmemError
from skillmemd.model import Skill
from skillmemd.observe.sessions import Session
from skillmemd.routing.decision import Audience, Candidate, Hearing, decide, hear
from skillmemd.routing.serving import DESCRIPTION_CHARACTERS, load
from skillmemd.routing.wording import LINKED, SUGGESTED, Offer, fitting, inert, listing, whole_skill

# The hook gives up at 500 ms, and the rest of the reply must not be lost with it.
_WAIT_S = 0.3
_MOST_LINKS = 3


@dataclass
class Suggestions:
    _now: Clock
    _tasks: Tasks
    _config: Configuring
    _recorder: Recorder
    _catalog: Cataloguing
    _ranking: Ranking
    _routing: Routing

    def audience(self, session: Session) -> Audience:
        config = self._config.current.routing
        offered = self._routing.offered(session.project, to_model=True)
        agent = self._config.agents.get(session.agent)
        kept = agent.kept_from(session.project) if agent else None
        return Audience(
            allowed=lambda skill: offered(skill) and not (kept and kept(skill)),
            sees_name=lambda skill: session.sees_name(skill.key),
            knows=lambda skill: session.knows(skill.key),
            standing=lambda skill: self._ranking.score_of(skill, session.project),
            limit=config.top_k,
            visible_limit=min(config.top_k_visible, config.top_k),
            first_prompt=not session.prompted,
        )

    async def for_prompt(
        self, agent: Agent, session: Session, prompt: str, room: int, delivery: Delivery
    ) -> str:
        """The skills that the prompt names or calls for, in at most `room` characters."""
        config, router = self._config.current.routing, self._routing.router
        if not config.enabled or router is None:
            return ""
        hearing = None
        with anyio.move_on_after(_WAIT_S):
            hearing = await anyio.to_thread.run_sync(
                hear, router, prompt, agent.fixed_openings, abandon_on_cancel=True
            )
        return await self.for_hearing(agent, session, hearing, room, delivery) if hearing else ""

    async def for_hearing(
        self, agent: Agent, session: Session, hearing: Hearing, room: int, delivery: Delivery
    ) -> str:
        config = self._config.current.routing
        chosen = [c for c in decide(hearing, self.audience(session)) if c.offered]
        session.prompted = True
        delivery.grounds |= {candidate.skill.key: _grounds(candidate) for candidate in chosen}

        texts: list[str] = []
        if config.load == "body":
            texts, chosen = await self._bodies(session, chosen, room, delivery)
            room -= sum(len(text) + 2 for text in texts)
        # Whatever the budget, the model gets the name of each named skill, or else of the best.
        named = sum(candidate.verdict == "named" for candidate in chosen)
        skills = [candidate.skill for candidate in chosen]
        at_least = named or int(not texts)
        texts.append(self._list(SUGGESTED, agent, session, skills, room, at_least, delivery))
        return "\n\n".join(filter(None, texts))

    async def after_load(
        self, agent: Agent, session: Session, loaded: Sequence[Skill], room: int, delivery: Delivery
    ) -> str:
        """The skills that these call for, as far as they are news to the model."""
        loaded = [skill for skill in loaded if skill.key not in session.loaded]
        session.loaded.update(skill.key for skill in loaded)
        if not (loaded and self._config.current.routing.enabled):
            return ""
        catalog, project = self._catalog.current, session.project

        def called_for() -> list[Skill]:
            lists = (catalog.calls_for(skill, project, examples=False) for skill in loaded)
            return [other for others in lists for other in others]

        linked: list[Skill] = []
        with anyio.move_on_after(_WAIT_S):
            linked = await anyio.to_thread.run_sync(called_for, abandon_on_cancel=True)
        allowed = self.audience(session).allowed
        news = {s.key: s for s in linked if allowed(s) and not session.knows(s.key)}
        skills = list(news.values())[:_MOST_LINKS]
        delivery.grounds |= {skill.key: {"reason": "linked"} for skill in skills}
        return self._list(LINKED, agent, session, skills, room, len(skills), delivery)

    async def after_serving(self, session: Session, skill: Skill) -> str:
        """The same for a skill that our MCP server loaded, which no hook reports."""
        agent = self._config.agents.get(session.agent)
        if agent is None or not self._config.enabled:
            return ""
        # Unlike a hook, a tool's caller waits for the answer.
        delivery = Delivery()
        delivery.settle(taken=True)
        return await self.after_load(agent, session, [skill], agent.context_limit, delivery)

    async def _bodies(
        self, session: Session, chosen: Sequence[Candidate], room: int, delivery: Delivery
    ) -> tuple[list[str], list[Candidate]]:
        """Whole skills while the budget lasts, and the candidates that are left."""
        texts, left = [], list(chosen)
        for candidate in chosen:
            if session.knows(candidate.skill.key):
                continue
            if session.spent >= self._config.current.routing.session_budget:
                break
            text = await anyio.to_thread.run_sync(_whole, candidate.skill)
            # Half a skill would mislead. One that is too long gets its description instead,
            # and then no lesser one may take its place.
            if not 0 < len(text) <= room:
                break
            self._told(session, [candidate.skill], text, delivery)
            texts.append(text)
            left.remove(candidate)
            room -= len(text) + 2
        return texts, left

    def _list(
        self,
        heading: str,
        agent: Agent,
        session: Session,
        skills: Sequence[Skill],
        room: int,
        at_least: int,
        delivery: Delivery,
    ) -> str:
        """The skills that the session's budget can describe, or else `at_least` names."""
        budget = self._config.current.routing.session_budget - session.spent
        # As this project has it: the router's own copy may lie in a folder that is not read here.
        here = (self._catalog.current.get(skill.key, session.project) or skill for skill in skills)
        offers = [_offer(agent, session, skill) for skill in here]
        count = fitting(heading, offers, min(room, budget))
        if count < at_least:
            offers = [offer._replace(description="") for offer in offers[:at_least]]
            count = fitting(heading, offers, room)
        text = listing(heading, offers[:count])
        if text:
            self._told(session, skills[:count], text, delivery)
        return text

    def _told(
        self, session: Session, skills: Sequence[Skill], text: str, delivery: Delivery
    ) -> None:
        session.suggested.update(skill.key for skill in skills)
        session.spent += len(text)
        delivery.suggested += skills
        if self._config.current.routing.notice:
            session.notify(f"suggested {', '.join(skill.ref for skill in skills)}")
        # Dated now: we may hear of the skill's use before we learn that the hook took the reply.
        self._tasks.spawn_tracked(
            "recording suggestions", self._record, session, skills, delivery, self._now()
        )

    async def _record(
        self, session: Session, skills: Sequence[Skill], delivery: Delivery, at: float
    ) -> None:
        if not await delivery.was_taken():
            return
        await self._recorder.record(
            [
                self._recorder.new_event(
                    skill,
                    "suggest",
                    method="hook",
                    agent=session.agent,
                    session=session.id,
                    project=session.project,
                    at=at,
                    **delivery.grounds.get(skill.key, {}),
                )
                for skill in skills
            ]
        )


def _grounds(candidate: Candidate) -> dict[str, str]:
    if candidate.verdict == "named":
        return {"reason": "named"}
    return {"reason": "matched", "margin": f"{candidate.margin:.2f}"}


def _offer(agent: Agent, session: Session, skill: Skill) -> Offer:
    listed = skill.key in session.listed
    return Offer(
        agent.own_name(skill) if listed else skill.ref,
        agent.load_hint(skill, listed=listed),
        "" if session.knows(skill.key) else inert(skill.description, DESCRIPTION_CHARACTERS),
    )


def _whole(skill: Skill) -> str:
    with suppress(SkillmemError):
        return whole_skill(skill.ref, os.path.dirname(skill.path), load(skill).text)
    return ""
