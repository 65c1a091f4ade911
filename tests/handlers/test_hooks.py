"""A hook does not wait for its work to be done. Whatever comes after it must."""

import json
import os
import shutil
import signal

import pytest

from tests.support import claude
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process


@pytest.fixture
def slow(home):
    """A running daemon whose git is slow in the project that this returns."""
    home.add_skill("a")
    git = home.root / "bin/git"
    git.parent.mkdir()
    git.write_text(
        f'#!/bin/sh\ncase "$2" in */slow) sleep 0.4;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o700)
    project = home.add_project("slow", {"go.mod": "module slow\n"})
    home.env["PATH"] = f"{git.parent}:{home.env['PATH']}"
    home.start()
    return project


def test_an_answer_covers_the_use_that_a_hook_just_reported(home, slow):
    claude.use_skill(home, "a", cwd=slow)
    assert home.uses() == {"a": 1}


@pytest.mark.real_daemon
def test_a_stop_does_not_lose_it(home, slow):
    claude.use_skill(home, "a", cwd=slow)
    home.stop(signal.SIGTERM)
    assert home.start().uses() == {"a": 1}


def test_the_last_cd_wins_over_a_slower_one(home, slow):
    quick = home.add_project("quick", {"go.mod": "module quick\n"})
    for project in (slow, quick):
        home.hook("shell", "cd", bytes(project))
    assert home.call("status")["project"] == str(quick)


def test_a_folder_that_cannot_be_a_project_loses_no_use_and_breaks_nothing(home):
    home.add_skill("a")
    claude.use_skill(home.start(), "a", cwd="relative")
    latin = os.path.join(bytes(home.root), b"caf\xe9")
    os.makedirs(os.path.join(latin, b".git"))
    home.hook("shell", "cd", latin)
    status = home.call("status")
    assert (home.uses(), status["project"], status["problems"]) == ({"a": 1}, None, [])


def test_a_slash_command_is_one_event_each_time(home):
    home.add_skill("a")
    claude.start_session(home.start())
    for count in (1, 2):
        claude.prompt(home, "/a now")
        claude.expand_slash(home, "a")
        assert len(home.call("events", kind="invoke")) == count


@pytest.mark.parametrize(
    ("agent", "source", "told_again"),
    [("claude", "resume", False), ("claude", "clear", True), ("gemini", "resume", True)],
)
def test_a_resumed_session_is_not_told_what_its_history_holds(home, agent, source, told_again):
    (home.path / f".{agent}").mkdir()
    for name in ("first-skill", "second-skill"):
        home.add_skill(name, into=home.paths.library)
    home.configure({"memory.adaptive_inject": True, "memory.working_memory_max": 1})
    home.start().setup()
    home.call("pin", skill="first-skill")

    def begin(source):
        return home.hook(agent, "SessionStart", {"session_id": "s", "source": source})

    assert "second-skill" in begin("startup")
    home.hook(agent, "SessionEnd", {"session_id": "s"})
    assert home.call("status")["sessions"] == 0
    assert ("second-skill" in begin(source)) == told_again


def test_a_plugin_installed_since_the_last_scan_is_known_to_the_next_session(home):
    home.add_skill("a")
    home.start()
    home.add_skill("deploy", into="plugin/skills")
    installed = home.path / ".claude/plugins/installed_plugins.json"
    installed.parent.mkdir()
    install = {"installPath": str(home.path / "plugin")}
    installed.write_text(json.dumps({"plugins": {"ops@market": [install]}}))
    (home.path / ".claude/settings.json").write_text('{"enabledPlugins": {"ops@market": true}}')
    claude.start_session(home)
    claude.use_skill(home, "ops:deploy")
    assert wait_for(home.uses) == {"ops:deploy": 1}
