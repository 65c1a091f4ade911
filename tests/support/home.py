"""A scratch home folder with a real daemon in it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

import skillmemctl
from skillmemd.config import edit_config
from skillmemd.paths import Paths
from tests.support.waiting import wait_for

BIN = Path(sys.executable).parent
GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Home:
    """Enabled, with no process scan and no model. Nothing is inherited from the real home."""

    def __init__(self, root, *, xdg=False):
        self.root = Path(root)
        self.path = self.root / "home"
        self.path.mkdir(parents=True, exist_ok=True)
        self.env = {"HOME": str(self.path), "PATH": f"{BIN}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
        if not xdg:
            self.env["SKILLMEM_HOME"] = str(self.root / "skillmem")
        self.daemon = None
        self.log = self.root / "stderr.log"
        self.configure(
            {"memory.enabled": True, "observe.processes": False, "routing.model": ""},
        )

    @property
    def paths(self):
        return Paths.from_environment(self.env)

    def configure(self, changes):
        """Set dotted keys in config.toml. A running daemon has them by its next answer."""
        edit_config(self.paths.config, {tuple(k.split(".")): v for k, v in changes.items()})

    def add_skill(self, name, description=None, *, into=".claude/skills", body=None, extra=""):
        """Write a skill and return its SKILL.md. `into` is below the home, or absolute."""
        description = json.dumps(description or f"Does the {name} job.")
        file = self.path / into / name / "SKILL.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        body = body or f"BODY-OF-{name}"
        file.write_text(f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}\n")
        return file

    def add_plugin(self, name, skills, *, on=True):
        """Install a plugin for Claude Code. `skills` maps names to descriptions."""
        folder = self.path / ".claude/plugins/cache/market" / name
        for skill, description in skills.items():
            self.add_skill(skill, description, into=folder / "skills")
        for file, table, value in (
            ("plugins/installed_plugins.json", "plugins", [{"installPath": str(folder)}]),
            ("settings.json", "enabledPlugins", on),
        ):
            path = self.path / ".claude" / file
            saved = json.loads(path.read_text()) if path.exists() else {}
            saved.setdefault(table, {})[f"{name}@market"] = value
            path.write_text(json.dumps(saved))
        return folder

    def add_project(self, name, files=None, *, git=True):
        root = self.root / "projects" / name
        root.mkdir(parents=True, exist_ok=True)
        for relative, text in (files or {}).items():
            (root / relative).parent.mkdir(parents=True, exist_ok=True)
            (root / relative).write_text(text)
        if git:
            self.git(root, "init", "-q", "-b", "main")
        return root

    def git(self, root, *args):
        done = subprocess.run([*GIT, *args], cwd=root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self, *, prefix=(), **popen):
        """Run skillmemd and wait until it answers. `prefix` is a command to run it under."""
        with self.log.open("ab") as log:
            command = [*prefix, str(BIN / "skillmemd")]
            self.daemon = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stderr=log, **popen
            )

        def answers():
            assert self.daemon.poll() is None, self.log.read_text()
            return self.pid()

        wait_for(answers, timeout=120)
        return self

    def pid(self):
        """The process id of the daemon that answers in this home, or None."""
        with suppress(OSError):
            return self.call("ping")["pid"]

    def stop(self, number=signal.SIGTERM):
        """End this home's daemon, also one that `setup` or `start` left running."""
        if self.daemon is not None and self.daemon.poll() is None:
            self.daemon.send_signal(number)
            self.daemon.wait(60)
        if pid := self.pid():
            os.kill(pid, number)
            wait_for(lambda: not _alive(pid))

    def kill(self):
        self.stop(signal.SIGKILL)

    def connect(self):
        folder = os.open(self.paths.data, os.O_RDONLY)
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(300)
        try:
            short = f"/proc/self/fd/{folder}/daemon.sock"
            connection.connect(short if sys.platform == "linux" else str(self.paths.socket))
        except OSError:
            connection.close()
            raise
        finally:
            os.close(folder)
        return connection

    def call(self, op, /, **arguments):
        """One request over the socket: its result, or Refused."""
        with self.connect() as connection, connection.makefile("rb") as replies:
            connection.sendall(json.dumps({"op": op, **arguments}, default=str).encode() + b"\n")
            if not (line := replies.readline()):
                raise ConnectionResetError("the daemon closed the connection")
        reply = json.loads(line)
        if not reply["ok"]:
            raise Refused(reply["error"])
        return reply["result"]

    def ctl(self, *args, cwd=None, input="", status=0, env=None):
        """Run skillmemctl. It must exit with `status` (None: any), and show no traceback."""
        done = subprocess.run(
            [str(BIN / "skillmemctl"), *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.path,
            input=input,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *args, **options):
        return json.loads(self.ctl(*args, "--json", **options).stdout)

    def setup(self, *args):
        return self.ctl("setup", "--yes", "--no-service", "--no-model", *args)

    def hook_command(self, agent, event):
        script = self.paths.bin / "hook.py"
        if not script.exists():
            script.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path(skillmemctl.__file__).with_name("hook.py"), script)
        return [sys.executable, "-S", "-I", str(script), agent, event]

    def hook(self, agent, event, payload):
        """The daemon's reply to a hook call, with no deadline: a busy machine fails no test."""
        data = payload if isinstance(payload, bytes) else json.dumps(payload, default=str).encode()
        with self.connect() as connection, connection.makefile("rb") as reply:
            connection.sendall(f"\0{agent} {event}\n".encode() + data)
            connection.shutdown(socket.SHUT_WR)
            return reply.read().decode()

    def uses(self):
        """Counted uses by skill."""
        return {row["skill_ref"]: row["uses"] for row in self.call("stats") if row["uses"]}

    def close(self):
        self.stop()
        logs = (self.log, self.paths.log)
        text = "".join(log.read_text(errors="replace") for log in logs if log.is_file())
        assert "event=bug" not in text and "Traceback" not in text, text


def _alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
