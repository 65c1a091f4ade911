"""skillmemd as a process: its options, lock, signals and log."""

import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import click

from skillmemd import __version__
from skillmemd.allocator import return_freed_memory
from skillmemd.atomic import write_atomic
from skillmemd.engine.timers import next_poll
from skillmemd.engine.troubles import describe_os_error
from skillmemd.errors import SkillmemError
from skillmemd.logs import log, start_logging
from skillmemd.notify import notify, watchdog_interval
from skillmemd.paths import Paths
from skillmemd.server import listening
from skillmemd.startup import raise_descriptor_limit, sole_daemon, spare_access_times
from skillmemd.store.migrations import migrate
from skillmemd.wiring import running_daemon


@click.command()
@click.option(
    "--log-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Log to this size-capped file instead of standard error.",
)
@click.option("--replace", is_flag=True, help="Have a running daemon stop, and take its place.")
@click.version_option(__version__, prog_name="skillmemd")
def main(log_file: Path | None, replace: bool = False) -> None:
    """Run skillmem's daemon in the foreground. SIGTERM stops it; SIGHUP reloads its config."""
    os.umask(0o077)
    # A reload asked for during start-up is met by start-up itself.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    # numpy would start a thread for each core, for sums that take microseconds.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return_freed_memory()
    raise_descriptor_limit()
    spare_access_times()
    # A hook's call needs the interpreter several times over. By default, a busy worker thread
    # keeps it for 5 ms each time.
    sys.setswitchinterval(0.0002)
    try:
        paths = Paths.from_environment()
        with sole_daemon(paths, replace=replace), _recording_failure(paths):
            os.chmod(paths.data, 0o700)
            start_logging(log_file.absolute() if log_file else None)
            # The folder that we were started in may be unmounted or deleted later.
            os.chdir("/")
            for failure in migrate(paths):
                log.warning("upgrade", message=failure)
            with listening(paths) as listener:
                anyio.run(_run, paths, listener)
    except* (SkillmemError, OSError) as errors:
        error = _first(errors)
    else:
        return
    # Not inside `except*`, where Python 3.11.2 wraps the exit in a group and prints a traceback.
    _refuse(_reason(error), log_file)


@contextmanager
def _recording_failure(paths: Paths) -> Iterator[None]:
    """For `skillmemctl status`, since a user cannot always read the journal."""
    paths.last_failure.unlink(missing_ok=True)
    try:
        yield
    except Exception as error:
        with suppress(OSError):
            write_atomic(paths.last_failure, _reason(_first(error)).encode(errors="replace"))
        raise


async def _run(paths: Paths, listener: socket.socket) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async with running_daemon(paths) as daemon, anyio.create_task_group() as tasks:

            async def obey_signals() -> None:
                async for number in signals:
                    if number == signal.SIGHUP:
                        daemon.tasks.spawn("reload", lambda: daemon.config.follow(force=True))
                    else:
                        daemon.tasks.stopping.set()

            tasks.start_soon(obey_signals)
            tasks.start_soon(daemon.timers.run)
            tasks.start_soon(_tell_watchdog)
            tasks.start_soon(_exit_without_lock, paths.lock)
            tasks.start_soon(daemon.server.serve, listener)
            tasks.start_soon(daemon.server.stay_reachable)
            # What start-up made stays for good. Collections that skip it do not delay a hook.
            gc.freeze()
            for warning in daemon.config.warnings():
                log.warning("config", message=warning)
            log.info("started", version=__version__, skills=len(daemon.catalog.current.skills))
            notify("READY=1")
            await daemon.tasks.stopping.wait()
            notify("STOPPING=1")
            tasks.cancel_scope.cancel()
    log.info("stopped")


async def _exit_without_lock(lock: Path) -> None:
    """Once the data folder is deleted or replaced, another daemon can start beside us."""
    ours = lock.stat()
    with suppress(FileNotFoundError):
        while os.path.samestat(ours, lock.stat()):
            await next_poll()
    log.error("stopped", message=f"{lock} was removed or replaced.")
    # A clean stop would write our state over that daemon's. A kill loses nothing acknowledged.
    os._exit(1)


async def _tell_watchdog() -> None:
    """Runs on the event loop, so systemd restarts a daemon whose loop is stuck."""
    while interval := watchdog_interval():
        notify("WATCHDOG=1")
        await anyio.sleep(interval)


def _first(errors: BaseException) -> BaseException:
    while isinstance(errors, BaseExceptionGroup):
        errors = errors.exceptions[0]
    return errors


def _reason(error: BaseException) -> str:
    if isinstance(error, SkillmemError):
        return str(error)
    if isinstance(error, OSError):
        return describe_os_error(error)
    return f"A bug in skillmem ({type(error).__name__}). Please report it with the daemon's log."


def _refuse(message: str, log_file: Path | None) -> None:
    if log_file and logging.getLogger().handlers:
        log.error("refused", message=message)
    sys.exit(f"skillmemd: {message}")
