"""One pass over the transcripts that have changed. All of it blocks."""

import copy
import errno
import stat
from collections.abc import Iterator, Mapping, Sequence

from skillmemd.transcripts.base import EDITION, PastUse, Position, Transcript

#: A slice of the pass ends at either, so that memory and the wait for a stop are bounded.
_SLICE_BYTES = 64 << 20
_SLICE_USES = 5000


class Pass:
    def __init__(
        self, transcripts: Sequence[tuple[str, Transcript]], known: Mapping[str, Position]
    ) -> None:
        """`transcripts` come with their agent's name, and `known` is by path."""
        #: Where each transcript stands after the uses handed out so far.
        self.positions: dict[str, Position] = {}
        self.problems: list[str] = []
        self.done_bytes = self.total_bytes = 0
        self.finished = False
        changed = []
        for agent, transcript in transcripts:
            path = str(transcript.path)
            position = copy.copy(known.get(path))
            if position is None or position.edition < EDITION:
                position = Position(edition=EDITION)
            self.positions[path] = position
            try:
                stamp = transcript.stamp()
                # Opening a pipe would wait for ever.
                if stamp != position.stamp and stat.S_ISREG(transcript.path.stat().st_mode):
                    changed.append((agent, transcript, stamp))
                    self.total_bytes += stamp[0]
            except OSError as error:
                self._note(transcript, error)
        self._steps = self._read(changed)

    def advance(self) -> list[tuple[str, PastUse]]:
        """Read the next slice, and return its uses with their agent's name."""
        found: list[tuple[str, PastUse]] = []
        until = self.done_bytes + _SLICE_BYTES
        for agent, uses in self._steps:
            found += ((agent, use) for use in uses)
            if len(found) >= _SLICE_USES or self.done_bytes >= until:
                return found
        self.finished = True
        return found

    def _read(
        self, changed: Sequence[tuple[str, Transcript, tuple[int, ...]]]
    ) -> Iterator[tuple[str, list[PastUse]]]:
        for agent, transcript, stamp in changed:
            position, before = self.positions[str(transcript.path)], self.done_bytes
            try:
                for step in transcript.read(position):
                    self.done_bytes = before + int(step.share * stamp[0])
                    yield agent, step.uses
                position.stamp = stamp
            except OSError as error:
                self._note(transcript, error)
            self.done_bytes = before + stamp[0]

    def _note(self, transcript: Transcript, error: OSError) -> None:
        # Agents delete and write their transcripts at any moment; the next pass tries again.
        if error.errno not in (errno.ENOENT, errno.EAGAIN):
            self.problems.append(f"{transcript.path} ({error.strerror})")
