"""Which reads and hook calls become uses."""

import os
import sys
import time

import anyio
import pytest

from skillmemd.core.sweeps import HOLD_S
from skillmemd.observe.watcher import Notice
from skillmemd.wiring import running_daemon
from tests.support import claude
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only inotify reports reads")


@pytest.fixture
def files(home):
    return {name: home.add_skill(name) for name in ("a", "b", "c", "d", "e", "marker")}


def logged(home):
    return [event["skill_ref"] for event in home.call("events")]


def log_up_to_marker(home, files):
    """Events come in order, so once a later read is logged, every earlier one has been judged."""

    def marked():
        files["marker"].read_bytes()
        # Reads that follow each other closely would extend the sweep before them.
        time.sleep(0.5)
        return "marker" in logged(home)

    time.sleep(0.5)
    wait_for(marked)
    return [ref for ref in logged(home) if ref != "marker"]


@on_linux
def test_a_lone_read_is_logged_as_it_happens(home, files):
    home.start()
    files["a"].read_bytes()
    (event,) = wait_for(lambda: home.call("events"))
    assert (event["skill_ref"], event["kind"], event["agent"]) == ("a", "access", "unknown")
    assert home.uses() == {"a": 1}


def test_draining_waits_for_a_read_that_is_being_written(home, files):
    async def scenario():
        async with running_daemon(home.paths) as daemon:
            threads = anyio.to_thread.current_default_thread_limiter()
            threads.total_tokens = 1
            async with threads:
                daemon.parts.file_event(Notice("read", str(files["a"]), time.monotonic()))
                await anyio.sleep(2 * HOLD_S)
                draining = daemon.tasks.spawn("drain", daemon.observing.drain)
                await anyio.wait_all_tasks_blocked()
                assert not draining.is_set()
            await draining.wait()
            assert daemon.ledger.totals.usage.keys() == {"a"}

    anyio.run(scenario)


def test_a_session_ends_without_waiting_for_a_read_that_is_being_written(home, files):
    async def scenario():
        async with running_daemon(home.paths) as daemon:
            await daemon.dispatcher.answer("session_begin", b'{"pid": %d}' % os.getpid())
            (session,) = daemon.sessions
            threads = anyio.to_thread.current_default_thread_limiter()
            threads.total_tokens = 1
            async with threads:
                daemon.parts.file_event(Notice("read", str(files["a"]), time.monotonic()))
                while daemon.observing.holds_reads:
                    await anyio.lowlevel.checkpoint()
                # Another session's start waits for this, and its hook has a deadline.
                ending = daemon.tasks.spawn("end", daemon.tracking.end, session)
                await anyio.wait_all_tasks_blocked()
                assert ending.is_set()
        return session.id

    session = anyio.run(scenario)
    assert len(home.start().call("events", session=session)) == 1


@on_linux
def test_a_read_through_a_link_is_seen(home, files):
    target = home.add_skill("linked", into="store")
    (home.path / ".claude/skills/linked").symlink_to(target.parent)
    home.start()
    (home.path / ".claude/skills/linked/SKILL.md").read_bytes()
    assert wait_for(home.uses) == {"linked": 1}


@on_linux
def test_a_sweep_an_edit_and_our_own_reads_are_no_uses(home, files):
    home.start()
    for file in files.values():
        file.read_bytes()
    files["a"].write_text(files["a"].read_text().replace("Does", "Edited"))
    home.add_skill("new")
    wait_for(lambda: "Edited" in home.call("skills")[0]["description"])
    home.call("search", query="job")
    assert log_up_to_marker(home, files) == []


@on_linux
def test_a_read_is_logged_but_not_counted_once_hooks_are_heard(home, files):
    claude.start_session(home.start())
    wait_for(lambda: "claude" in (home.paths.state / "choices.json").read_text())
    files["a"].read_bytes()
    (event,) = wait_for(lambda: home.call("events"))
    assert event["fields"]["counted"] == "false"
    assert home.uses() == {}


@on_linux
def test_a_read_and_a_hook_are_one_use_credited_to_the_hook(home, files):
    project = home.add_project("shop")
    home.start()
    files["a"].read_bytes()
    wait_for(home.uses)
    claude.use_skill(home, "a", cwd=project)
    wait_for(lambda: len(home.call("events")) == 2)
    assert [(row["uses"], row["agents"]) for row in home.call("stats")] == [(1, {"claude": 1})]


def test_a_slash_use_that_arrives_twice_counts_once(home, files):
    project = home.add_project("shop")
    claude.start_session(home.start(), cwd=project)
    claude.prompt(home, "/a with arguments", cwd=project)
    claude.expand_slash(home, "a", cwd=project)
    claude.prompt(home, "/clear", cwd=project)
    claude.use_skill(home, "b", cwd=project)
    wait_for(lambda: "b" in home.uses())
    assert home.uses() == {"a": 1, "b": 1}
    event = home.call("events", skill="a")[0]
    assert (event["context"]["project_root"], event["fields"]["session"]) == (str(project), "s1")


def test_no_prompt_is_written_anywhere(home, files):
    claude.start_session(home.start())
    claude.prompt(home, "the job is zanzibar-marmalade")
    claude.prompt(home, "/a zanzibar-marmalade")
    wait_for(home.uses)
    home.stop()
    written = [path.read_bytes() for path in home.root.rglob("*") if path.is_file()]
    assert written and not any(b"zanzibar" in data for data in written)


def test_nothing_is_observed_while_disabled(home, files):
    home.start().ctl("disable")
    files["a"].read_bytes()
    claude.use_skill(home, "b")
    assert "skillmemctl enable" in home.ctl("emit", "c", status=1).stderr
    home.ctl("enable")
    home.ctl("emit", "d", "--agent", "codex")
    assert logged(home) == ["d"]


def test_observe_compares_access_times_where_no_reads_are_reported(home, files):
    def read_at(name, moment):
        os.utime(files[name], ns=(int(moment * 1e9), files[name].stat().st_mtime_ns))

    home.configure({"observe.files": False})
    assert home.start().call("observe") == {"events": 0}
    now = time.time()
    for name in "abcd":
        read_at(name, now + 1)
    read_at("e", now + 5)
    assert home.call("observe") == {"events": 1}
    assert home.call("observe") == {"events": 0}
    assert home.uses() == {"e": 1}


def test_a_session_ends_by_hook_or_idleness_and_outlives_a_restart(home, files):
    home.start()
    for session in ("s1", "s2"):
        claude.start_session(home, session)
    claude.end_session(home, "s1")
    home.stop()
    assert home.start().call("status")["sessions"] == 1
    home.configure({"memory.session_idle": "1ms"})
    wait_for(lambda: home.call("status")["sessions"] == 0)


@on_linux
def test_a_read_straight_after_enabling_is_not_taken_for_ours(home, files):
    home.configure({"memory.enabled": False})
    home.start().call("enable")
    files["a"].read_bytes()
    assert wait_for(home.uses) == {"a": 1}


@on_linux
def test_a_read_that_is_still_held_back_survives_a_stop(home, files):
    home.start()
    files["a"].read_bytes()
    # Events come in order, so the read has arrived once this edit has.
    home.add_skill("b", "Edited.")
    wait_for(lambda: "Edited." in str(home.call("skills")))
    home.stop()
    assert home.start().uses() == {"a": 1}
