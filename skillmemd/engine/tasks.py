"""Work in the background. A failure is a trouble under the work's key, and ends nothing else."""

from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from skillmemd.engine.troubles import Troubles

Work = Callable[..., Awaitable[object]]


class Tasks:
    def __init__(self, group: TaskGroup, troubles: Troubles) -> None:
        self.stopping = anyio.Event()
        self._group, self._troubles = group, troubles
        self._tracked: set[anyio.Event] = set()

    def spawn(self, key: str, work: Work, *args: object) -> anyio.Event:
        """Returns an event that is set when the work has ended, well or not."""
        done = anyio.Event()

        async def run() -> None:
            with self._troubles.catching(key):
                await work(*args)
            self._tracked.discard(done)
            done.set()

        self._group.start_soon(run)
        return done

    def spawn_tracked(self, key: str, work: Work, *args: object) -> None:
        """For a report whose sender does not wait. `caught_up` waits for it."""
        self._tracked.add(self.spawn(key, work, *args))

    async def caught_up(self, patience: float = 5.0) -> None:
        """Return once what was reported before this call has been acted on."""
        with anyio.move_on_after(patience):
            for done in list(self._tracked):
                await done.wait()
