"""What consolidation keeps: its schedule, the scores it last saw, and each run. It all blocks."""

from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from skillmemd.atomic import write_atomic
from skillmemd.durations import DAY, parse_duration
from skillmemd.model import utc
from skillmemd.store.documents import DamagedFile, read_document, read_table
from skillmemd.store.log import storage_error

FORMAT_VERSION = 1
#: Nearly three years of daily runs.
KEPT_RUNS = 1000
_SCHEDULE, _HISTORY = "consolidation.toml", "history.json"
_CENTURY = 100 * 365 * DAY


class Run(Struct, frozen=True, kw_only=True):
    timestamp: datetime
    skills_evaluated: int
    strengthened: list[str]
    decayed: list[str]
    promoted: list[str]
    #: The spec's name for the skills that fell below the threshold. Nothing is done to them.
    archived: list[str]
    recommendations: list[str]
    events_archived: int
    dry_run: bool = False


class History(Struct, frozen=True):
    version: int = FORMAT_VERSION
    #: Each skill's score at the last run.
    levels: dict[str, float] = {}
    #: Oldest first.
    runs: list[Run] = []


def read_last_run(memory: Path) -> float | None:
    """None if there was none, or if the file no longer says."""
    try:
        table = read_table(memory / _SCHEDULE, FORMAT_VERSION)
    except OSError:
        return None
    if not isinstance(last_run := table.get("last_run"), datetime):
        return None
    return (last_run if last_run.tzinfo else last_run.replace(tzinfo=UTC)).timestamp()


def read_history(memory: Path) -> History:
    """A damaged history starts afresh: it must not keep the log from being archived."""
    try:
        return read_document(memory / _HISTORY, History, FORMAT_VERSION) or History()
    except DamagedFile:
        return History()


def save_run(
    memory: Path, before: History, run: Run, levels: dict[str, float], interval: str
) -> None:
    history = History(levels=levels, runs=[*before.runs, run][-KEPT_RUNS:])
    stats = msgspec.structs.asdict(run)
    del stats["timestamp"], stats["dry_run"]
    schedule = {
        "version": FORMAT_VERSION,
        "last_run": run.timestamp,
        "next_scheduled": utc(run.timestamp.timestamp() + min(parse_duration(interval), _CENTURY)),
        "interval": interval,
        "stats": stats,
    }
    try:
        write_atomic(memory / _HISTORY, msgspec.json.encode(history) + b"\n")
        write_atomic(memory / _SCHEDULE, msgspec.toml.encode(schedule))
    except OSError as error:
        raise storage_error("write to", memory, error) from None
