"""What macOS does differently, acted out here."""

import errno
import os
import time
from types import SimpleNamespace

import anyio
import msgspec
import pytest

from skillmemd import denials
from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.engine import cataloguing
from skillmemd.observe import access_times
from skillmemd.wiring import running_daemon


def run(home, scenario):
    async def with_a_daemon():
        async with running_daemon(home.paths) as daemon:

            async def ask(op, **arguments):
                return await daemon.dispatcher.answer(op, msgspec.json.encode(arguments))

            await scenario(ask)

    anyio.run(with_a_daemon)


def read_as_on_apfs(file):
    status = file.stat()
    if status.st_atime_ns < status.st_mtime_ns:
        os.utime(file, ns=(time.time_ns(), status.st_mtime_ns))


def test_each_read_shows_though_apfs_notes_only_the_first(home, monkeypatch):
    monkeypatch.setattr(access_times, "NEEDS_SETTING_BACK", True)
    monkeypatch.setattr(cataloguing, "reports_reads", lambda: False)
    file, _ = (home.add_skill(name) for name in "ab")
    borrowed = home.add_skill("borrowed", into="team")
    (home.path / ".claude/skills/borrowed").symlink_to(borrowed.parent)
    home.configure({"library.paths": [str(home.path / "team")]})
    written, untouched = file.stat().st_mtime_ns, borrowed.stat().st_ctime_ns

    async def scenario(ask):
        assert await ask("observe") == {"events": 0}
        for _ in range(2):
            read_as_on_apfs(file)
            assert await ask("observe") == {"events": 1}
        assert await ask("observe") == {"events": 0}

    run(home, scenario)
    assert (file.stat().st_mtime_ns, borrowed.stat().st_ctime_ns) == (written, untouched)


def test_a_private_folder_is_reported_with_its_cure_until_it_is_granted(home, monkeypatch):
    project, private, scandir = home.add_project("shop"), [home.root / "projects"], os.scandir

    def guarded(path="."):
        if any(str(path).startswith(str(folder)) for folder in private):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    monkeypatch.setattr(denials, "sys", SimpleNamespace(platform="darwin"))

    async def scenario(ask):
        await ask("focus", dir=str(project))
        (problem,) = (await ask("status"))["problems"]
        assert str(project) in problem and "Full Disk Access" in problem
        private.clear()
        await ask("focus", dir=str(project))
        assert (await ask("status"))["problems"] == []

    run(home, scenario)


@pytest.mark.parametrize(
    ("name", "command", "is_a_session"),
    [
        ("2.1.50", ["claude", "--continue"], True),
        ("2.1.50", ["/Users/ann/.local/bin/claude"], True),
        ("2.1.50", ["/Users/ann/.local/share/claude/versions/2.1.50"], True),
        ("2.1.50", ["claude", "mcp", "serve"], False),
        ("2.1.50", ["/opt/other/versions/2.1.50"], False),
        ("2.1.50", [], False),
        ("vim", ["claude"], False),
    ],
)
def test_claude_code_is_known_though_named_after_its_version(tmp_path, name, command, is_a_session):
    claude = known_agents(Config(), tmp_path)["claude"]
    assert claude.owns_process(name, command) == is_a_session
