"""What all transcripts have in common: the uses found in one, and how far it has been read."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from skillmemd.model import Mention
from skillmemd.stamps import Stamp

#: A longer row is skipped. A row that tells of a use holds at most a skill's body.
MAX_ROW_BYTES = 8 << 20
#: Raise this when a reader learns a new form, and every transcript is read once more.
EDITION = 2
_YEAR_3000 = 32_503_680_000


class PastUse(Struct, frozen=True, kw_only=True):
    mention: Mention
    at: float
    #: The agent's id for the call or row. A copied or resumed transcript repeats it.
    call: str
    session: str = ""
    cwd: str = ""
    #: When it was first written, for an agent that dates a copied row anew.
    first_at: float | None = None
    #: For a row that a fork copied with nothing to know it by: the sessions that it may be from.
    copied_from: tuple[str, ...] = ()
    #: The repository's `Project.id`, where the agent notes its remote.
    remote: str = ""


class UseCount(Struct, frozen=True):
    """An agent's own counter, which outlives its transcripts."""

    name: str
    uses: int
    last_at: float


class Position(Struct, omit_defaults=True):
    """How far one transcript has been read."""

    #: `Transcript.stamp` when it was last read to its end.
    stamp: tuple[int, ...] = ()
    #: In bytes, or a database's row number.
    offset: int = 0
    #: A checksum of what comes just before `offset`, to notice that it was rewritten.
    check: int = 0
    #: For formats that say these once, in an earlier row.
    session: str = ""
    cwd: str = ""
    remote: str = ""
    #: While a fork repeats its ancestors' rows: their sessions, and the time of the last such row.
    ancestors: tuple[str, ...] = ()
    copying_at: float = 0
    #: The `EDITION` that read it.
    edition: int = 0

    def rewind(self) -> None:
        self.offset, self.check, self.session, self.cwd = 0, 0, "", ""
        self.remote, self.ancestors, self.copying_at = "", (), 0


class Step(Struct, frozen=True):
    uses: list[PastUse]
    #: How much of the transcript lies behind us, from 0 to 1.
    share: float


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path

    def stamp(self) -> tuple[int, ...]:
        """Its size in bytes, and then whatever else changes when it is written to."""
        return tuple(Stamp.of(self.path))

    def sessions_since(self, start: float) -> int:
        """How many of its sessions were still going on then, or later."""
        try:
            return int(self.path.stat().st_mtime >= start)
        except OSError:
            return 0

    def read(self, position: Position) -> Iterator[Step]:
        """Go on from `position` in bounded steps, moving it along. Raises only OSError."""
        raise NotImplementedError


def moment(value: Any) -> float | None:
    """Seconds since 1970, from ISO 8601 text or a number of milliseconds."""
    try:
        if isinstance(value, str):
            parsed = datetime.fromisoformat(value)
            seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        else:
            seconds = value / 1000
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _YEAR_3000 else None
