"""The skills that the user lacks, but has on disk. Nothing is read or kept until someone asks."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio
from anyio.from_thread import check_cancelled
from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.agents.base import Agent, SparePlugin
from skillmemd.core.recommend import Recommendation
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Part
from skillmemd.engine.routing import Routing
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.tasks import Tasks
from skillmemd.model import Project, Skill
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.routing.decision import Audience, decide, hear
from skillmemd.routing.serving import DESCRIPTION_CHARACTERS
from skillmemd.text import one_line

# The index needs numpy, which a daemon with routing off loads only when it is asked something.
if TYPE_CHECKING:
    from skillmemd.routing.spare import Spare, SpareIndex, Stock

#: What is left of a prompt hook's time once it has made its suggestions.
_WAIT_S = 0.12

_Plugins = list[tuple[Agent, SparePlugin]]


class Lacking(Struct, frozen=True):
    """A row of `search --available`."""

    name: str
    skill_ref: str
    description: str
    #: `plugin@marketplace`.
    source: str
    agent: str
    command: str
    #: What its whole plugin would add to a request. None if that is not on disk.
    characters: int | None
    score: float


class Obtainable(Recommendation, frozen=True):
    """A row of `recommend`. A model may run that, so it holds none of the skill's text."""

    source: str = ""
    characters: int | None = None


@dataclass
class Available(Part):
    _paths: Paths
    _tasks: Tasks
    _config: Configuring
    _catalog: Cataloguing
    _views: AgentViews
    _tracking: SessionTracking
    _routing: Routing

    def __post_init__(self) -> None:
        #: By purpose, and those of them that were asked since the last tick.
        self._indexes: dict[str, SpareIndex] = {}
        self._asked: set[str] = set()
        self._locks = {"all": anyio.Lock(), "off": anyio.Lock()}

    async def tick(self) -> None:
        self._indexes = {name: one for name, one in self._indexes.items() if name in self._asked}
        self._asked = set()

    async def stock(self, project: Project | None) -> "Stock | None":
        """None if there is no such plugin."""
        heard = self._tracking.heard
        agents = sorted(self._config.agents.values(), key=lambda one: -heard.get(one.name, 0))

        def plugins() -> _Plugins:
            off = [(agent, one) for agent in agents for one in agent.plugins_off(project)]
            on_offer = [(agent, one) for agent in agents for one in agent.plugins_on_offer(project)]
            return off + on_offer

        return await self._stock("all", plugins)

    async def search(self, query: str, project: Project | None, limit: int) -> list[Lacking]:
        if not (stock := await self.stock(project)):
            return []
        ranked = await run_sync(stock.router.rank, query)
        found = [
            (stock.spares[match.place], match.score)
            for match in ranked.matches(lambda skill: self.lacks(skill, project))
            if match.place < len(stock.spares)
        ]
        return await self.rows(stock, found[:limit])

    async def advice(self, project: Project | None) -> list[Obtainable]:
        """The few that suit the project's stack, and that nothing installed covers."""
        if not (project and (stock := await self.stock(project))):
            return []
        from skillmemd.routing.lacking import best_for

        tidied = {ref for change in self._views.manifest.tidied for ref in change.skills}

        def wanted(spare: "Spare") -> bool:
            new = self.lacks(spare.skill, project) and spare.skill.ref not in tidied
            return new and spare.skill.model_invocable

        in_use = self._routing.offered(project, to_model=False)
        best = await run_sync(best_for, project, stock, wanted, in_use)
        rows = await self.rows(stock, [(spare, fit) for spare, fit, _ in best])
        return [_obtainable(row, subject) for row, (_, _, subject) in zip(rows, best, strict=True)]

    async def named(self, name: str, project: Project | None) -> "Spare | None":
        spares = stock.spares if (stock := await self.stock(project)) else ()
        return next((one for one in spares if name in (one.skill.ref, one.skill.name)), None)

    async def wanted(
        self, agent: Agent, session: Session, prompt: str, names: Collection[str]
    ) -> list[Skill]:
        """Of the skills of these plugins, which are off: those that the hook would have offered.

        It keeps to a hook's deadline, so it finds none until they are indexed.
        """
        project, found = session.project, list[Skill]()

        def plugins() -> _Plugins:
            off = agent.plugins_off(project)
            return [(agent, one) for one in off if one.switch.partition("@")[0] in names]

        async def look() -> None:
            if not (stock := await self._stock("off", plugins)):
                return
            if not (hearing := await run_sync(hear, stock.router, prompt, agent.fixed_openings)):
                return
            off = {one.skill.key for one in stock.spares if self.lacks(one.skill, project)}
            in_use = self._routing.offered(project, to_model=True)
            audience = Audience(
                allowed=lambda skill: skill.key in off or in_use(skill),
                sees_name=lambda _: True,
                knows=lambda _: False,
                standing=lambda _: 0,
                limit=1,
                visible_limit=1,
            )
            offered = (one.skill for one in decide(hearing, audience) if one.offered)
            found.extend(skill for skill in offered if skill.key in off)

        if not self._locks["off"].locked():
            with anyio.move_on_after(_WAIT_S):
                await self._tasks.spawn("indexing plugins that are off", look).wait()
        return list(found)

    def lacks(self, skill: Skill, project: Project | None) -> bool:
        """False for one that another agent has."""
        return self._catalog.current.get(skill.key, project) is None

    async def rows(self, stock: "Stock", found: "list[tuple[Spare, float]]") -> list[Lacking]:
        views = self._views.current

        def size(spare: "Spare") -> int | None:
            agent, plugin, view = spare.agent, spare.plugin, views.get(spare.agent.name)
            if not plugin.folder:
                return None
            brought = (one.skill for one in stock.spares if one.plugin is plugin)
            skills = [skill for skill in brought if skill.model_invocable]
            if view and view.shortened:
                return agent.shortened_size((), skills)
            return agent.listing_size(skills, ())

        def row(spare: "Spare", score: float) -> Lacking:
            return Lacking(
                name=spare.skill.name,
                skill_ref=spare.skill.ref,
                description=one_line(spare.skill.description, DESCRIPTION_CHARACTERS),
                source=spare.plugin.switch,
                agent=spare.agent.name,
                command=spare.agent.shell_line(spare.plugin.command),
                characters=size(spare),
                score=round(score, 6),
            )

        return await run_sync(lambda: [row(*one) for one in found])

    async def _stock(self, purpose: str, find: Callable[[], _Plugins]) -> "Stock | None":
        async with self._locks[purpose]:
            if not (plugins := await run_sync(find)):
                return None
            used, known = await self._routing.current(), self._indexes.get(purpose)

            def update() -> "tuple[SpareIndex, Stock]":
                from skillmemd.routing.spare import SpareIndex

                index = known or SpareIndex(self._paths.cache / "available" / purpose)
                return index, index.update(plugins, used, check_cancelled)

            self._indexes[purpose], stock = await run_sync(update)
            self._asked.add(purpose)
            return stock


def _obtainable(row: Lacking, subject: str) -> Obtainable:
    size = "size unknown" if row.characters is None else f"{row.characters:,} characters a request"
    return Obtainable(
        kind="install",
        skill=row.skill_ref,
        reason=f"you lack it, and it fits {subject}; from {row.source}, {size}",
        score=row.score,
        command=row.command,
        group=row.source,
        source=row.source,
        characters=row.characters,
    )
