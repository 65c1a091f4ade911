"""What a session's model is told at its start: its working set, and the directory."""

from dataclasses import dataclass
from itertools import islice

from skillmemd.agents.base import Agent
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.routing import Routing
from skillmemd.model import Skill
from skillmemd.observe.sessions import Session
from skillmemd.routing.serving import DESCRIPTION_CHARACTERS
from skillmemd.routing.wording import Offer, directory, fitting, listing
from skillmemd.text import one_line, plain

_MEMBERS = "Skills that are often useful here."
#: Shorter descriptions are tried before a member is left out.
_MEMBER_DESCRIPTIONS = (400, DESCRIPTION_CHARACTERS, 120)


@dataclass
class Briefing:
    _config: Configuring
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


def _offer(agent: Agent, session: Session, skill: Skill, characters: int) -> Offer:
    listed = skill.key in session.listed
    return Offer(
        plain(agent.own_name(skill) if listed else skill.ref),
        plain(agent.load_hint(skill, listed=listed)),
        one_line(skill.description, characters) if characters else "",
    )
