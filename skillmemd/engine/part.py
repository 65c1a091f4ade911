"""The pieces of the engine that act unasked, and how they hear of what happened."""

from collections.abc import Callable, Sequence
from typing import Literal

from skillmemd.config import Config
from skillmemd.engine.tasks import Tasks
from skillmemd.engine.troubles import Troubles
from skillmemd.model import Event
from skillmemd.observe.sessions import Session
from skillmemd.observe.watcher import Notice

Clock = Callable[[], float]
Callback = Literal[
    "config_changed",
    "catalog_changed",
    "recorded",
    "session_ended",
    "placed",
    "quick_poll",
    "poll",
    "tick",
    "purge",
    "close",
]


class Part:
    """Override what you need. A callback that fails is shown in `status`, and stops no other."""

    async def start(self) -> None:
        """The log is open and the catalog read. Clients wait for this, so spawn slow work."""

    async def config_changed(self, before: Config) -> None:
        """The config was replaced, or the agents present changed."""

    async def catalog_changed(self) -> None:
        """The catalog was replaced. Must not wait for another refresh of it."""

    def file_event(self, notice: Notice) -> None:
        """Something in a skill folder was read or changed."""

    async def recorded(self, events: Sequence[Event]) -> None:
        """These events, seen as they happened, are in the log.

        Answers wait for this, so spawn slow work.
        """

    async def session_ended(self, session: Session) -> None:
        """It has left the open sessions."""

    async def placed(self) -> None:
        """The working sets, or what the agents show, may have changed."""

    async def quick_poll(self) -> None:
        """Runs every two seconds for ever, so it may cost a system call or two."""

    async def poll(self) -> None:
        """Runs every two seconds, and about every ten while no client calls. Keep it cheap."""

    async def tick(self) -> None:
        """Runs every `rescore_interval`, and soon after a sleep or a jump of the clock."""

    async def purge(self) -> None:
        """Forget all that derives from usage and feedback."""

    async def close(self) -> None:
        """The daemon is stopping."""

    def status(self) -> dict[str, object]:
        """Fields to add to `status`."""
        return {}

    def warnings(self) -> list[str]:
        """What `status` should tell the user, though nothing has failed."""
        return []


class Parts:
    """Tells every part, in the order added. It hands none out."""

    def __init__(self, troubles: Troubles, tasks: Tasks) -> None:
        self._troubles, self._tasks = troubles, tasks
        self._parts: dict[str, Part] = {}
        self._started = False

    def add(self, **parts: Part) -> None:
        """A part's name starts the keys of its callbacks' troubles."""
        self._parts = self._parts | parts
        if self._started:
            self._tasks.spawn("starting parts", self._start, parts)

    async def start(self) -> None:
        await self._start(self._parts)
        self._started = True

    async def tell(self, callback: Callback, *args: object) -> None:
        """Nobody is told before all have started: each then begins from the state as it is."""
        for name, part in self._parts.items() if self._started else ():
            if getattr(type(part), callback) is not getattr(Part, callback):
                with self._troubles.catching(f"{name}.{callback}"):
                    await getattr(part, callback)(*args)

    def tell_soon(self, callback: Callback, *args: object) -> None:
        self._tasks.spawn(callback, self.tell, callback, *args)

    def file_event(self, notice: Notice) -> None:
        for part in self._parts.values():
            part.file_event(notice)

    def status(self) -> dict[str, object]:
        return {key: value for part in self._parts.values() for key, value in part.status().items()}

    def warnings(self) -> list[str]:
        return [warning for part in self._parts.values() for warning in part.warnings()]

    async def _start(self, parts: dict[str, Part]) -> None:
        for name, part in parts.items():
            with self._troubles.catching(f"{name}.start", expires=False):
                await part.start()
