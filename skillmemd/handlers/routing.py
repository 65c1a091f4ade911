"""Finding skills, and the operations behind the MCP server's tools."""

from contextlib import suppress
from itertools import islice
from typing import Annotated

import anyio
from msgspec import Meta, Struct

from skillmemd.engine.feedback import Feedback
from skillmemd.engine.routing import Routing
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.handlers.registry import operation
from skillmemd.model import UNKNOWN_AGENT, Project, Signal
from skillmemd.routing.serving import Found, Loaded, load, withheld


class Search(Struct, frozen=True):
    query: str
    limit: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    dir: str | None = None
    #: Leave out the skills that a model may not be given.
    for_model: bool = False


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


@operation("search")
async def search(engine: Engine, request: Search) -> list[Found]:
    project = await engine.project_at(request.dir)
    routing = engine.part(Routing)
    await routing.settle()
    ranked = await anyio.to_thread.run_sync((await routing.current()).rank, request.query)
    matches = ranked.matches(routing.offered(project, to_model=request.for_model))
    return [Found.of(match.skill, match.score) for match in islice(matches, request.limit)]


@operation("suggest")
async def suggest(engine: Engine, request: Suggest) -> list[Found]:
    project = await engine.project_at(request.dir)
    routing = engine.part(Routing)
    await routing.settle()
    matches = await routing.suggest(await routing.current(), request.prompt, project)
    return [Found.of(match.skill, match.score) for match in matches]


@operation("index")
async def index(engine: Engine, request: Index) -> dict[str, object]:
    if request.download:
        raise SkillmemError(
            "The daemon never goes to the network. Run `skillmemctl index --download`."
        )
    routing = engine.part(Routing)
    await routing.settle()
    if request.wait:
        await routing.complete()
    else:
        await routing.load_model()
        routing.keep_up()
    return routing.progress()


@operation("load_skill")
async def load_skill(engine: Engine, request: LoadSkill) -> Loaded:
    project = await engine.project_at(request.dir)
    skill = engine.catalog.resolve(request.name, project)
    if reason := withheld(skill, engine.choices.blocks, engine.user_hidden):
        raise SkillmemError(reason, code="withheld")
    loaded = await anyio.to_thread.run_sync(load, skill, request.file)
    use = engine.new_event(
        skill,
        "invoke",
        method="mcp",
        agent=request.agent,
        session=request.session or _only_session(engine, request.agent, project),
        project=project,
        trigger="model",
    )
    # A full disk shows in `status`, and must not keep the skill from the model.
    with suppress(SkillmemError):
        await engine.record([use])
    return loaded


@operation("rate_skill")
async def rate_skill(engine: Engine, request: RateSkill) -> Signal:
    engine.require_enabled()
    skill = engine.catalog.resolve(request.name, await engine.project_at(request.dir))
    feedback = engine.part(Feedback)
    return await feedback.rate(skill, request.rating, request.reason, by_agent=request.agent)


def _only_session(engine: Engine, agent: str, project: Project | None) -> str:
    """Few agents tell an MCP server their session, and it changes under them at a `/clear`."""

    def root(project: Project | None) -> str | None:
        return project.root if project else None

    ids = [s.id for s in engine.sessions if s.agent == agent and root(s.project) == root(project)]
    return ids[0] if len(ids) == 1 else ""
