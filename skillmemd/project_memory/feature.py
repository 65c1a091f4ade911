"""Project memory in the daemon: a queue for each project, and what agents' hooks set off."""

import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import anyio
from anyio.to_thread import run_sync

from skillmemd.core.known_secrets import NO_SECRETS, KnownSecrets
from skillmemd.engine.configuring import Configuring
from skillmemd.engine.part import Clock, Part
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.model import HookEvent
from skillmemd.observe.sessions import Session
from skillmemd.paths import Paths
from skillmemd.project_memory import records
from skillmemd.project_memory.approvals import MemoryOff, Place, locate
from skillmemd.project_memory.cycle import Turn, run_cycle
from skillmemd.project_memory.open_memory import writing
from skillmemd.project_memory.redaction import hiding
from skillmemd.project_memory.start_note import start_note

#: Two agents that stop within this many seconds of each other finished together.
_TOGETHER_S = 2.0
#: A starting session waits this long for the state to be put in order, then reads it as it is.
_OPENING_WAIT_S = 0.3
_Result = TypeVar("_Result")


class _Stop(NamedTuple):
    at: float
    task: int


@dataclass
class Feature(Part):
    _paths: Paths
    _now: Clock
    _troubles: Troubles
    _tasks: Tasks
    _config: Configuring
    _known_secrets: Callable[[], Awaitable[KnownSecrets]]

    def __post_init__(self) -> None:
        self._queues: dict[Path, anyio.Lock] = defaultdict(anyio.Lock)
        self._pending: set[anyio.Event] = set()
        self._briefed: set[tuple[str, str]] = set()
        self._turn_began: dict[tuple[str, str], float] = {}
        self._last_stop: dict[Path, _Stop] = {}
        #: By project, why its memory was last refused.
        self._troubled: dict[Path, str] = {}
        #: The vault's values at the last look, for a hook that cannot wait for another.
        self._secrets = NO_SECRETS

    async def start(self) -> None:
        self._in_background(self._finish_interrupted)

    async def tick(self) -> None:
        # The project may get no further task, which would leave a past trouble in `status`.
        if self._troubled and self._config.enabled:
            self._tasks.spawn("project memory", self._try_again, list(self._troubled))

    async def session_ended(self, session: Session) -> None:
        self._briefed.discard((session.agent, session.id))
        self._turn_began.pop((session.agent, session.id), None)

    def take_back(self, session: Session) -> None:
        self._briefed.discard((session.agent, session.id))

    async def on_hook(self, event: HookEvent, session: Session) -> str:
        key, folder = (session.agent, session.id), event.cwd or session.cwd
        if not self._config.enabled or not _is_absolute(folder):
            return ""
        if event.kind == "stop":
            began = self._turn_began.pop(key, None)
            self._in_background(partial(self._cycle, Path(folder), began, self._now(), event.reply))
        elif event.kind == "prompt":
            self._turn_began[key] = self._now()
        elif event.kind == "session_start":
            self._briefed.discard(key)
        # Some agents take no context at the start, and some have no such hook.
        starts = event.kind in ("session_start", "prompt") and event.takes_context
        if not starts or key in self._briefed:
            return ""
        self._briefed.add(key)
        return await self._opening(Path(folder))

    async def place(self, folder: str | None) -> Place:
        """The memory that serves a request, once it covers every stop that came before."""
        for done in list(self._pending):
            await done.wait()
        return await run_sync(locate, self._paths, checked_folder(folder))

    async def read(self, work: Callable[[], _Result]) -> _Result:
        self._secrets = await self._known_secrets()
        return await run_sync(hiding, self._secrets, work)

    async def write(self, root: Path, work: Callable[[], _Result]) -> _Result:
        async with self._queues[root]:
            result = await self.read(work)
        self._report(root, "")
        return result

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> anyio.Event:
        self._pending.add(done := anyio.Event())

        async def project_memory() -> None:
            try:
                with suppress(MemoryOff):
                    await work()
            finally:
                self._pending.discard(done)
                done.set()

        self._tasks.spawn("project memory", project_memory)
        return done

    async def _cycle(self, folder: Path, began: float | None, stopped: float, reply: str) -> None:
        place = await run_sync(locate, self._paths, folder)
        with self._reporting(place.root):
            async with self._queues[place.root]:
                last, fallback = self._last_stop.get(place.checkout), ""
                # The disk does not say who changed it, so the first cycle took the work of both.
                if last and began and began < last.at and abs(stopped - last.at) < _TOGETHER_S:
                    fallback = f"Finished together with task {last.task}, which lists the changes."
                turn = Turn(reply=reply if place.excerpts else "", fallback=fallback)
                work = partial(run_cycle, self._paths, place, stopped, turn, asked=False)
                if (cycled := await self.read(work)).counted and not fallback:
                    self._last_stop[place.checkout] = _Stop(stopped, cycled.task)
            self._report(place.root, "")

    async def _opening(self, folder: Path) -> str:
        try:
            place = await run_sync(locate, self._paths, folder)
        except MemoryOff:
            return ""
        root = place.root
        is_new = await run_sync(records.wants_overview, self._paths, root)
        with anyio.move_on_after(_OPENING_WAIT_S):
            # The last session's task may still be on its way to the log.
            waiting = [
                *self._pending,
                self._in_background(partial(self._put_in_order, place, told=True)),
            ]
            for done in waiting:
                await done.wait()
        note = partial(start_note, root, self._troubled.get(root, ""), wants_overview=is_new)
        return await run_sync(hiding, self._secrets, note)

    async def _put_in_order(self, place: Place, *, told: bool = False) -> None:
        """`told` says that a session has had its start note."""

        def work() -> None:
            with writing(self._paths, place, self._now(), asked=False) as memory:
                memory.bring_up_to_date()
                memory.record.wants_overview &= not told

        with self._reporting(place.root):
            await self.write(place.root, work)

    async def _finish_interrupted(self) -> None:
        await self._try_again(await run_sync(records.unfinished, self._paths))

    async def _try_again(self, roots: list[Path]) -> None:
        for root in roots:
            with suppress(MemoryOff):
                if (place := await run_sync(locate, self._paths, root)).root == root:
                    await self._put_in_order(place)
                    continue
            self._report(root, "")

    @contextmanager
    def _reporting(self, root: Path) -> Iterator[None]:
        """Nobody waits for this work, so a refusal goes to `status` and the next session."""
        try:
            yield
        except SkillmemError as error:
            self._report(root, str(error))

    def _report(self, root: Path, message: str) -> None:
        """Show a project's trouble in `status`; an empty message clears it."""
        self._troubles.report(f"project memory of {root}", message)
        if message:
            self._troubled[root] = message
        else:
            self._troubled.pop(root, None)


def _is_absolute(folder: str) -> bool:
    return os.path.isabs(folder) and "\0" not in folder and len(folder) <= 4096


def checked_folder(folder: str | None) -> Path:
    if not folder or not _is_absolute(folder):
        raise BadRequest(
            "Project memory needs `dir`: the absolute path of a folder in the project."
        )
    return Path(folder)
