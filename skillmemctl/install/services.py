"""The daemon as a user service of systemd or launchd."""

import os
import plistlib
import pwd
import re
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.parsers.expat import ExpatError

from skillmemd.atomic import write_atomic
from skillmemd.errors import SkillmemError
from skillmemd.paths import Paths
from skillmemd.text import one_line

_NAME = "skillmemd"
#: Longer than the unit's own limit on starting, so that systemd's account of a failure arrives.
_PATIENCE = 150
#: Where logind makes each user's runtime folder.
_RUNTIME_FOLDERS = Path("/run/user")


class ServiceError(SkillmemError):
    code = "service"


class State(NamedTuple):
    """What the manager says of the service."""

    #: The process that it runs, or 0.
    pid: int
    #: How its last run ended, if badly.
    failure: str
    at_login: bool


class Service(ABC):
    manager: str

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.program = paths.bin / _NAME
        self.environment = {"HOME": str(paths.home), **paths.environment}
        # The manager has its own, and a shell's may end with its login.
        self.environment.pop("XDG_RUNTIME_DIR", None)
        # Agents keep transcripts there, also when SKILLMEM_HOME means that we do not use it.
        if os.path.isabs(data := os.environ.get("XDG_DATA_HOME", "")):
            self.environment.setdefault("XDG_DATA_HOME", data)

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @property
    @abstractmethod
    def where_to_look(self) -> str:
        """Where the daemon's own account of a failure is."""

    @property
    @abstractmethod
    def enabling_command(self) -> str: ...

    @abstractmethod
    def definition(self) -> bytes:
        """The shipped file, with this user's paths."""

    @abstractmethod
    def available(self) -> bool:
        """Whether the manager answers. In containers and some WSL set-ups it does not."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def _runs_our_program(self, definition: bytes) -> bool: ...

    @abstractmethod
    def _register(self) -> None: ...

    @abstractmethod
    def _unregister(self) -> None: ...

    def installed(self) -> bool:
        """Whether the service is there, and is this data folder's rather than another's."""
        return self._runs_our_program(self._on_disk())

    def current(self) -> bool:
        return self._on_disk() == self.definition()

    def install(self) -> None:
        """Have the daemon start at every login. A refusal leaves the file as it was."""
        before = self._on_disk()
        try:
            write_atomic(self.file, self.definition(), mode=0o644)
        except OSError as error:
            raise ServiceError(f"Cannot write {self.file}: {error.strerror}.") from None
        try:
            self._register()
        except ServiceError:
            if before:
                write_atomic(self.file, before)
            else:
                self.file.unlink()
            raise

    def remove(self) -> None:
        if self.available():
            self._unregister()
        self.file.unlink(missing_ok=True)

    def _on_disk(self) -> bytes:
        try:
            return self.file.read_bytes()
        except OSError:
            return b""


class Systemd(Service):
    manager = "systemd"
    _UNIT = f"{_NAME}.service"

    @property
    def file(self) -> Path:
        config = self.paths.environment.get("XDG_CONFIG_HOME") or self.paths.home / ".config"
        return Path(config, "systemd/user", self._UNIT)

    @property
    def where_to_look(self) -> str:
        return f"`journalctl --user -u {_NAME}`"

    @property
    def enabling_command(self) -> str:
        return f"systemctl --user enable {_NAME}"

    def definition(self) -> bytes:
        lines = [f"{self._exec_start()} --replace"]
        lines += (f"Environment={_quoted(f'{k}={v}')}" for k, v in self.environment.items())
        shipped = _shipped("systemd", self._UNIT).decode()
        return os.fsencode(re.sub("(?m)^ExecStart=.*", lambda _: "\n".join(lines), shipped))

    def available(self) -> bool:
        try:
            self._systemctl("show", "--property=Version")
        except ServiceError:
            return False
        return True

    def state(self) -> State:
        wanted = "--property=MainPID,Result,ExecMainStatus,UnitFileState"
        shown = _fields(self._systemctl("show", wanted, self._UNIT), r"(\w+)=(.*)")
        result = shown.get("Result", "success")
        return State(
            pid=int(shown.get("MainPID", 0)),
            failure="" if result == "success" else f"{result}, status {shown['ExecMainStatus']}",
            at_login=shown.get("UnitFileState") == "enabled",
        )

    def start(self) -> None:
        # After a few failed starts systemd refuses more, even once the cause is cured.
        with suppress(ServiceError):
            self._systemctl("reset-failed", self._UNIT)
        self._systemctl("start", self._UNIT)

    def stop(self) -> None:
        self._systemctl("stop", self._UNIT)

    def remove(self) -> None:
        super().remove()
        (self.file.parent / "default.target.wants" / self._UNIT).unlink(missing_ok=True)
        with suppress(ServiceError):
            self._systemctl("daemon-reload")

    def _systemctl(self, *arguments: str) -> str:
        environment = dict(os.environ)
        # `su`, cron and some terminals do not say where the user's manager is, though it runs.
        # It manages the account's own home, so with another HOME we do not go looking for it.
        runtime = _RUNTIME_FOLDERS / str(os.getuid())
        if self.paths.home == _home_of_account() and os.path.exists(runtime / "systemd/private"):
            environment["XDG_RUNTIME_DIR"] = str(runtime)
            environment.pop("DBUS_SESSION_BUS_ADDRESS", None)
        return _run("systemctl", "--user", *arguments, environment=environment)

    def _exec_start(self) -> str:
        # systemd refuses a program whose own path holds a quote or a backslash; an argument may.
        return f"ExecStart=/bin/sh {_quoted(str(self.program).replace('$', '$$'))}"

    def _runs_our_program(self, definition: bytes) -> bool:
        ours = os.fsencode(self._exec_start())
        return any(line.startswith(ours) for line in definition.splitlines())

    def _register(self) -> None:
        self._systemctl("daemon-reload")
        # By path, because the manager's XDG_CONFIG_HOME may not be this shell's.
        self._systemctl("enable", str(self.file))

    def _unregister(self) -> None:
        self._systemctl("disable", self._UNIT)


class Launchd(Service):
    manager = "launchd"

    @property
    def file(self) -> Path:
        return self.paths.home / "Library/LaunchAgents" / f"{_NAME}.plist"

    @property
    def where_to_look(self) -> str:
        return str(self.paths.log)

    @property
    def enabling_command(self) -> str:
        return f"launchctl enable {self._target}"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    @property
    def _target(self) -> str:
        return f"{self._domain}/{_NAME}"

    def definition(self) -> bytes:
        job = plistlib.loads(_shipped("launchd", self.file.name))
        job["ProgramArguments"] = [
            str(self.program),
            "--replace",
            "--log-file",
            str(self.paths.log),
        ]
        job["EnvironmentVariables"] = self.environment
        return plistlib.dumps(job)

    def available(self) -> bool:
        return _succeeds("launchctl", "print", self._domain)

    def state(self) -> State:
        printed = _run("launchctl", "print", self._target) if self._loaded() else ""
        # Lines that are indented further belong to nested blocks.
        job = _fields(printed, r"\t(\w[\w ]*) = (.*)")
        code = job.get("last exit code", "0")
        failure = "" if code in ("0", "(never exited)") else f"exit code {code}"
        switches = _fields(_run("launchctl", "print-disabled", self._domain), r'\s*"(.*)" => (.*)')
        return State(
            pid=int(job.get("pid", 0)),
            failure=job.get("last terminating signal", failure),
            at_login=switches.get(_NAME) not in ("disabled", "true"),
        )

    def start(self) -> None:
        if self._loaded():
            _run("launchctl", "kickstart", self._target)
        else:
            _run("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        if self._loaded():
            _run("launchctl", "bootout", self._target)

    def _loaded(self) -> bool:
        return _succeeds("launchctl", "print", self._target)

    def _runs_our_program(self, definition: bytes) -> bool:
        try:
            return bool(plistlib.loads(definition)["ProgramArguments"][0] == str(self.program))
        except (ValueError, ExpatError, LookupError, TypeError):
            return False

    def _register(self) -> None:
        _run("launchctl", "enable", self._target)

    def _unregister(self) -> None:
        self.stop()


def service_for(paths: Paths) -> Service:
    return Launchd(paths) if sys.platform == "darwin" else Systemd(paths)


def _shipped(folder: str, name: str) -> bytes:
    """A wheel holds these files inside the package; a checkout holds them beside it."""
    package = Path(__file__).parent.parent
    inside = package / folder / name
    return (inside if inside.exists() else package.parent / folder / name).read_bytes()


def _quoted(text: str) -> str:
    """One word of a unit file, as systemd.syntax(7) has it."""
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        text = text.replace(special, escaped)
    return f'"{text}"'


def _home_of_account() -> Path | None:
    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return None


def _fields(output: str, line: str) -> dict[str, str]:
    return dict(re.findall(f"(?m)^{line}$", output))


def _run(*command: str, environment: dict[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ServiceError(f"`{' '.join(command)}` failed: {error}.") from None
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace"), 400).rstrip(".")
        raise ServiceError(f"`{' '.join(command)}` failed: {said or done.returncode}.")
    return done.stdout.decode(errors="replace")


def _succeeds(*command: str) -> bool:
    try:
        _run(*command)
    except ServiceError:
        return False
    return True
