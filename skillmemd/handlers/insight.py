"""Advice, and figures by which users can judge whether skillmem helps."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync
from msgspec import Struct, to_builtins
from msgspec.structs import replace

from skillmemd.config import Count
from skillmemd.core.recommend import Recommendation
from skillmemd.core.replay import Replay, Use, replay
from skillmemd.core.trace import parse_trace
from skillmemd.engine.available import Available
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.projects import Projects, absolute_path
from skillmemd.engine.recommending import Recommending
from skillmemd.engine.reporting import Report, Reporting
from skillmemd.errors import SkillmemError
from skillmemd.handlers.operations import Handlers, InFolder, operation
from skillmemd.paths import Paths
from skillmemd.text import decode_text

MAX_TRACE_BYTES = 16 * 2**20


class ReplayRequest(Struct, frozen=True):
    size: Count | None = None
    trace: str | None = None


class ReportRequest(InFolder, frozen=True):
    html: str | None = None


@dataclass
class InsightHandlers(Handlers):
    _paths: Paths
    _config: Configuring
    _projects: Projects
    _recommending: Recommending
    _available: Available
    _reporting: Reporting

    @operation("recommend")
    async def recommend(self, request: InFolder) -> list[Recommendation]:
        project = await self._projects.at(request.dir)
        advice = await self._recommending.recommendations(project)
        return [*advice, *await self._available.advice(project)]

    @operation("replay")
    async def replay_uses(self, request: ReplayRequest) -> Replay:
        config = self._config.memory
        config = replace(config, working_memory_max=request.size or config.working_memory_max)
        if request.trace is None:
            return await self._reporting.replay_history(config)
        trace = absolute_path(request.trace, self._paths.home)
        return await run_sync(lambda: replay(_read_trace(trace), config), abandon_on_cancel=True)

    @operation("report")
    async def report(self, request: ReportRequest) -> Report:
        page = absolute_path(request.html, self._paths.home) if request.html else None
        figures = await self._reporting.report(await self._projects.at(request.dir))
        if page:
            await run_sync(_write_page, page, figures)
        return figures


def _write_page(path: Path, figures: Report) -> None:
    # Only asked for now and then, so it stays out of the daemon's start.
    from skillmemd.report.page import write_page

    # Opening a pipe would block this thread for ever.
    if os.path.exists(path) and not os.path.isfile(path):
        raise SkillmemError(f"{path} exists and is not a file. Name another for the page.")
    write_page(path, to_builtins(figures))


def _read_trace(path: Path) -> list[Use]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise SkillmemError(f"{path} is not a file. Save the trace to one, and name that.")
        with path.open("rb") as file:
            data = file.read(MAX_TRACE_BYTES + 1)
    except OSError as error:
        raise SkillmemError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_TRACE_BYTES:
        raise SkillmemError(f"{path} is over {MAX_TRACE_BYTES >> 20} MB. Replay a part of it.")
    return parse_trace(decode_text(data), str(path))
