"""Changing what the agents show, and our wiring in them."""

from functools import partial

from msgspec import Struct

from skillmemd.core.plan import Change, Outcome
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.placing import Placing
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.state import Engine
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.handlers.registry import InFolder, Named, NoArguments, operation
from skillmemd.inject.launch import launch_for, wants_capture

_ADAPTIVE = ("memory", "adaptive_inject")


class Inject(Struct, frozen=True):
    agent: str | None = None
    adaptive: bool = False
    all: bool = False
    dry_run: bool = False


class Wire(Struct, frozen=True):
    dry_run: bool = False
    take_over: bool = False


@operation("focus")
async def focus(engine: Engine, request: InFolder) -> dict[str, object]:
    project = await engine.project_at(request.dir, fresh=True)
    placing = engine.part(Placing)
    changes = (await placing.focus(project)).settled()
    await engine.attempt(engine.part(Ranking).tick)
    return {
        "project": project.root if project else None,
        "working_set": placing.members(project),
        "adaptive": placing.adaptive,
        "changes": changes,
    }


@operation("inject")
async def inject(engine: Engine, request: Inject) -> list[Change]:
    placing, name = engine.part(Placing), request.agent
    if request.adaptive and request.all:
        raise BadRequest("Give either --adaptive or --all, not both.")
    if name is not None and name not in engine.agents:
        raise SkillmemError(
            f"No agent named {name[:100]!r} is installed and enabled. "
            f"These are: {', '.join(engine.agents) or 'none'}."
        )
    if request.adaptive and not engine.config.memory.enabled:
        raise SkillmemError("skillmem is disabled, so it hides nothing. Run `skillmemctl enable`.")
    async with placing.commanding():
        adaptive, exempt = _mode_after(request, placing, frozenset(engine.agents))
        # The config goes first: after a kill, the next start finishes the job and undoes none.
        if (request.adaptive or request.all) and not request.dry_run:
            await engine.part(Configuring).edit({_ADAPTIVE: adaptive})
        outcome = await placing.apply(
            "command",
            adaptive=adaptive,
            exempt=exempt,
            only=name,
            asked=True,
            dry_run=request.dry_run,
        )
    kept = [Change("keep", note.path, detail=note.message) for note in outcome.notes]
    return outcome.settled() + kept


def _mode_after(
    request: Inject, placing: Placing, agents: frozenset[str]
) -> tuple[bool, frozenset[str]]:
    """Whether injection is adaptive after this request, and for which agents it is not."""
    showing_all = placing.exempt if placing.adaptive else agents
    named = frozenset({request.agent}) if request.agent else agents | showing_all
    if request.adaptive:
        return True, showing_all - named
    if request.all:
        return placing.adaptive and request.agent is not None, showing_all | named
    return placing.adaptive, placing.exempt


@operation("restore")
async def restore(engine: Engine, request: NoArguments) -> list[Change]:
    placing = engine.part(Placing)
    async with placing.commanding():
        # A config that cannot be written must not keep skills hidden.
        failure = None
        try:
            await engine.part(Configuring).edit({_ADAPTIVE: False})
        except SkillmemError as error:
            failure = error
        changes = (await placing.apply("command", adaptive=False)).settled()
    if failure:
        raise SkillmemError(
            f"Every skill is visible, but only until the next re-score: {failure}",
            code=failure.code,
        )
    return changes


@operation("adopt")
async def adopt(engine: Engine, request: Named) -> list[Change]:
    placing, catalog = engine.part(Placing), engine.catalog
    chosen = [catalog.resolve(name, engine.project) for name in request.names()]
    return await _move(engine, partial(placing.injector.adopt, chosen, [*catalog.skills.values()]))


@operation("release")
async def release(engine: Engine, request: Named) -> list[Change]:
    placing = engine.part(Placing)
    # An adopted skill that has become unreadable is in no catalog, and can still go back.
    refs = [
        name if name in placing.adopted else engine.catalog.resolve(name, engine.project).ref
        for name in request.names()
    ]
    return await _move(engine, partial(placing.injector.release, refs))


async def _move(engine: Engine, work: partial[Outcome]) -> list[Change]:
    placing = engine.part(Placing)
    async with placing.commanding():
        moved = await placing.run(work)
        await engine.part(Cataloguing).refresh()
        applied = await placing.apply("command")
    return Outcome(moved.changes + applied.changes, moved.problems + applied.problems).settled()


@operation("wire")
async def wire(engine: Engine, request: Wire) -> Outcome:
    placing = engine.part(Placing)
    work = partial(
        placing.injector.wire,
        engine.agents,
        launch_for(engine.paths),
        capture=wants_capture(engine.config),
        dry_run=request.dry_run,
        take_over=request.take_over,
    )
    outcome = await placing.run(work)
    if not request.dry_run:
        placing.report("placing: wiring", outcome)
        # An agent may have just gained its way back.
        await placing.refresh()
    return outcome


@operation("unwire")
async def unwire(engine: Engine, request: NoArguments) -> Outcome:
    placing = engine.part(Placing)
    async with placing.commanding():
        if engine.config.memory.adaptive_inject:
            await engine.part(Configuring).edit({_ADAPTIVE: False})
        outcome = await placing.run(placing.injector.uninstall)
        await engine.part(Cataloguing).refresh()
        await placing.refresh()
    return outcome
