"""The latest events, numbered, for clients that follow the log."""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import anyio

from skillmemd.model import Event

_REMEMBERED = 2000


class Feed:
    def __init__(self) -> None:
        #: How many events have been published.
        self.position = 0
        self._latest: deque[Event] = deque(maxlen=_REMEMBERED)
        self._arrival: anyio.Event | None = None

    def publish(self, events: Sequence[Event]) -> None:
        self._latest.extend(events)
        self.position += len(events)
        if self._arrival:
            self._arrival.set()
            self._arrival = None

    def forget(self) -> None:
        self._latest.clear()

    async def after(self, position: int, patience: float) -> list[Event]:
        """What was published since `position` and is still remembered, waiting for the first."""
        if position == self.position:
            self._arrival = self._arrival or anyio.Event()
            with anyio.move_on_after(patience):
                await self._arrival.wait()
        skipped = max(len(self._latest) - (self.position - position), 0)
        return list(islice(self._latest, skipped, None))
