import json
import os
import pty
import select
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from subprocess import Popen

from tests.support.waiting import wait_for

SETUP = ("setup", "--no-service", "--no-model")


def snapshot(*roots):
    """Every path below these, with its content or its link's target."""
    return {
        path: os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        for root in roots
        for path in root.rglob("*")
    }


def add_skills(home, count=20, **options):
    for number in range(count):
        home.add_skill(f"skill-{number}", f"Does job {number}. " + "And more. " * 20, **options)


def add_history(home, project, skills):
    """A Claude Code transcript with one use of each name, an hour apart."""
    rows = [
        {
            "type": "assistant",
            "sessionId": "earlier",
            "uuid": f"row-{n}",
            "cwd": str(project),
            "timestamp": (datetime.now(UTC) - timedelta(hours=n + 1)).isoformat(),
            "message": {
                "content": [
                    {"type": "tool_use", "id": f"call-{n}", "name": "Skill", "input": {"skill": s}}
                ]
            },
        }
        for n, s in enumerate(skills)
    ]
    file = home.path / ".claude/projects/shop/earlier.jsonl"
    file.parent.mkdir(parents=True)
    file.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def claude_settings(home):
    return json.loads((home.path / ".claude/settings.json").read_text())


class Terminal:
    """A program with a terminal of its own."""

    def __init__(self, command, *, env, cwd):
        self._screen, device = pty.openpty()
        self._bytes = b""
        self.process = Popen(
            command, env=env, cwd=cwd, preexec_fn=lambda: os.login_tty(device), pass_fds=[device]
        )
        os.close(device)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()
        os.close(self._screen)

    @property
    def text(self):
        with suppress(OSError):
            while select.select([self._screen], [], [], 0)[0]:
                if not (data := os.read(self._screen, 1 << 16)):
                    break
                self._bytes += data
        return self._bytes.decode(errors="replace")

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, text):
        with suppress(AssertionError):
            wait_for(lambda: text in self.text, timeout=60)
        assert text in self.text


def names_alone(home):
    """Whether Claude Code is set to list its skills without descriptions."""
    return claude_settings(home).get("skillListingBudgetFraction") == 0.0001
