"""What the daemon's process does before it serves."""

import ctypes
import resource
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress

from skillmemd.atomic import AlreadyRunning, daemon_lock
from skillmemd.paths import SOCKET_NAME, Paths

#: The most that macOS grants whatever its hard limit says.
_DESCRIPTORS = 10_240
#: A daemon takes ten seconds at most to put its state away.
_HANDOVER_S = 30.0
_PAUSE_S = 0.1
# From macOS's sys/resource.h.
_IOPOL_TYPE_VFS_ATIME_UPDATES, _IOPOL_SCOPE_PROCESS, _IOPOL_ATIME_UPDATES_OFF = 2, 0, 1


def raise_descriptor_limit() -> None:
    """macOS starts a program with 256, and its file events take several for each folder."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def spare_access_times() -> None:
    """macOS has no O_NOATIME, and a read of ours would hide an agent's later one."""
    if sys.platform == "darwin":
        ctypes.CDLL(None).setiopolicy_np(
            _IOPOL_TYPE_VFS_ATIME_UPDATES, _IOPOL_SCOPE_PROCESS, _IOPOL_ATIME_UPDATES_OFF
        )


@contextmanager
def sole_daemon(paths: Paths, *, replace: bool) -> Iterator[None]:
    """Hold the daemon's lock. With `replace`, a daemon that has it is asked to stop."""
    deadline = time.monotonic() + _HANDOVER_S
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(daemon_lock(paths.lock))
                break
            except AlreadyRunning:
                if not replace or time.monotonic() > deadline:
                    raise
            _ask_to_stop(paths)
            time.sleep(_PAUSE_S)
        yield


def _ask_to_stop(paths: Paths) -> None:
    # By a short relative name, since a socket's path is limited to 103 bytes.
    with suppress(OSError), chdir(paths.data), socket.socket(socket.AF_UNIX) as daemon:
        daemon.settimeout(1)
        daemon.connect(SOCKET_NAME)
        daemon.sendall(b'{"op": "stop"}\n')
        daemon.recv(1024)
