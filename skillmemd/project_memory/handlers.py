"""The operations on a project's memory."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta, Struct

from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.state import Engine
from skillmemd.handlers.registry import InFolder, operation
from skillmemd.project_memory import reading, state, updates
from skillmemd.project_memory.approvals import MemoryOff, locate, root_for_init
from skillmemd.project_memory.cold_start import Started, initialise
from skillmemd.project_memory.cycle import Cycled, run_cycle
from skillmemd.project_memory.desk import Desk
from skillmemd.project_memory.feature import Feature, checked_folder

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


@operation("memory_init")
async def init(engine: Engine, request: InFolder) -> Started:
    root = await run_sync(root_for_init, engine.paths, checked_folder(request.dir))
    work = partial(initialise, engine.paths, root, engine.now())
    started = await engine.part(Feature).write(root, work)
    await engine.part(Cataloguing).refresh()
    return started


@operation("memory_on")
async def is_on(engine: Engine, request: InFolder) -> bool:
    with suppress(MemoryOff):
        return bool(await run_sync(locate, engine.paths, checked_folder(request.dir)))
    return False


@operation("memory_cycle")
async def cycle(engine: Engine, request: Cycle) -> Cycled:
    feature = engine.part(Feature)
    root = (await feature.place(request.dir)).root
    work = partial(
        run_cycle, engine.paths, root, engine.now(), request.summary, request.sub_project
    )
    return await feature.write(root, work)


@operation("memory_show")
async def show(engine: Engine, request: Show) -> reading.Shown:
    place = await engine.part(Feature).place(request.dir)
    return await run_sync(reading.show, place, request.file)


@operation("memory_search")
async def search(engine: Engine, request: Search) -> list[reading.Hit]:
    place = await engine.part(Feature).place(request.dir)
    return await run_sync(reading.search, place.root, request.query, request.limit)


@operation("memory_check")
async def check(engine: Engine, request: InFolder) -> reading.Checked:
    place = await engine.part(Feature).place(request.dir)
    return await run_sync(reading.check, engine.paths, place.root, engine.now())


@operation("memory_update_state")
async def update_state(engine: Engine, request: UpdateState) -> Written:
    return await _change(engine, request.dir, lambda desk, _: updates.update_state(desk, request))


@operation("memory_knowledge")
async def knowledge(engine: Engine, request: UpdateKnowledge) -> Written:
    return await _change(
        engine, request.dir, lambda desk, within: updates.update_knowledge(desk, request, within)
    )


@operation("memory_describe")
async def describe(engine: Engine, request: Describe) -> Written:
    def work(desk: Desk, within: str) -> str:
        return updates.describe_file(desk, request.path, request.description, request.usage, within)

    return await _change(engine, request.dir, work)


async def _change(engine: Engine, folder: str | None, work: Callable[[Desk, str], str]) -> Written:
    feature = engine.part(Feature)
    place = await feature.place(folder)

    def change(desk: Desk) -> Written:
        within = os.path.relpath(os.path.realpath(checked_folder(folder)), place.checkout)
        file = work(desk, "" if within == "." else f"{within}/")
        request = state.compression_request(desk.folder.document(state.STATE))
        return Written(file, [*desk.notes, *filter(None, [request])])

    return await feature.at_desk(place.root, change)
