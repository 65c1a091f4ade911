"""The hook may never block an agent. A hook that hung would run into the timeout here."""

import json
import shutil
import signal
import socket
import subprocess

import pytest

from skillmemd.protocol import PROBE
from tests.support.waiting import wait_for


def run_hook(home, event="UserPromptSubmit", **options):
    options = options or {"input": b'{"prompt": "hello"}'}
    command = home.hook_command("claude", event)
    done = subprocess.run(command, env={}, capture_output=True, timeout=30, **options)
    return done.returncode, done.stdout, done.stderr


def test_with_no_daemon_or_a_killed_one(home):
    assert run_hook(home) == (0, b"", b"")
    home.start().kill()
    assert run_hook(home) == (0, b"", b"")


@pytest.mark.parametrize("event", ["UserPromptSubmit", "SessionStart"])
def test_with_a_hung_daemon(home, event):
    home.start().daemon.send_signal(signal.SIGSTOP)
    try:
        assert run_hook(home, event) == (0, b"", b"")
        assert run_hook(home, event, input=b"x" * 5_000_000) == (0, b"", b"")
    finally:
        home.daemon.send_signal(signal.SIGCONT)


def test_with_input_that_is_junk_or_never_ends(home):
    home.add_skill("a")
    home.add_skill("dormant", into=home.paths.library)
    home.configure({"memory.adaptive_inject": True, "memory.fill_spare_slots": False})
    home.start()
    assert run_hook(home, input=b"\xff\x00junk") == (0, b"", b"")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert run_hook(home, stdin=theirs) == (0, b"", b"")


def test_with_nowhere_to_write_its_reply(home):
    home.start()
    with open("/dev/full", "wb") as full:
        command = home.hook_command("claude", "SessionStart")
        assert subprocess.run(command, input=PROBE, stdout=full, env={}).returncode == 0


def test_the_installed_command_works_and_survives_our_removal(home):
    home.add_skill("a")
    home.setup()
    hooks = json.loads((home.path / ".claude/settings.json").read_text())["hooks"]
    command = hooks["PostToolUse"][0]["hooks"][0]["command"]
    payload = b'{"session_id": "s", "tool_name": "Skill", "tool_input": {"skill": "a"}}'

    def run():
        done = subprocess.run(command, shell=True, input=payload, env={}, capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

    assert wait_for(lambda: run() or home.uses()) == {"a": 1}
    home.stop()
    shutil.rmtree(home.paths.data)
    run()
