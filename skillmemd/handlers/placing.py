"""Changing what the agents show, and our wiring in them."""

from dataclasses import dataclass
from functools import partial

from msgspec import Struct

from skillmemd.core.plan import Change, Outcome
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.session_tracking import SessionTracking
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, Named, NoArguments, operation
from skillmemd.inject.launch import launch_for, wants_capture
from skillmemd.inject.launchers import install_launchers
from skillmemd.paths import Paths

_ADAPTIVE = ("memory", "adaptive_inject")


class Inject(Struct, frozen=True):
    agent: str | None = None
    adaptive: bool = False
    all: bool = False
    dry_run: bool = False


class Wire(Struct, frozen=True):
    dry_run: bool = False
    take_over: bool = False


@dataclass
class PlacingHandlers(Handlers):
    _paths: Paths
    _config: Configuring
    _catalog: Cataloguing
    _projects: Projects
    _ranking: Ranking
    _sets: WorkingSets
    _placing: Placing
    _tracking: SessionTracking

    @operation("focus")
    async def focus(self, request: InFolder) -> dict[str, object]:
        project = await self._projects.at(request.dir, fresh=True)
        changes = (await self._tracking.focus(project)).settled()
        await self._ranking.tick()
        return {
            "project": project.root if project else None,
            "working_set": self._sets.of(project).members,
            "adaptive": self._config.adaptive,
            "changes": changes,
        }

    @operation("inject")
    async def inject(self, request: Inject) -> list[Change]:
        name = request.agent
        if request.adaptive and request.all:
            raise BadRequest("Give either --adaptive or --all, not both.")
        if name is not None and name not in self._config.agents:
            raise SkillmemError(
                f"No agent named {name[:100]!r} is installed and enabled. "
                f"These are: {', '.join(self._config.agents) or 'none'}."
            )
        if request.adaptive and not self._config.enabled:
            raise SkillmemError(
                "skillmem is disabled, so it hides nothing. Run `skillmemctl enable`."
            )
        async with self._placing.commanding():
            adaptive, exempt = self._mode_after(request)
            # The config goes first: after a kill, the next start finishes the job and undoes none.
            if (request.adaptive or request.all) and not request.dry_run:
                await self._config.edit({_ADAPTIVE: adaptive})
            outcome = await self._placing.apply(
                "command",
                adaptive=adaptive,
                exempt=exempt,
                only=name,
                asked=True,
                dry_run=request.dry_run,
            )
        kept = [Change("keep", note.path, detail=note.message) for note in outcome.notes]
        return outcome.settled() + kept

    def _mode_after(self, request: Inject) -> tuple[bool, frozenset[str]]:
        """Whether injection is adaptive after this request, and for which agents it is not."""
        agents = frozenset(self._config.agents)
        showing_all = self._placing.exempt if self._config.adaptive else agents
        named = frozenset({request.agent}) if request.agent else agents | showing_all
        if request.adaptive:
            return True, showing_all - named
        if request.all:
            return self._config.adaptive and request.agent is not None, showing_all | named
        return self._config.adaptive, self._placing.exempt

    @operation("restore")
    async def restore(self, request: NoArguments) -> list[Change]:
        async with self._placing.commanding():
            # A config that cannot be written must not keep skills hidden.
            failure = None
            try:
                await self._config.edit({_ADAPTIVE: False})
            except SkillmemError as error:
                failure = error
            changes = (await self._placing.apply("command", adaptive=False)).settled()
        if failure:
            raise SkillmemError(
                f"Every skill is visible, but only until the next re-score: {failure}",
                code=failure.code,
            )
        return changes

    @operation("adopt")
    async def adopt(self, request: Named) -> list[Change]:
        catalog = self._catalog.current
        chosen = [catalog.resolve(name, self._projects.current) for name in request.names()]
        return await self._move(
            partial(self._placing.injector.adopt, chosen, [*catalog.skills.values()])
        )

    @operation("release")
    async def release(self, request: Named) -> list[Change]:
        # An adopted skill that has become unreadable is in no catalog, and can still go back.
        refs = [
            name
            if name in self._placing.adopted
            else self._catalog.current.resolve(name, self._projects.current).ref
            for name in request.names()
        ]
        return await self._move(partial(self._placing.injector.release, refs))

    async def _move(self, work: partial[Outcome]) -> list[Change]:
        async with self._placing.commanding():
            moved = await self._placing.run(work)
            await self._catalog.refresh()
            applied = await self._placing.apply("command")
        return Outcome(moved.changes + applied.changes, moved.problems + applied.problems).settled()

    @operation("wire")
    async def wire(self, request: Wire) -> Outcome:
        work = partial(
            self._placing.injector.wire,
            self._config.agents,
            launch_for(self._paths),
            capture=wants_capture(self._config.current),
            dry_run=request.dry_run,
            take_over=request.take_over,
        )
        if not request.dry_run:
            await self._placing.run(partial(install_launchers, self._paths))
        outcome = await self._placing.run(work)
        if not request.dry_run:
            self._placing.report("placing: wiring", outcome)
            # Skills can be dormant only in an agent that has our hooks.
            await self._placing.refresh()
        return outcome

    @operation("unwire")
    async def unwire(self, request: NoArguments) -> Outcome:
        async with self._placing.commanding():
            if self._config.memory.adaptive_inject:
                await self._config.edit({_ADAPTIVE: False})
            outcome = await self._placing.run(self._placing.injector.uninstall)
            await self._catalog.refresh()
            await self._placing.refresh()
        return outcome
