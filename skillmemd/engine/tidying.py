"""Planning, making and taking back the changes of `tidy`. Only a command makes one."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from anyio.to_thread import run_sync

from skillmemd.core.calls import Kind
from skillmemd.core.choices import standing
from skillmemd.core.plan import Outcome
from skillmemd.core.uses import Usage
from skillmemd.durations import DAY
from skillmemd.engine.calls import Calls
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.costs import Costs
from skillmemd.engine.listing_sizes import Listing, ListingSizes
from skillmemd.engine.part import Clock
from skillmemd.engine.placing import Placing
from skillmemd.engine.project_choices import ProjectChoices
from skillmemd.engine.projects import Projects
from skillmemd.engine.tidy_plan import UNUSED_FOR, Evidence, Planner, Proposal, Step
from skillmemd.engine.transcripts import Transcripts
from skillmemd.engine.working_sets import WorkingSets
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.inject.manifest import Tidied
from skillmemd.model import Project
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger

#: The projects of the latest sessions whose instructions are read.
_MOST_PROJECTS = 30
#: With skillmem disabled for longer, too many uses may have gone unseen.
_LONGEST_GAP = 3 * DAY
_NO_HISTORY = "there is no history yet"


@dataclass
class Tidying:
    _paths: Paths
    _now: Clock
    _config: Configuring
    _choices: StoredChoices
    _chosen: ProjectChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _calls: Calls
    _transcripts: Transcripts
    _sets: WorkingSets
    _placing: Placing
    _sizes: ListingSizes
    _costs: Costs

    async def plan(self, project: Project | None, *, trash: bool, seen_from: str) -> list[Step]:
        """`seen_from` is a folder whose project's instructions count, with the recent ones'."""
        await self._catalog.refresh_if_stale(plugins=True)
        await self._transcripts.catch_up()
        planning = await self._planning(project, await self._sizes.of(project), seen_from)

        def work() -> list[Step]:
            planner = planning()
            steps = planner.trash(self._paths.data / "trash/tidy") if trash else planner.settings()
            if project:
                _stay_inside(project, steps)
            return steps

        return await run_sync(work)

    async def survey(self, seen_from: Project | None) -> tuple[dict[str, int], set[str]]:
        """What each plugin that `--yes` would turn off saves, and the keys of needed skills."""
        listings = await self._sizes.of(None, fresh=False)
        planning = await self._planning(None, listings, seen_from.start if seen_from else "")

        def work() -> tuple[dict[str, int], set[str]]:
            planner = planning()
            steps = (step.proposal for step in planner.settings())
            going = (one for one in steps if one.action == "turn-off" and one.automatic)
            return {one.target: one.characters for one in going}, planner.called_for()

        return await run_sync(work)

    async def make(self, steps: Sequence[Step]) -> list[Proposal]:
        changes = [step.change for step in steps]
        made = await self._change(partial(self._placing.injector.tidy, changes)) if steps else []
        return [step.proposal for step in steps if step.change in made]

    async def undo(self, wanted: Callable[[Tidied], bool], *, dry_run: bool) -> list[Proposal]:
        work = partial(self._placing.injector.untidy, wanted, dry_run=dry_run)
        changes = (await self._placing.run(work))[0] if dry_run else await self._change(work)
        return [
            Proposal(one.action, one.target, one.characters, _undone(one), one.agent)
            for one in changes
        ]

    async def _change(self, work: Callable[[], tuple[list[Tidied], Outcome]]) -> list[Tidied]:
        async with self._placing.commanding():
            changes, outcome = await self._placing.run(work)
            for project in filter(None, self._sets.open_projects()):
                await self._catalog.include(project)
            await self._catalog.refresh()
            await self._placing.apply("command")
        outcome.settled()
        return changes

    async def _planning(
        self, project: Project | None, listings: Mapping[str, Listing], seen_from: str
    ) -> Callable[[], Planner]:
        """A planner reads files, so it is to be made on another thread."""
        projects = [project] if project else await self._recent_projects(listings, seen_from)
        brought = await self._costs.brought(project, listings)
        pinned = {key for one in projects for key in self._chosen.of(one).pins}
        made = self._choices.current.made
        for place in () if project else {choice.project for choice in made}:
            pinned.update(standing(made, (place,)).pins)
        evidence, catalog = self._evidence(project, listings, pinned), self._catalog.current
        return partial(Planner, catalog, project, projects, listings, brought, evidence)

    async def _recent_projects(
        self, listings: Mapping[str, Listing], seen_from: str
    ) -> list[Project | None]:
        since, agents = self._now() - UNUSED_FOR, [one.agent for one in listings.values()]
        folders = await run_sync(
            lambda: [f for a in agents for f in a.extras.folders_since(since)[:_MOST_PROJECTS]]
        )
        found = [None, *self._sets.open_projects()]
        for folder in dict.fromkeys(filter(None, (seen_from, *folders))):
            with suppress(BadRequest):
                found.append(await self._projects.at(folder))
        return list({one and one.start: one for one in found}.values())

    def _evidence(
        self, project: Project | None, listings: Mapping[str, Listing], pinned: set[str]
    ) -> Evidence:
        choices, now, totals = self._choices.current, self._now(), self._ledger.totals

        def counts(place: str) -> bool:
            # A use that names no project may have been in this one.
            return not (project and place) or place in project.keys

        codes = {code for code, account in enumerate(totals.accounts) if counts(account.project)}

        def last_use(usage: Usage) -> float:
            times = [tally.at for tally in usage.tallies]
            for lane in usage.lanes.values():
                pairs = zip(reversed(lane.counted.times), reversed(lane.accounts), strict=True)
                times.append(next((at for at, code in pairs if code in codes), 0))
            return max(times, default=0)

        def called_at(kind: Kind) -> dict[str, dict[str, float]]:
            return {
                agent: {
                    name: max((at for p, at in one.projects.items() if counts(p)), default=0)
                    for name, one in self._calls.of(listing.agent.program, kind).items()
                }
                for agent, listing in listings.items()
            }

        used_at = {key: at for key, usage in totals.usage.items() if (at := last_use(usage))}
        any_use = any(usage.uses for usage in totals.usage.values())
        return Evidence(
            now=now,
            setup_at=choices.setup_at or math.inf,
            first_seen=choices.first_seen,
            used_at=used_at,
            pinned=pinned,
            subagents_called_at=called_at("subagent"),
            others_used_at=called_at("skill"),
            doubts={
                name: self._gap() or ("" if any_use or one.past.ever_run else _NO_HISTORY)
                for name, one in listings.items()
            },
        )

    def _gap(self) -> str:
        choices, now = self._choices.current, self._now()
        since = now - UNUSED_FOR
        paused = sum(max((end or now) - max(start, since), 0) for start, end in choices.pauses)
        if not self._config.enabled or paused > _LONGEST_GAP:
            return "skillmem was not observing"
        return "the history was purged lately" if (choices.purged_at or 0) > since else ""


def _stay_inside(project: Project, steps: Sequence[Step]) -> None:
    """A repository may hold a link where its settings should be."""
    root = os.path.join(os.path.realpath(project.root), "")
    for file in {step.change.file for step in steps}:
        if not os.path.realpath(file).startswith(root):
            raise SkillmemError(
                f"{file} leads out of the project, to {os.path.realpath(file)}, so it was left "
                "alone. Make it a file of the project's own, or run `tidy` without --dir."
            )


def _undone(change: Tidied) -> str:
    back = {"turn-off": "on again", "unlist": "listed again", "name-only": "described again"}
    where = f" in {change.project}" if change.project else ""
    return back.get(change.action, "back from the trash") + where
