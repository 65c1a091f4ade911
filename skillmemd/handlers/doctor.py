"""`doctor`, with the repairs that go through the daemon as the only writer."""

from dataclasses import dataclass
from functools import partial

from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.doctor import memory, wiring
from skillmemd.doctor.check import Check, marked_fixed
from skillmemd.doctor.examination import examine
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.part import Clock
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import Projects
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.troubles import Troubles
from skillmemd.handlers.operations import Handlers, operation
from skillmemd.model import Project
from skillmemd.paths import Paths
from skillmemd.store.ledger import Ledger


class Doctor(Struct, frozen=True):
    fix: bool = False
    dir: str | None = None


@dataclass
class DoctorHandlers(Handlers):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _config: Configuring
    _ledger: Ledger
    _catalog: Cataloguing
    _projects: Projects
    _ranking: Ranking
    _placing: Placing
    _consolidation: Consolidation

    @operation("doctor")
    async def doctor(self, request: Doctor) -> list[Check]:
        project = await self._projects.at(request.dir)
        checks = await self._examine(project)
        failed = {check.check for check in checks if not check.ok}
        if request.fix:
            if "event log" in failed:
                with self._troubles.catching("log repair"):
                    await self._ledger.repair()
            self._ledger.clear_notes()
        if not (request.fix and failed):
            return checks
        await run_sync(memory.repair_files, self._paths)
        if "scores" in failed:
            await self._ranking.save()
        if "consolidation" in failed:
            with self._troubles.catching("consolidation"):
                await self._consolidation.run()
        async with self._placing.commanding():
            await self._placing.run(
                partial(wiring.repair, self._paths, self._config.current, self._config.agents)
            )
            await self._catalog.refresh()
        await self._placing.tick()
        return marked_fixed(checks, await self._examine(project))

    async def _examine(self, project: Project | None) -> list[Check]:
        trouble = self._catalog.watch_fault
        work = partial(
            examine,
            self._paths,
            self._now(),
            daemon_up=True,
            watch_trouble=trouble,
            project=project,
        )
        checks = await run_sync(work)
        if any(check.check == "manifest" and not check.ok for check in checks):
            # Half-way through a change, the manifest and the files rightly disagree.
            return await self._placing.run(work)
        return checks
