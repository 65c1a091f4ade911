"""The project's profile, and the scores."""

from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from skillmemd.core.explain import Explanation, explain
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking, profile_of
from skillmemd.engine.wishing import Wishing
from skillmemd.handlers.operations import Handlers, InFolder, operation
from skillmemd.model import Project


class Scores(InFolder, frozen=True):
    context: bool = False


class Explain(Struct, frozen=True):
    skill: str
    dir: str | None = None


@dataclass
class ScoreHandlers(Handlers):
    _catalog: Cataloguing
    _projects: Projects
    _ranking: Ranking
    _wishing: Wishing

    @operation("context")
    async def context(self, request: InFolder) -> dict[str, Any]:
        return profile_of(await self._projects.at(request.dir, fresh=True))

    @operation("scores")
    async def scores(self, request: Scores) -> object:
        project = await self._up_to_date(request.dir)
        rows = self._ranking.board(project).rows
        if not request.context:
            return rows
        profile = profile_of(project)
        return [asdict(row) | {"context": profile} for row in rows]

    @operation("working_set")
    async def working_set(self, request: InFolder) -> list[str]:
        return self._ranking.board(await self._up_to_date(request.dir)).members

    @operation("explain")
    async def explain_skill(self, request: Explain) -> Explanation:
        project = await self._up_to_date(request.dir)
        skill, ranking = self._catalog.current.resolve(request.skill, project), self._ranking
        called_for = await self._wishing.reason(skill, project)
        return explain(
            skill, ranking.board(project), project, ranking.evidence(project), called_for
        )

    async def _up_to_date(self, folder: str | None) -> Project | None:
        """The folder's project, once the catalog has any edit that was made before the request."""
        await self._catalog.refresh_if_stale(edits=True)
        return await self._projects.at(folder)
