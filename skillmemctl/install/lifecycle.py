"""Starting and stopping the daemon: through its service if it has one, else detached."""

import fcntl
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from skillmemctl.client import call, connect, other_version
from skillmemctl.install.health import last_failure
from skillmemctl.install.services import Service, ServiceError, service_for
from skillmemd import __version__
from skillmemd.atomic import AlreadyRunning, daemon_lock, private_dir
from skillmemd.config import load_config
from skillmemd.errors import DaemonDown, SkillmemError
from skillmemd.inject.launchers import install_launchers, program
from skillmemd.paths import Paths
from skillmemd.text import one_line

#: A start may have to rebuild its totals from a long log.
START_S = 120.0
#: A daemon that has not stopped by then is killed, which loses nothing that it acknowledged.
STOP_S = 20.0
_DYING_S = 20.0
_ANSWER_S = 20.0
_PAUSE_S = 0.02


class Started(NamedTuple):
    pid: int
    already_running: bool = False
    #: The version of the daemon that had to make way.
    replaced: str = ""
    #: What the user should know: that the installed service does not run this daemon.
    warning: str = ""


def start_daemon(paths: Paths) -> Started:
    """Return once a daemon of this version answers."""
    with taking_turns(paths):
        if paths.bin.is_dir():
            install_launchers(paths)
        service, running, replaced = _service_in_use(paths), None, ""
        warning = "" if service else _unserved(service_for(paths))
        with suppress(DaemonDown):
            running = call("ping", timeout=_ANSWER_S)
            if running["version"] != __version__:
                replaced = running["version"]
            # One that was started beside the service is handed over to it.
            elif not service or service.state().pid:
                return Started(running["pid"], already_running=True, warning=warning)
        # A service manager would only say that it failed; this says which key is wrong.
        load_config(paths.config)
        if running:
            halt(paths)
        return Started(_launch(paths, service), replaced=replaced, warning=warning)


def stop_daemon(paths: Paths) -> bool:
    """Return once the daemon is gone, and say whether there was one."""
    if not paths.lock.exists():
        return False
    with taking_turns(paths):
        return halt(paths)


@contextmanager
def taking_turns(paths: Paths) -> Iterator[None]:
    """Wait for any other start or stop. Otherwise fifty starts would load fifty daemons."""
    descriptor = os.open(private_dir(paths.data) / "start.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def halt(paths: Paths) -> bool:
    """`stop_daemon`, for a caller whose turn it is."""
    from skillmemd.observe.sessions import identify

    was_running = _lock_is_held(paths)
    # Also with no daemon: the manager may be about to restart one that failed.
    if service := _service_in_use(paths):
        service.stop()
    deadline, pid = time.monotonic() + STOP_S, 0
    while _lock_is_held(paths):
        if not pid and (pid := _listener(paths)):
            _send(pid, signal.SIGTERM)
        if time.monotonic() > deadline:
            if not pid or time.monotonic() > deadline + _DYING_S:
                raise SkillmemError(
                    f"A process that could not be stopped holds {paths.lock}. If it is a "
                    "skillmemd in a container, stop it there; otherwise try again."
                )
            _send(pid, signal.SIGKILL)
        time.sleep(_PAUSE_S)
    # The lock goes a moment before the process does.
    while pid and identify(pid) and time.monotonic() < deadline + _DYING_S:
        time.sleep(_PAUSE_S)
    other_version.clear()
    return was_running


def _launch(paths: Paths, service: Service | None) -> int:
    deadline = time.monotonic() + START_S
    # A daemon that is just starting or stopping holds the lock and has no socket.
    while _lock_is_held(paths):
        if pid := _answering():
            return pid
        if time.monotonic() > deadline:
            raise SkillmemError(
                f"Another process holds {paths.lock} and does not answer. Wait for any other "
                "skillmemctl command to end, or run `skillmemctl stop`."
            )
        time.sleep(_PAUSE_S)
    paths.last_failure.unlink(missing_ok=True)
    if service:
        return _launch_service(service, deadline)
    return _launch_detached(paths, deadline)


def _launch_service(service: Service, deadline: float) -> int:
    try:
        service.start()
    except ServiceError as error:
        reason = last_failure(service.paths) or f"{error} See {service.where_to_look}."
        raise ServiceError(f"skillmemd did not start. {reason}") from None
    while time.monotonic() < deadline:
        if pid := _answering():
            return pid
        # launchd returns without waiting for the outcome.
        if reason := last_failure(service.paths):
            raise ServiceError(f"skillmemd did not start. {reason}")
        time.sleep(_PAUSE_S)
    raise ServiceError(f"skillmemd was started but does not answer. See {service.where_to_look}.")


def _launch_detached(paths: Paths, deadline: float) -> int:
    # These would be meant for whichever service our caller runs in.
    notices = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
    environment = {name: value for name, value in os.environ.items() if name not in notices}
    # The daemon caps this file. Standard error only adds a refusal to start, or a crash.
    with open(os.open(paths.log, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "rb") as log:
        logged = os.fstat(log.fileno()).st_size
        daemon = subprocess.Popen(
            [*program("skillmemd"), "--log-file", str(paths.log)],
            env=environment | dict(paths.environment),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
        )
        while time.monotonic() < deadline:
            if pid := _answering():
                return pid
            # One started by hand may have won the lock instead, and will do as well.
            if daemon.poll() is not None and not _lock_is_held(paths):
                log.seek(logged)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                reason = one_line(last.removeprefix("skillmemd: "), 1000) or f"See {paths.log}."
                raise SkillmemError(f"skillmemd did not start. {reason}")
            time.sleep(_PAUSE_S)
    raise SkillmemError(f"skillmemd was started but does not answer. See {paths.log}.")


def _answering() -> int:
    """The pid of the daemon, once it has started; 0 if none listens."""
    try:
        return int(call("ping", timeout=START_S)["pid"])
    except DaemonDown:
        return 0


def _service_in_use(paths: Paths) -> Service | None:
    service = service_for(paths)
    return service if service.installed() and service.available() else None


def _unserved(service: Service) -> str:
    if not service.installed():
        return ""
    return (
        f"No {service.manager} user session answers here, so the daemon runs outside its service, "
        "and nothing restarts it if it fails. The service takes over at your next login."
    )


def _lock_is_held(paths: Paths) -> bool:
    try:
        with daemon_lock(paths.lock):
            return False
    except AlreadyRunning:
        return True


def _listener(paths: Paths) -> int:
    """The process behind the socket, or 0. The kernel knows it even when that process hangs."""
    # Not the pid that the daemon reports: in a container's numbering, that is a stranger's.
    from skillmemd.server import peer_of

    try:
        with socket.socket(fileno=connect(paths, 1).detach()) as connection:
            return peer_of(connection)[1]
    except (OSError, SkillmemError):
        return 0


def _send(pid: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
