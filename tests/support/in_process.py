"""A scratch home whose daemon and client run in the test's own process.

The engine, socket, watcher and files are the real ones. What belongs to a process is missing:
signals, the umask, limits, a terminal, and a start with nothing imported.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager
from contextvars import ContextVar

import anyio
import click
import pytest
import structlog
from anyio.from_thread import start_blocking_portal
from click.testing import CliRunner

from skillmemctl import cli
from skillmemctl.install import lifecycle
from skillmemd.atomic import daemon_lock
from skillmemd.server import listening
from skillmemd.store.migrations import migrate
from skillmemd.wiring import running_daemon
from tests.support.home import Home

_NEEDS_A_PROCESS = "This needs a daemon with a process of its own: mark the test `real_daemon`."
#: These signal the daemon's process, which here is pytest.
_SIGNALLING = {"start", "stop", "uninstall"}
_log_file = ContextVar("log_file")


#: `main` reads `sys.argv`, and turns errors into exit statuses.
_skillmemctl = click.Command("skillmemctl", callback=cli.main)


class InProcessHome(Home):
    def __init__(self, root, **options):
        super().__init__(root, **options)
        self._running = ExitStack()

    def start(self):
        # For git, and whatever else asks for the home folder. The fixture puts them back.
        os.environ.update(self.env)
        with ExitStack() as stack:
            stack.enter_context(daemon_lock(self.paths.lock))
            assert not migrate(self.paths)
            log = stack.enter_context(self.log.open("a"))
            listener = stack.enter_context(listening(self.paths))
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._serving(listener, log)))
            self._running = stack.pop_all()
        return self

    def stop(self):
        self._running.close()

    def kill(self):
        pytest.fail(_NEEDS_A_PROCESS)

    def ctl(self, *args, cwd=None, input="", status=0, env=None):
        args = list(map(str, args))
        if _SIGNALLING.intersection(args[:1]):
            pytest.fail(_NEEDS_A_PROCESS)
        if "--" in args:
            # It goes on to run another program.
            return super().ctl(*args, cwd=cwd, input=input, status=status, env=env)
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("SKILLMEM_HOME", raising=False)
            for name, value in (self.env | (env or {})).items():
                patch.setenv(name, str(value))
            patch.chdir(cwd or self.path)
            patch.setattr(sys, "argv", ["skillmemctl", *args])
            patch.setattr(cli.gc, "freeze", lambda: None)
            patch.setattr(lifecycle, "_launch_detached", lambda *_: self.start().pid())
            patch.setattr(lifecycle, "halt", lambda *_: pytest.fail(_NEEDS_A_PROCESS))
            result = CliRunner().invoke(_skillmemctl, input=input, catch_exceptions=False)
        done = subprocess.CompletedProcess(args, result.exit_code, result.stdout, result.stderr)
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    @asynccontextmanager
    async def _serving(self, listener, log):
        _log_file.set(log)
        structlog.configure(
            processors=[structlog.processors.LogfmtRenderer()],
            logger_factory=lambda *_: structlog.WriteLogger(_log_file.get(sys.__stderr__)),
        )
        async with running_daemon(self.paths) as daemon, anyio.create_task_group() as tasks:
            tasks.start_soon(daemon.timers.run)
            tasks.start_soon(daemon.server.serve, listener)
            yield
            tasks.cancel_scope.cancel()
