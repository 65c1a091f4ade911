"""Texts that wait for the evaluator, so that no hook does. They are held in memory only."""

from collections import deque
from typing import NamedTuple

import anyio

from skillmemd.tokens.evaluator.finding import Job
from skillmemd.tokens.record import Provenance

MAX_CHARACTERS = 16_000_000
MAX_TEXTS = 5_000


class Waiting(NamedTuple):
    job: Job
    provenance: Provenance
    folder: str
    done: anyio.Event


class Backlog:
    def __init__(self) -> None:
        #: The first is being worked on.
        self.texts: deque[Waiting] = deque()
        self._characters = 0

    def add(self, job: Job, provenance: Provenance, folder: str) -> bool:
        """Says whether there was room."""
        if self._characters + len(job.text) > MAX_CHARACTERS or len(self.texts) >= MAX_TEXTS:
            return False
        self._characters += len(job.text)
        self.texts.append(Waiting(job, provenance, folder, anyio.Event()))
        return True

    def finish_first(self) -> None:
        first = self.texts.popleft()
        self._characters -= len(first.job.text)
        first.done.set()

    async def caught_up(self) -> None:
        """Wait for the texts that are here now, but not for later ones."""
        if self.texts:
            await self.texts[-1].done.wait()
