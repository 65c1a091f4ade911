"""`doctor`, with the repairs that go through the daemon as the only writer."""

from functools import partial

from anyio.to_thread import run_sync
from msgspec import Struct

from skillmemd.doctor import memory, wiring
from skillmemd.doctor.check import Check, marked_fixed
from skillmemd.doctor.examination import examine
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.placing import Placing
from skillmemd.engine.ranking import Ranking
from skillmemd.engine.state import Engine
from skillmemd.handlers.registry import operation


class Doctor(Struct, frozen=True):
    fix: bool = False


@operation("doctor")
async def doctor(engine: Engine, request: Doctor) -> list[Check]:
    checks = await _examine(engine)
    failed = {check.check for check in checks if not check.ok}
    if request.fix:
        if "event log" in failed:
            await engine.attempt(engine.ledger.repair)
        engine.ledger.clear_notes()
    if not (request.fix and failed):
        return checks
    await run_sync(memory.repair_files, engine.paths)
    if "scores" in failed:
        await engine.attempt(engine.part(Ranking).save)
    if "consolidation" in failed:
        await engine.attempt(engine.part(Consolidation).run)
    placing = engine.part(Placing)
    async with placing.commanding():
        await placing.run(partial(wiring.repair, engine.paths, engine.config, engine.agents))
        await engine.part(Cataloguing).refresh()
    await placing.tick()
    return marked_fixed(checks, await _examine(engine))


async def _examine(engine: Engine) -> list[Check]:
    trouble = engine.troubles.get("watcher", "")
    work = partial(examine, engine.paths, engine.now(), daemon_up=True, watch_trouble=trouble)
    checks = await run_sync(work)
    if any(check.check == "manifest" and not check.ok for check in checks):
        # Half-way through a change, the manifest and the files rightly disagree.
        return await engine.part(Placing).run(work)
    return checks
