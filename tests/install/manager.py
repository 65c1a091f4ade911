"""Stand-ins for systemctl and launchctl. They run the daemon as the installed file says to."""

import json
import os
import plistlib
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil


class Manager:
    """Puts both stand-ins first on a scratch home's PATH."""

    def __init__(self, home):
        self.folder = home.root / "manager"
        self.folder.mkdir()
        for name in ("systemctl", "launchctl"):
            command = shlex.join([sys.executable, __file__, str(self.folder), name])
            (self.folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (self.folder / name).chmod(0o700)
        home.env["PATH"] = f"{self.folder}:{home.env['PATH']}"

    def refuse(self, verb):
        (self.folder / f"refuse-{verb}").touch()

    def verbs(self):
        """What it was asked to change, in order."""
        file = self.folder / "calls"
        verbs = file.read_text().split() if file.exists() else []
        return [verb for verb in verbs if not verb.startswith(("show", "print", "reset-failed"))]

    def allow(self, verb):
        (self.folder / f"refuse-{verb}").unlink()

    def run(self, *command):
        """Do as the user, or a login, would."""
        _main(self.folder, *command)

    def pid(self):
        return _pid(self.folder)


def _pid(folder):
    with suppress(FileNotFoundError):
        return json.loads((folder / "pid").read_text())


def _spawn(folder, command, environment):
    daemon = subprocess.Popen(
        command,
        env={"PATH": "/usr/bin:/bin", **environment},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    (folder / "pid").write_text(str(daemon.pid))
    return daemon


def _state(folder):
    """The process that runs, and whether one has ended without being stopped."""
    pid = _pid(folder)
    with suppress(psutil.NoSuchProcess):
        if pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            return pid, False
    return 0, bool(pid)


def _stop(folder):
    if pid := _pid(folder):
        (folder / "pid").unlink()
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)


def _start_unit(folder, unit):
    lines = [line.partition("=") for line in unit.read_text().replace("%%", "%").splitlines()]
    (command,) = (shlex.split(v.replace("$$", "$")) for k, _, v in lines if k == "ExecStart")
    environment = dict(shlex.split(v)[0].split("=", 1) for k, _, v in lines if k == "Environment")
    address = f"skillmem-test-{os.urandom(8).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind("\0" + address)
        notices.settimeout(0.1)
        daemon = _spawn(folder, command, environment | {"NOTIFY_SOCKET": "@" + address})
        while daemon.poll() is None:
            with suppress(TimeoutError):
                if notices.recv(100) == b"READY=1":
                    return
    sys.exit("Job for skillmemd.service failed")


def _main(folder, program, *arguments):
    if program == "systemctl":
        assert arguments[0] == "--user"
        arguments = arguments[1:]
    verb, target = arguments[0], arguments[-1]
    with (folder / "calls").open("a") as calls:
        print(verb, file=calls)
    if (folder / f"refuse-{verb}").exists():
        sys.exit(f"Failed to {verb}: the stand-in refuses")
    (pid, failed), disabled = _state(folder), folder / "disabled"
    match program, verb:
        case "systemctl", "enable":
            (folder / "unit").write_text(target)
            disabled.unlink(missing_ok=True)
        case _, "disable":
            disabled.touch()
        case "systemctl", "show":
            print(f"MainPID={pid}\nResult={'signal' if failed else 'success'}")
            print(f"ExecMainStatus={9 * failed}")
            print(f"UnitFileState={'disabled' if disabled.exists() else 'enabled'}")
        case "launchctl", "print-disabled":
            print(f'\t\t"skillmemd" => {"disabled" if disabled.exists() else "enabled"}')
        case "systemctl", "start":
            _start_unit(folder, Path((folder / "unit").read_text()))
        case "launchctl", "bootstrap":
            (folder / "unit").write_text(target)
            job = plistlib.loads(Path(target).read_bytes())
            _spawn(folder, job["ProgramArguments"], job["EnvironmentVariables"])
        case "launchctl", "kickstart":
            job = plistlib.loads(Path((folder / "unit").read_text()).read_bytes())
            _spawn(folder, job["ProgramArguments"], job["EnvironmentVariables"])
        case "launchctl", "print" if target.endswith("/skillmemd") and not _pid(folder):
            sys.exit("Could not find service")
        case "launchctl", "print":
            print(f"\tpid = {pid}" if pid else "\tlast terminating signal = Killed: 9")
        case _, "stop" | "bootout":
            _stop(folder)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), *sys.argv[2:])
