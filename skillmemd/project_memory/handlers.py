"""The operations on a project's memory."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from msgspec import Meta, Struct
from msgspec.structs import replace

from skillmemd.agents.base import Agent
from skillmemd.engine.agent_views import AgentViews
from skillmemd.engine.cataloguing import Cataloguing
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock
from skillmemd.errors import BadRequest
from skillmemd.handlers.operations import Handlers, InFolder, operation
from skillmemd.paths import Paths
from skillmemd.project_memory import reading, updates
from skillmemd.project_memory.approvals import MemoryOff, locate, place_for_init
from skillmemd.project_memory.cold_start import Started, initialise
from skillmemd.project_memory.cycle import Cycled, Turn, run_cycle
from skillmemd.project_memory.feature import Feature, checked_folder
from skillmemd.project_memory.open_memory import OpenMemory, writing
from skillmemd.project_memory.sharing import Sharing

Text = Annotated[str, Meta(max_length=100_000)]


class Init(InFolder, frozen=True):
    local: bool = False
    shared: bool = False
    #: None leaves an earlier answer.
    excerpts: bool | None = None
    approve_tools: bool | None = None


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
    _config: Configuring
    _catalog: Cataloguing
    _views: AgentViews
    _feature: Feature

    @operation("memory_init")
    async def init(self, request: Init) -> Started:
        if request.local and request.shared:
            raise BadRequest("A memory is either local or shared. Give one of the two.")
        place = await run_sync(place_for_init, self._paths, checked_folder(request.dir))
        if request.excerpts is not None:
            place = place._replace(excerpts=request.excerpts)
        wanted: Sharing | None = "local" if request.local else "shared" if request.shared else None
        work = partial(initialise, self._paths, place, self._now(), wanted)
        started = await self._feature.write(place.root, work)
        if request.approve_tools is not None:
            keys = [("agents", agent.name, "approve_memory") for agent in self._approving()]
            await self._config.edit(dict.fromkeys(keys, request.approve_tools))
        await self._catalog.refresh()
        wired = [agent for agent in self._approving() if self._views.manifest.wired.get(agent.name)]
        return replace(
            started,
            approved_in=[agent.title for agent in wired if agent.config.approve_memory],
            approvable_in=[agent.title for agent in wired if not agent.config.approve_memory],
        )

    def _approving(self) -> list[Agent]:
        return [agent for agent in self._config.agents.values() if agent.takes_approvals]

    @operation("memory_on")
    async def is_on(self, request: InFolder) -> bool:
        with suppress(MemoryOff):
            return bool(await run_sync(locate, self._paths, checked_folder(request.dir)))
        return False

    @operation("memory_cycle")
    async def cycle(self, request: Cycle) -> Cycled:
        place = await self._feature.place(request.dir)
        turn = Turn(request.summary, request.sub_project)
        return await self._feature.write(
            place.root, partial(run_cycle, self._paths, place, self._now(), turn)
        )

    @operation("memory_show")
    async def show(self, request: Show) -> reading.Shown:
        place = await self._feature.place(request.dir)
        return await self._feature.read(partial(reading.show, place, request.file))

    @operation("memory_search")
    async def search(self, request: Search) -> list[reading.Hit]:
        place = await self._feature.place(request.dir)
        return await self._feature.read(
            partial(reading.search, place, request.query, request.limit)
        )

    @operation("memory_check")
    async def check(self, request: InFolder) -> reading.Checked:
        place = await self._feature.place(request.dir)
        return await self._feature.read(partial(reading.check, self._paths, place, self._now()))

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

        def change() -> Written:
            within = os.path.relpath(os.path.realpath(checked_folder(folder)), place.checkout)
            with writing(self._paths, place, self._now()) as memory:
                file = work(memory, "" if within == "." else f"{within}/")
            return Written(file, memory.notes)

        return await self._feature.write(place.root, change)
