"""A piece of the engine with state of its own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skillmemd.config import Config
from skillmemd.model import Event

if TYPE_CHECKING:
    from skillmemd.engine.state import Engine
    from skillmemd.observe.sessions import Session


class Part:
    """Override what you need. A callback that fails is shown in `status`, and stops no other."""

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    async def start(self) -> None:
        """The log is open and the catalog read. Clients wait for this, so spawn slow work."""

    async def config_changed(self, before: Config) -> None:
        """`engine.config` was replaced, or `engine.agents` changed."""

    async def catalog_changed(self) -> None:
        """`engine.catalog` was replaced. Must not wait for another refresh of it."""

    async def recorded(self, events: Sequence[Event]) -> None:
        """These events, seen as they happened, are in the log."""

    async def session_ended(self, session: "Session") -> None:
        """It has left `engine.sessions`."""

    async def glance(self) -> None:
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
