"""The user's pins and blocks, and the dates stored with them."""

from collections.abc import Callable

import anyio

from skillmemd.engine.part import Clock
from skillmemd.paths import Paths
from skillmemd.store.choices import Choices, dated, load_choices, save_choices


class StoredChoices:
    def __init__(self, paths: Paths, now: Clock) -> None:
        self.current = load_choices(paths)
        self._paths, self._now = paths, now
        self._lock = anyio.Lock()

    async def change(self, edit: Callable[[Choices], Choices]) -> None:
        """Replace `current` by `edit(current)`, once that is on disk."""
        async with self._lock:
            if (changed := dated(edit(self.current), self._now())) != self.current:
                await anyio.to_thread.run_sync(save_choices, self._paths, changed)
                self.current = changed
