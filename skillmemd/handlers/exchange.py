"""Data in, out and away: `import`, `export` and `purge`."""

from functools import partial

from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.observing import Observing
from skillmemd.engine.placing import Placing
from skillmemd.engine.state import Engine
from skillmemd.errors import SkillmemError
from skillmemd.handlers.placing import restore
from skillmemd.handlers.registry import NoArguments, operation
from skillmemd.store.bundles import place
from skillmemd.store.exchange import Counts
from skillmemd.store.exporting import remotes_of, write_export
from skillmemd.store.importing import Batch, Source
from skillmemd.store.purge import Purged, delete_memory, not_restored


class AtPath(Struct, frozen=True):
    path: str


@operation("import")
async def import_(engine: Engine, request: AtPath) -> Counts:
    path = engine.absolute(request.path)
    counts = Counts(str(path))
    batches = Source(path, counts).batches()
    try:
        while (batch := await run_sync(next, batches, None)) is not None:
            await _take_in(engine, batch, counts)
    finally:
        await engine.ledger.checkpoint()
        await engine.part(Cataloguing).refresh()
        await engine.attempt(engine.part(Placing).refresh)
    return counts


@operation("export")
async def export(engine: Engine, request: AtPath) -> Counts:
    path, ledger, paths = engine.absolute(request.path), engine.ledger, engine.paths
    await engine.part(Observing).drain()
    await engine.attempt(engine.part(Feedback).tick)
    signals = ledger.all_signals()
    projects = {account.project for account in ledger.totals.accounts}
    remotes = await run_sync(remotes_of, projects, paths.home)
    return await run_sync(write_export, path, ledger.scan(), signals, paths.library, remotes)


@operation("purge")
async def purge(engine: Engine, request: NoArguments) -> Purged:
    try:
        changes = await restore(engine, request)
    except SkillmemError as error:
        raise not_restored(error) from None
    await engine.part(Observing).drain()
    async with engine.part(Consolidation).running:
        # The time goes first: after a kill, old transcripts must not fill what was emptied.
        await engine.choose(lambda choices: replace(choices, purged_at=engine.now()))
        deleted = await engine.ledger.erase(partial(delete_memory, engine.paths))
        await engine.tell_parts("purge")
    return Purged(deleted, len(changes))


async def _take_in(engine: Engine, batch: Batch, counts: Counts) -> None:
    for bundle in batch.skills:
        try:
            added = await run_sync(place, bundle, engine.paths.library)
        except SkillmemError as error:
            counts.skip(error)
        else:
            counts.skills += added
            counts.skipped += not added
    events = await engine.ledger.record_new(batch.events)
    signals = await engine.ledger.record_signals(batch.signals)
    counts.events += events
    counts.ratings += sum(signal.kind == "explicit" for signal in signals)
    counts.skipped += len(batch.events) - events + len(batch.signals) - len(signals)
    # The next batch is read while this one would still be held.
    batch.events.clear()
