"""Run by test_processes.py, as the first process of a PID namespace."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from skillmemd.agents.registry import known_agents
from skillmemd.config import Config
from skillmemd.observe.processes import ProcessScanner
from tests.install.helpers import add_skills
from tests.support.home import BIN
from tests.support.waiting import wait_for

assert os.getpid() == 1, "these tests must not see the machine's own processes"


@pytest.fixture
def home(home):
    """Has Claude Code and Codex, each of which is a shell under that name."""
    add_skills(home, 2)
    (home.path / ".codex").mkdir()
    for name in ("claude", "codex"):
        shutil.copy("/bin/sh", home.root / name)
    home.env["PATH"] = f"{home.root}:{home.env['PATH']}"
    home.configure({"observe.processes": True})
    return home


@contextmanager
def running(home, *command, cwd):
    """A program that prints a line once it is up, and ends with its input."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=home.env, cwd=cwd, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        yield process


WAITS = ("-c", "echo; read line")


def status(home):
    answer = home.call("status")
    return answer["project"], answer["sessions"]


def test_a_new_agent_changes_the_project_until_it_ends(home):
    shop = home.add_project("shop")
    home.start()
    with running(home, "claude", *WAITS, cwd=shop):
        wait_for(lambda: status(home) == (str(shop), 1))
    wait_for(lambda: status(home) == (str(shop), 0))


def test_known_and_hooked_agents_get_no_second_session(home):
    shop, billing = home.add_project("shop"), home.add_project("billing")
    home.setup()
    home.hook("claude", "SessionStart", {"session_id": "s", "cwd": shop})
    wrapper = (BIN / "skillmemctl", "observe", "--", "sh", "-c", "codex -c 'echo; read line'; :")
    with (
        running(home, "claude", *WAITS, cwd=shop),
        running(home, *wrapper, cwd=shop),
        # Scans go by process id, so when this last one is seen the others have been passed over.
        running(home, "codex", *WAITS, cwd=billing),
    ):
        wait_for(lambda: status(home)[0] == str(billing))
        assert status(home)[1] == 3


def test_a_launcher_and_its_child_are_reported_once(home):
    agents, scanner = known_agents(Config(), home.path).values(), ProcessScanner()
    with running(home, "codex", "-c", "codex -c 'echo; read line'; :", cwd=home.path) as launcher:
        (found,) = scanner.scan(agents)
        assert found[:3] == ("codex", launcher.pid, str(home.path))
        assert scanner.scan(agents) == scanner.scan(agents) == []


def test_a_launcher_script_is_seen_once_it_becomes_the_agent(home):
    agents, scanner = known_agents(Config(), home.path).values(), ProcessScanner()
    script = "echo; read line; exec claude -c 'echo; read line'"
    with running(home, "sh", "-c", script, cwd=home.path) as process:
        assert scanner.scan(agents) == []
        os.write(process.stdin.fileno(), b"\n")
        process.stdout.readline()
        assert [found.agent for found in scanner.scan(agents)] == ["claude"]


def settled(agents):
    """A scanner that has been polled until it has nothing left to look at."""
    scanner = ProcessScanner()
    for _ in range(3):
        if scanner.due():
            scanner.scan(agents)
    assert not scanner.due()
    return scanner


def test_only_a_new_process_that_still_runs_makes_a_scan_due(home):
    agents = known_agents(Config(), home.path).values()
    scanner = settled(agents)
    subprocess.run(["true"], check=True)
    assert not scanner.due()
    with running(home, "claude", *WAITS, cwd=home.path):
        assert scanner.due()
        assert [found.agent for found in scanner.scan(agents)] == ["claude"]


def test_a_scan_is_due_when_process_ids_start_over(home):
    newest = Path("/proc/sys/kernel/ns_last_pid")
    newest.write_text("20000")
    scanner = settled(known_agents(Config(), home.path).values())
    newest.write_text("10000")
    with running(home, "claude", *WAITS, cwd=home.path):
        assert scanner.due()
