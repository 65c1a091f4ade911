"""`session`, `events --session` and the notice."""

import json
import os
import select
import socket
import sys
import time
from contextlib import contextmanager

import anyio
import pytest

from skillmemd.engine.journal import SESSIONS_KEPT
from skillmemd.observe.watcher import Notice
from skillmemd.wiring import running_daemon
from tests.support import claude
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process

MERGE = "merge these PDF files and extract the tables for zanzibar"


@pytest.fixture
def stocked(home):
    home.add_skill("pdf-forms", "Fill in PDF forms, merge PDF files and extract their tables.")
    for name in ("favourite", "ledger", *(f"filler{number}" for number in range(10))):
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    home.call("pin", skill="favourite")
    home.call("index", wait=True)
    return home


def test_a_session_from_start_to_end_and_over_a_restart(stocked):
    shop = stocked.add_project("shop")
    claude.start_session(stocked, "earlier")
    claude.use_skill(stocked, "ledger", "earlier")
    told = [
        claude.start_session(stocked, "abc-123", shop),
        claude.prompt(stocked, MERGE, "abc-123", shop),
        claude.prompt(stocked, "now use the ledger skill", "abc-123", shop),
        claude.use_skill(stocked, "pdf-forms", "abc-123", shop),
        claude.end_session(stocked, "abc-123", shop),
    ]
    found = stocked.json("session")
    assert (found["id"], found["agent"], found["project"]) == ("abc-123", "claude", str(shop))
    assert (found["described"], found["used"]) == (["favourite"], ["pdf-forms"])
    assert found["suggested"] == ["pdf-forms", "ledger"]
    assert [one["reason"] for one in found["suggestions"]] == ["matched", "named"]
    assert found["characters"] == sum(map(len, told))
    assert found["loads"][0]["characters"] == len("BODY-OF-pdf-forms")
    events = stocked.json("events", "--session", "abc-123")
    assert [event["kind"] for event in events] == ["suggest", "suggest", "invoke"]
    text = stocked.ctl("session", "abc").stdout
    assert "ledger: the prompt named it; not loaded" in text
    assert max(map(len, text.splitlines())) <= 80

    stocked.stop()
    stored = b"".join(f.read_bytes() for f in stocked.paths.memory.rglob("*") if f.is_file())
    assert b"abc-123" in stored and b"zanzibar" not in stored and b"merge" not in stored
    assert stocked.start().json("session") == found
    assert [one["id"] for one in stocked.json("session", "--list")] == ["abc-123", "earlier"]


def test_a_reply_that_the_hook_did_not_take_is_not_shown_as_told(stocked):
    opening = claude.start_session(stocked)
    payload = json.dumps({"session_id": "s1", "cwd": str(stocked.path), "prompt": MERGE})
    with stocked.connect() as connection:
        connection.shutdown(socket.SHUT_RD)
        connection.sendall(f"\0claude UserPromptSubmit\n{payload}".encode())
    wait_for(lambda: stocked.call("session")["missed"])
    found = stocked.call("session")
    assert (found["suggested"], found["characters"]) == ([], len(opening))


@contextmanager
def reply_left_unread(home, prompt):
    payload = json.dumps({"session_id": "s1", "cwd": str(home.path), "prompt": prompt})
    with home.connect() as connection, connection.makefile("rb") as reply:
        connection.sendall(f"\0claude UserPromptSubmit\n{payload}".encode())
        connection.shutdown(socket.SHUT_WR)
        assert select.select([connection], [], [], 60)[0]
        yield
        assert reply.read()


def test_a_suggestion_is_dated_when_made_however_late_it_is_taken(stocked, monkeypatch):
    monkeypatch.setattr("skillmemd.server._LONGEST_HOOK_S", 600)
    claude.start_session(stocked)
    with reply_left_unread(stocked, MERGE):
        claude.prompt(stocked, "now use the ledger skill")
        claude.use_skill(stocked, "pdf-forms")
    events = stocked.json("events", "--session", "s1")
    assert [(event["kind"], event["skill_ref"]) for event in events] == [
        ("suggest", "pdf-forms"),
        ("suggest", "ledger"),
        ("invoke", "pdf-forms"),
    ]
    assert stocked.json("session")["suggested"] == ["pdf-forms", "ledger"]


def test_an_answer_given_the_moment_a_use_is_recorded_shows_it(stocked):
    async def scenario():
        async with running_daemon(stocked.paths) as daemon:
            skill = daemon.catalog.current.resolve("ledger", None)
            use = daemon.recorder.new_event(skill, "invoke", method="hook", session="s1")
            await daemon.recorder.record([use])
            return await daemon.dispatcher.answer("session", b'{"list": true}')

    stocked.stop()
    assert [session["used"] for session in anyio.run(scenario)] == [["ledger"]]


def test_a_stop_that_cuts_the_timers_save_short_still_saves(stocked):
    async def scenario():
        async with running_daemon(stocked.paths) as daemon:
            await daemon.dispatcher.answer("emit", b'{"skill": "ledger", "session": "s1"}')
            threads = anyio.to_thread.current_default_thread_limiter()
            threads.total_tokens = 1
            async with threads, anyio.create_task_group() as timer:
                timer.start_soon(daemon.journal.poll)
                await anyio.wait_all_tasks_blocked()
                timer.cancel_scope.cancel()

    stocked.stop()
    anyio.run(scenario)
    assert stocked.start().call("session")["used"] == ["ledger"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells that a reply is unread.")
def test_a_stop_does_not_leave_an_unread_reply_undecided(stocked):
    claude.start_session(stocked)
    with reply_left_unread(stocked, MERGE):
        stocked.stop()
    assert stocked.start().call("session")["missed"] == 1


def test_a_read_that_is_logged_by_the_stop_itself_is_saved(stocked):
    async def scenario():
        async with running_daemon(stocked.paths) as daemon:
            await daemon.dispatcher.answer("session_begin", b'{"pid": %d}' % os.getpid())
            file = daemon.catalog.current.resolve("ledger", None).path
            daemon.parts.file_event(Notice("read", file, time.monotonic()))

    stocked.stop()
    anyio.run(scenario)
    assert [one["used"] for one in stocked.start().call("session", list=True)] == [["ledger"]]


def test_a_save_that_failed_is_made_up_for(stocked):
    in_the_way = stocked.paths.memory / "journal.json"
    in_the_way.mkdir()
    stocked.call("emit", skill="ledger", session="s1")
    wait_for(lambda: "journal.json" in json.dumps(stocked.call("status")))
    in_the_way.rmdir()
    stocked.stop()
    assert stocked.start().call("session")["used"] == ["ledger"]


def test_clear_messages(stocked):
    assert "No session has been seen" in stocked.ctl("session", status=1).stderr
    assert "No session has been seen" in stocked.ctl("session", "--list").stdout
    for name in ("a1", "a12", "a2"):
        claude.start_session(stocked, name)
    assert stocked.json("session", "a1")["id"] == "a1"
    assert "3 sessions begin with" in stocked.ctl("session", "a", status=1).stderr
    assert "session --list" in stocked.ctl("session", "b", status=1).stderr
    assert "session --list" in stocked.ctl("events", "--session", "b").stderr


def test_it_is_bounded_and_goes_with_a_purge(stocked):
    for number in range(SESSIONS_KEPT + 1):
        stocked.call("emit", skill="ledger", session=f"s{number}")
    assert len(stocked.call("session", list=True)) == SESSIONS_KEPT
    stocked.ctl("purge", "--yes")
    stocked.stop()
    assert stocked.start().call("session", list=True) == []


def test_nothing_is_kept_while_disabled(stocked):
    stocked.ctl("disable")
    claude.start_session(stocked)
    assert stocked.call("session", list=True) == []


def test_a_notice_goes_to_the_user_alone_and_only_if_asked_for(stocked):
    (stocked.path / ".copilot").mkdir()
    stocked.setup()
    call = {"cwd": stocked.path, "prompt": MERGE}
    assert "systemMessage" not in stocked.hook(
        "claude", "UserPromptSubmit", call | {"session_id": "off"}
    )
    stocked.configure({"routing.notice": True})
    reply = json.loads(stocked.hook("claude", "UserPromptSubmit", call | {"session_id": "on"}))
    assert reply["systemMessage"] == "skillmem: suggested pdf-forms"
    assert stocked.hook("claude", "UserPromptSubmit", call | {"session_id": "on"}) == ""
    reply = stocked.hook("copilot", "userPromptSubmitted", call | {"sessionId": "c"})
    assert "- pdf-forms" in reply and "suggested" not in reply
