"""A reply on its way to a hook, which may have given up waiting for it."""

from collections.abc import Callable, Collection

import anyio

from skillmemd.model import Skill


class Delivery:
    def __init__(self) -> None:
        #: Whoever adds to the reply says here how to take that back.
        self.if_missed: list[Callable[[], object]] = []
        #: The keys of the working set's members that it describes.
        self.described: Collection[str] = ()
        #: The skills that it suggests and, by key, the fields that say why in their events.
        self.suggested: list[Skill] = []
        self.grounds: dict[str, dict[str, str]] = {}
        self._settled = anyio.Event()
        self._taken = False

    def settle(self, *, taken: bool) -> None:
        self._taken = taken
        self._settled.set()
        for take_back in () if taken else self.if_missed:
            take_back()

    async def was_taken(self) -> bool:
        await self._settled.wait()
        return self._taken
