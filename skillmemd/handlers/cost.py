"""What skills cost, and getting rid of what is not used."""

from dataclasses import dataclass

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.costs import Cost, Costs
from skillmemd.engine.projects import Projects
from skillmemd.engine.tidy_plan import Proposal
from skillmemd.engine.tidying import Tidying
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, operation
from skillmemd.inject.manifest import Tidied
from skillmemd.model import Project


class TidyRequest(InFolder, frozen=True):
    #: With neither `yes`, `chosen` nor `undo`, the result is the plan and nothing changes.
    yes: bool = False
    dry_run: bool = False
    undo: bool = False
    trash: bool = False
    only: str | tuple[str, ...] = ()
    #: The action and target of each proposal that the user has agreed to.
    chosen: tuple[tuple[str, str], ...] = ()
    #: The caller's folder, whose project's instructions are heeded too.
    cwd: str = ""


@dataclass
class CostHandlers(Handlers):
    _catalog: Cataloguing
    _projects: Projects
    _costs: Costs
    _tidying: Tidying

    @operation("cost")
    async def cost(self, request: InFolder) -> Cost:
        await self._catalog.refresh_if_stale(plugins=True)
        return await self._costs.cost(await self._projects.at(request.dir))

    @operation("tidy")
    async def tidy(self, request: TidyRequest) -> list[Proposal]:
        project = await self._projects.at(request.dir)
        only = {request.only} if isinstance(request.only, str) else set(request.only)
        if request.dir and not project:
            raise SkillmemError(f"{request.dir} is in no project. Name one, or leave --dir out.")
        if request.trash and (project or request.undo):
            raise BadRequest("--trash goes with neither --dir nor --undo. Leave one out.")
        if request.undo:
            return await self._undo(project, only, dry_run=request.dry_run)
        steps = await self._tidying.plan(project, trash=request.trash, seen_from=request.cwd)
        if unknown := only - {step.proposal.target for step in steps}:
            raise SkillmemError(
                f"tidy proposes nothing for {min(unknown)[:100]!r}: it is in use, called for, new, "
                "already off, or not installed. `skillmemctl tidy --dry-run` shows the plan."
            )
        steps = [step for step in steps if not only or step.proposal.target in only]
        if request.dry_run or not (request.yes or request.chosen):
            return [step.proposal for step in steps]

        def agreed(proposal: Proposal) -> bool:
            # To name a skill for the trash is to ask for it.
            by_yes = proposal.automatic or (request.trash and bool(only))
            return (request.yes and by_yes) or (proposal.action, proposal.target) in request.chosen

        return await self._tidying.make([step for step in steps if agreed(step.proposal)])

    async def _undo(
        self, project: Project | None, only: set[str], *, dry_run: bool
    ) -> list[Proposal]:
        def wanted(change: Tidied) -> bool:
            here = not project or change.project == project.root
            return here and (not only or change.target in only)

        if only:
            done = await self._tidying.undo(wanted, dry_run=True)
            if unknown := only - {change.target for change in done}:
                raise SkillmemError(
                    f"tidy has changed nothing named {min(unknown)[:100]!r}. "
                    "`skillmemctl tidy --undo --dry-run` shows what it has."
                )
        return await self._tidying.undo(wanted, dry_run=dry_run)
