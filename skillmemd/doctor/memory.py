"""Checks of the memory folder, and their repairs."""

import os
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skillmemd.atomic import private_dir
from skillmemd.config import Config
from skillmemd.durations import parse_duration
from skillmemd.errors import SkillmemError
from skillmemd.model import utc
from skillmemd.paths import Paths
from skillmemd.store.choices import load_choices
from skillmemd.store.loading import MemoryFolder
from skillmemd.store.log import Log
from skillmemd.store.runs import read_last_run
from skillmemd.text import decode_text

FIX = "`skillmemctl doctor --fix`"
_OVERDUE_AFTER_INTERVALS = 3


def folder_faults(paths: Paths) -> Iterator[str]:
    if not os.path.lexists(paths.memory):
        yield f"{paths.memory} is missing. {FIX} makes it."
        return
    try:
        with tempfile.TemporaryFile(dir=paths.memory, buffering=0) as file:
            file.write(b"x")
    except OSError as error:
        yield (
            f"Cannot write in {paths.memory}: {error.strerror}. "
            "Make it a writable folder, or free some space."
        )
    if paths.memory.is_dir() and paths.memory.stat().st_mode & 0o077:
        yield f"Other users can open {paths.memory}. {FIX} makes it yours alone."


def log_faults(paths: Paths) -> Iterator[str]:
    for log in _damaged_logs(paths):
        yield f"{log.path} has damaged lines. {FIX} moves them to {log.aside.name}."


def sound_logs_message(paths: Paths) -> str:
    folder = MemoryFolder(paths.memory)
    aside = [str(log.aside) for log in folder.logs if os.path.exists(log.aside)]
    moved = f" Those that were not are in {' and '.join(aside)}." if aside else ""
    return f"Every line is well formed.{moved}"


def _damaged_logs(paths: Paths) -> Iterator[Log[Any]]:
    folder = MemoryFolder(paths.memory)
    folder.refuse_newer()
    for log in folder.logs:
        for _ in log.read():
            pass
        if log.needs_repair:
            yield log


def archive_faults(paths: Paths) -> list[str]:
    folder = MemoryFolder(paths.memory)
    folder.refuse_newer()
    for _, path in folder.archive.files():
        folder.archive.is_sound(path)
    return folder.archive.problems


def scores_faults(paths: Paths) -> Iterator[str]:
    file = paths.memory / "scores.toml"
    try:
        tomllib.loads(decode_text(file.read_bytes()))
    except FileNotFoundError:
        return
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        yield f"{file} does not parse ({error}). {FIX} has it written again."


def consolidation_faults(paths: Paths, config: Config, now: float) -> Iterator[str]:
    if not config.memory.enabled:
        return
    choices = load_choices(paths)
    since = read_last_run(paths.memory) or choices.purged_at or choices.setup_at or now
    if now - since > _OVERDUE_AFTER_INTERVALS * parse_duration(config.memory.consolidate_interval):
        yield (
            f"Consolidation is overdue: it has not run since {utc(since).astimezone():%Y-%m-%d}. "
            "Run `skillmemctl consolidate`, with the daemon started."
        )


def repair_files(paths: Paths) -> None:
    """The repairs that are safe beside a running daemon. What fails shows in the next check."""
    with suppress(OSError):
        private_dir(paths.memory).chmod(0o700)
    with suppress(OSError):
        if any(scores_faults(paths)):
            (paths.memory / "scores.toml").unlink()


def repair_logs(paths: Paths) -> None:
    """Only for the holder of the daemon's lock, with no ledger open."""
    with suppress(OSError, SkillmemError):
        for log in _damaged_logs(paths):
            MemoryFolder(paths.memory).checkpoint.unlink(missing_ok=True)
            log.repair()
