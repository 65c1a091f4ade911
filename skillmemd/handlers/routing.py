"""Finding skills, and the operations behind the MCP server's tools."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import anyio
from msgspec import Meta, Struct
from msgspec.structs import replace

from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.available import Available, Lacking
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.recorder import Recorder
from skillmemd.engine.routing import Routing
from skillmemd.engine.suggestions import Suggestions
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import UNKNOWN_AGENT, Project, Signal
from skillmemd.observe.sessions import Sessions
from skillmemd.routing.serving import Found, Loaded, load, refuse_if_denied, withheld


class Search(Struct, frozen=True):
    query: str
    limit: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    dir: str | None = None
    #: Leave out the skills that a model may not be given.
    for_model: bool = False
    #: Search the skills that are not installed instead.
    available: bool = False


class Suggest(Struct, frozen=True):
    prompt: str
    dir: str | None = None


class Index(Struct, frozen=True):
    wait: bool = False
    download: bool = False


class LoadSkill(Struct, frozen=True):
    name: str
    file: str | None = None
    agent: str = UNKNOWN_AGENT
    session: str = ""
    dir: str | None = None


class RateSkill(Struct, frozen=True):
    name: str
    rating: Annotated[int, Meta(ge=1, le=5)]
    reason: str = ""
    agent: str = UNKNOWN_AGENT
    dir: str | None = None


@dataclass
class RoutingHandlers(Handlers):
    _config: Configuring
    _chosen: ProjectChoices
    _recorder: Recorder
    _catalog: Cataloguing
    _projects: Projects
    _sessions: Sessions
    _views: AgentViews
    _feedback: Feedback
    _routing: Routing
    _available: Available
    _suggestions: Suggestions

    @operation("search")
    async def search(self, request: Search) -> list[Found] | list[Lacking]:
        project = await self._projects.at(request.dir)
        if request.available:
            await self._catalog.refresh_if_stale(plugins=True)
            return await self._available.search(request.query, project, request.limit)
        await self._routing.refresh_catalog()
        ranked = await anyio.to_thread.run_sync((await self._routing.current()).rank, request.query)
        matches = ranked.matches(self._routing.offered(project, to_model=request.for_model))
        return [Found.of(match.skill, match.score) for match in islice(matches, request.limit)]

    @operation("suggest")
    async def suggest(self, request: Suggest) -> list[Found]:
        project = await self._projects.at(request.dir)
        await self._routing.refresh_catalog()
        matches = await self._routing.suggest(
            await self._routing.current(), request.prompt, project
        )
        return [Found.of(match.skill, match.score) for match in matches]

    @operation("index")
    async def index(self, request: Index) -> dict[str, object]:
        if request.download:
            raise SkillmemError(
                "The daemon never goes to the network. Run `skillmemctl index --download`."
            )
        await self._routing.refresh_catalog()
        if request.wait:
            await self._routing.complete()
        else:
            await self._routing.load_model()
            self._routing.keep_up()
        return self._routing.progress()

    @operation("load_skill")
    async def load_skill(self, request: LoadSkill) -> Loaded:
        project = await self._projects.at(request.dir)
        skill = self._catalog.current.resolve(request.name, project)
        if reason := withheld(skill, self._chosen.of(project).blocks, self._views.user_hidden):
            raise SkillmemError(reason, code="withheld")
        refuse_if_denied(skill, self._config.agents.get(request.agent), project)
        loaded = await anyio.to_thread.run_sync(load, skill, request.file)
        session_id = request.session or self._only_session(request.agent, project)
        use = self._recorder.new_event(
            skill,
            "invoke",
            method="mcp",
            agent=request.agent,
            session=session_id,
            project=project,
            trigger="model",
        )
        # A full disk shows in `status`, and must not keep the skill from the model.
        with suppress(SkillmemError):
            await self._recorder.record([use])
        session = self._sessions.get(request.agent, session_id)
        if request.file or session is None:
            return loaded
        return replace(loaded, calls_for=await self._suggestions.after_serving(session, skill))

    @operation("rate_skill")
    async def rate_skill(self, request: RateSkill) -> Signal:
        self._recorder.require_enabled()
        skill = self._catalog.current.resolve(request.name, await self._projects.at(request.dir))
        return await self._feedback.rate(
            skill, request.rating, request.reason, by_agent=request.agent
        )

    def _only_session(self, agent: str, project: Project | None) -> str:
        """Few agents tell an MCP server their session, and it changes under them at a `/clear`."""

        def root(project: Project | None) -> str | None:
            return project.root if project else None

        own = (s for s in self._sessions if agent in (s.agent, s.agent.partition("@")[0]))
        ids = [s.id for s in own if root(s.project) == root(project)]
        return ids[0] if len(ids) == 1 else ""
