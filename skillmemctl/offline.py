"""Operations that must also work with the daemon down."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from skillmemctl.client import call
from skillmemd.errors import DaemonDown, SkillmemError
from skillmemd.paths import Paths

_LOCK_WAIT_S = 30.0
_PAUSE_S = 0.05


def call_or_do(op: str, work: Callable[[Paths], object]) -> Any:
    """The daemon's result or, with no daemon, that of `work` under the daemon's lock."""
    paths = Paths.from_environment()
    with suppress(DaemonDown):
        return call(op)

    from msgspec import to_builtins

    from skillmemd.atomic import AlreadyRunning, daemon_lock
    from skillmemd.store.migrations import migrate

    deadline = time.monotonic() + _LOCK_WAIT_S
    # A daemon that is starting or stopping holds the lock, and has no socket.
    while time.monotonic() < deadline:
        with suppress(AlreadyRunning), daemon_lock(paths.lock):
            migrate(paths)
            return to_builtins(work(paths))
        with suppress(DaemonDown):
            return call(op)
        time.sleep(_PAUSE_S)
    raise SkillmemError(
        f"Another process holds {paths.lock} and does not answer. Run `skillmemctl stop`, "
        "then try again."
    )
