"""The catalog, as users see it."""

from dataclasses import dataclass

from msgspec import Struct

from skillmemd.doctor.skills import lost_text_faults
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.projects import Projects
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import Affinity, Problem


class Skills(Struct, frozen=True):
    dir: str | None = None
    problems: bool = False


class SkillRow(Struct, frozen=True):
    skill_ref: str
    name: str
    description: str
    path: str
    model_invocable: bool
    affinity: Affinity | None
    origin: str
    agents: list[str]


@dataclass
class SkillHandlers(Handlers):
    _config: Configuring
    _catalog: Cataloguing
    _projects: Projects

    @operation("skills")
    async def skills(self, request: Skills) -> list[SkillRow] | list[Problem]:
        await self._catalog.refresh_if_stale(plugins=True, edits=True)
        project = await self._projects.at(request.dir)
        if request.problems:
            catalog = self._catalog.current
            return [*catalog.problems, *lost_text_faults(self._config.agents, catalog)]
        return [
            SkillRow(
                skill.ref,
                skill.name,
                skill.description,
                skill.path,
                skill.model_invocable,
                skill.affinity,
                skill.origin,
                sorted({agent for copy in skill.copies for agent in copy.agents}),
            )
            for skill in sorted(self._catalog.current.offered(project), key=lambda skill: skill.ref)
        ]
