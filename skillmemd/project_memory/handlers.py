"""The operations on a project's memory."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta, Struct

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.part import Clock
from skillmemd.handlers.operations import Handlers, InFolder, operation
from skillmemd.paths import Paths
from skillmemd.project_memory import reading, state, updates
from skillmemd.project_memory.approvals import MemoryOff, locate, root_for_init
from skillmemd.project_memory.cold_start import Started, initialise
from skillmemd.project_memory.cycle import Cycled, run_cycle
from skillmemd.project_memory.feature import Feature, checked_folder
from skillmemd.project_memory.open_memory import OpenMemory

Text = Annotated[str, Meta(max_length=100_000)]


class Cycle(InFolder, frozen=True):
    summary: Text = ""
    sub_project: Text = ""


class Show(InFolder, frozen=True):
    file: Text = ""


class Search(InFolder, frozen=True, kw_only=True):
    query: Annotated[str, Meta(min_length=1, max_length=2000)]
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10


class Describe(InFolder, frozen=True, kw_only=True):
    path: Text
    description: updates.Line
    usage: updates.Line = ""


class UpdateState(updates.StateUpdate, frozen=True, kw_only=True):
    dir: str | None = None


class UpdateKnowledge(updates.KnowledgeUpdate, frozen=True, kw_only=True):
    dir: str | None = None


class Written(Struct, frozen=True):
    file: str
    #: What was mended on the way, and the request to compress.
    notes: list[str]


@dataclass
class MemoryHandlers(Handlers):
    _paths: Paths
    _now: Clock
    _catalog: Cataloguing
    _feature: Feature

    @operation("memory_init")
    async def init(self, request: InFolder) -> Started:
        root = await run_sync(root_for_init, self._paths, checked_folder(request.dir))
        work = partial(initialise, self._paths, root, self._now())
        started = await self._feature.write(root, work)
        await self._catalog.refresh()
        return started

    @operation("memory_on")
    async def is_on(self, request: InFolder) -> bool:
        with suppress(MemoryOff):
            return bool(await run_sync(locate, self._paths, checked_folder(request.dir)))
        return False

    @operation("memory_cycle")
    async def cycle(self, request: Cycle) -> Cycled:
        root = (await self._feature.place(request.dir)).root
        work = partial(
            run_cycle, self._paths, root, self._now(), request.summary, request.sub_project
        )
        return await self._feature.write(root, work)

    @operation("memory_show")
    async def show(self, request: Show) -> reading.Shown:
        place = await self._feature.place(request.dir)
        return await run_sync(reading.show, place, request.file)

    @operation("memory_search")
    async def search(self, request: Search) -> list[reading.Hit]:
        place = await self._feature.place(request.dir)
        return await run_sync(reading.search, place.root, request.query, request.limit)

    @operation("memory_check")
    async def check(self, request: InFolder) -> reading.Checked:
        place = await self._feature.place(request.dir)
        return await run_sync(reading.check, self._paths, place.root, self._now())

    @operation("memory_update_state")
    async def update_state(self, request: UpdateState) -> Written:
        return await self._change(
            request.dir, lambda memory, _: updates.update_state(memory, request)
        )

    @operation("memory_knowledge")
    async def knowledge(self, request: UpdateKnowledge) -> Written:
        return await self._change(
            request.dir, lambda memory, within: updates.update_knowledge(memory, request, within)
        )

    @operation("memory_describe")
    async def describe(self, request: Describe) -> Written:
        def work(memory: OpenMemory, within: str) -> str:
            return updates.describe_file(
                memory, request.path, request.description, request.usage, within
            )

        return await self._change(request.dir, work)

    async def _change(self, folder: str | None, work: Callable[[OpenMemory, str], str]) -> Written:
        place = await self._feature.place(folder)

        def change(memory: OpenMemory) -> Written:
            within = os.path.relpath(os.path.realpath(checked_folder(folder)), place.checkout)
            file = work(memory, "" if within == "." else f"{within}/")
            request = state.compression_request(memory.folder.document(state.STATE))
            return Written(file, [*memory.notes, *filter(None, [request])])

        return await self._feature.with_memory(place.root, change)
