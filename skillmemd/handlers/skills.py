"""The catalog, as users see it."""

from msgspec import Struct

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.state import Engine
from skillmemd.handlers.registry import operation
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


@operation("skills")
async def skills(engine: Engine, request: Skills) -> list[SkillRow] | list[Problem]:
    await engine.part(Cataloguing).settle(plugins=True, edits=True)
    project = await engine.project_at(request.dir)
    if request.problems:
        return engine.catalog.problems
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
        for skill in sorted(engine.catalog.offered(project), key=lambda skill: skill.ref)
    ]
