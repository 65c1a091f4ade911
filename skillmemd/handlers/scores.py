"""The project's profile, the scores, and the user's say in the working set."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from skillmemd.core.explain import Explanation, explain
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking, profile_of
from skillmemd.engine.troubles import Troubles
from skillmemd.engine.wishing import Wishing
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, Named, operation
from skillmemd.model import Problem, Project, Skill
from skillmemd.skills.selection import select, select_listed
from skillmemd.store.choices import Choices


class Scores(InFolder, frozen=True):
    context: bool = False


class Explain(Struct, frozen=True):
    skill: str
    dir: str | None = None


class NamedInFolder(Named, frozen=True):
    dir: str | None = None


class Chosen(Struct, frozen=True):
    #: The refs that the request meant.
    skills: list[str]
    pinned: list[str]
    blocked: list[str]
    #: What kept the agents from following. The choice itself is stored.
    problems: list[Problem]


@dataclass
class ScoreHandlers(Handlers):
    _troubles: Troubles
    _config: Configuring
    _choices: StoredChoices
    _catalog: Cataloguing
    _projects: Projects
    _views: AgentViews
    _feedback: Feedback
    _ranking: Ranking
    _wishing: Wishing
    _placing: Placing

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
        return explain(skill, ranking.board(project), project, ranking.evidence(), called_for)

    @operation("pin")
    async def pin(self, request: NamedInFolder) -> Chosen:
        """A pin lifts a block: the later choice wins."""
        project = await self._projects.at(request.dir)
        keys = [key for name in request.names() for key in self._pinnable(name, project)]

        def change(choices: Choices) -> Choices:
            pins = tuple(dict.fromkeys((*choices.pins, *keys)))
            installed = sum(key in self._catalog.current.skills for key in pins)
            slots = self._config.memory.working_memory_max
            if pins != choices.pins and installed > slots:
                raise SkillmemError(
                    f"Nothing was pinned: that would make {installed} pins, and the working set "
                    f"holds {slots}. Unpin a skill, or raise memory.working_memory_max."
                )
            return replace(choices, pins=pins, blocks=choices.blocks.difference(keys))

        return await self._choose(keys, change)

    @operation("unpin")
    async def unpin(self, request: NamedInFolder) -> Chosen:
        keys = self._keys(request, await self._projects.at(request.dir), self._choices.current.pins)
        return await self._choose(keys, lambda choices: _unpinned(choices, keys))

    @operation("block")
    async def block(self, request: NamedInFolder) -> Chosen:
        project, catalog = await self._projects.at(request.dir), self._catalog.current
        keys = [s.key for name in request.names() for s in select(catalog, name, project).skills]
        chosen = await self._choose(
            keys, lambda old: replace(_unpinned(old, keys), blocks=old.blocks.union(keys))
        )
        with self._troubles.catching("removed skills"):
            await self._feedback.record_removals(keys)
        return chosen

    @operation("unblock")
    async def unblock(self, request: NamedInFolder) -> Chosen:
        keys = self._keys(
            request, await self._projects.at(request.dir), self._choices.current.blocks
        )
        return await self._choose(
            keys, lambda old: replace(old, blocks=old.blocks.difference(keys))
        )

    async def _up_to_date(self, folder: str | None) -> Project | None:
        """The folder's project, once the catalog has any edit that was made before the request."""
        await self._catalog.refresh_if_stale(edits=True)
        return await self._projects.at(folder)

    def _pinnable(self, name: str, project: Project | None) -> list[str]:
        skills = select(self._catalog.current, name, project).skills
        if keys := [skill.key for skill in skills if not self._unpinnable(skill)]:
            return keys
        first = skills[0]
        raise SkillmemError(f"Nothing was pinned, because {first.ref} {self._unpinnable(first)}")

    def _unpinnable(self, skill: Skill) -> str:
        if not skill.model_invocable:
            return f"has disable-model-invocation. Remove that line from {skill.path} first."
        if skill.key in self._views.user_hidden:
            return "is turned off in your agent's settings. Turn it on there first."
        return ""

    def _keys(
        self, request: NamedInFolder, project: Project | None, listed: Collection[str]
    ) -> list[str]:
        catalog, names = self._catalog.current, request.names()
        return [key for name in names for key in select_listed(catalog, name, project, listed)]

    async def _choose(self, keys: list[str], change: Callable[[Choices], Choices]) -> Chosen:
        await self._choices.change(change)
        outcome = await self._placing.refresh()
        skills, choices = self._catalog.current.skills, self._choices.current

        def refs(some: Collection[str]) -> list[str]:
            return [skills[key].ref if key in skills else key for key in dict.fromkeys(some)]

        return Chosen(
            refs(keys), refs(choices.pins), sorted(refs(choices.blocks)), outcome.problems
        )


def _unpinned(choices: Choices, keys: Collection[str]) -> Choices:
    return replace(choices, pins=tuple(key for key in choices.pins if key not in keys))
