"""Data in, out and away: `import`, `export` and `purge`."""

from dataclasses import dataclass
from functools import partial

from anyio import CancelScope
from anyio.to_thread import run_sync
from msgspec import Struct
from msgspec.structs import replace

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.choices import StoredChoices
from skillmemd.engine.consolidation import Consolidation
from skillmemd.engine.feedback import Feedback
from skillmemd.engine.observing import Observing
from skillmemd.engine.part import Clock, Parts
from skillmemd.engine.placing import Placing
from skillmemd.engine.projects import absolute_path
from skillmemd.engine.syncing import Syncing
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, NoArguments, operation
from skillmemd.handlers.placing import PlacingHandlers
from skillmemd.paths import Paths
from skillmemd.store.bundles import place
from skillmemd.store.choices import with_choices
from skillmemd.store.exchange import Counts
from skillmemd.store.exporting import remotes_of, write_export
from skillmemd.store.importing import Batch, Source
from skillmemd.store.ledger import Ledger
from skillmemd.store.purge import Purged, delete_memory, not_restored


class AtPath(Struct, frozen=True):
    path: str


@dataclass
class ExchangeHandlers(Handlers):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _parts: Parts
    _choices: StoredChoices
    _ledger: Ledger
    _catalog: Cataloguing
    _observing: Observing
    _feedback: Feedback
    _placing: Placing
    _consolidation: Consolidation
    _restoring: PlacingHandlers
    _syncing: Syncing

    @operation("import")
    async def import_(self, request: AtPath) -> Counts:
        path = absolute_path(request.path, self._paths.home)
        counts = Counts(str(path))
        batches = Source(path, counts).batches()
        try:
            while (batch := await run_sync(next, batches, None)) is not None:
                await self._import_batch(batch, counts)
        finally:
            await self._ledger.checkpoint()
            await self._catalog.refresh()
            with self._troubles.catching("placing after import"):
                await self._placing.refresh()
        return counts

    @operation("export")
    async def export(self, request: AtPath) -> Counts:
        path, ledger, paths = (
            absolute_path(request.path, self._paths.home),
            self._ledger,
            self._paths,
        )
        await self._observing.drain()
        await self._feedback.infer()
        signals = ledger.all_signals()
        projects = {account.project for account in ledger.totals.accounts}
        remotes = await run_sync(remotes_of, projects, paths.home)
        choices = self._choices.current.made
        return await run_sync(
            write_export, path, ledger.scan(), signals, paths.library, remotes, choices
        )

    @operation("purge")
    async def purge(self, request: NoArguments) -> Purged:
        try:
            changes = await self._restoring.restore(request)
        except SkillmemError as error:
            raise not_restored(error) from None
        await self._observing.drain()
        async with self._consolidation.running, self._syncing.running:
            # The time goes first: after a kill, old transcripts must not fill what was emptied.
            await self._choices.change(lambda choices: replace(choices, purged_at=self._now()))
            # A stop must not come between the two: a part that was not told would save it all.
            with CancelScope(shield=True):
                deleted = await self._ledger.erase(partial(delete_memory, self._paths))
                await self._parts.tell("purge")
        return Purged(deleted, len(changes))

    async def _import_batch(self, batch: Batch, counts: Counts) -> None:
        for bundle in batch.skills:
            try:
                added = await run_sync(place, bundle, self._paths.library)
            except SkillmemError as error:
                counts.skip(error)
            else:
                counts.skills += added
                counts.skipped += not added
        events = await self._ledger.record_new(batch.events)
        signals = await self._ledger.record_signals(batch.signals)
        counts.events += events
        counts.ratings += sum(signal.kind == "explicit" for signal in signals)
        counts.skipped += len(batch.events) - events + len(batch.signals) - len(signals)
        known = self._choices.current.made
        await self._choices.change(lambda old: with_choices(old, batch.choices))
        counts.choices += len(set(self._choices.current.made).difference(known))
        # The next batch is read while this one would still be held.
        batch.events.clear()
