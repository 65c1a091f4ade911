"""A stop in the middle of a request leaves it done or not done, and never half of each."""

import json
import select
import socket
import sys
import threading

import anyio
import pytest

from skillmemd.engine.suggestions import Suggestions
from skillmemd.handlers import exchange
from skillmemd.wiring import running_daemon
from tests.support import claude

pytestmark = pytest.mark.in_process


@pytest.fixture
def home(home):
    for name in ("favourite", "ledger", "other"):
        home.add_skill(name)
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    home.call("pin", skill="favourite")
    return home


def send_prompt(connection, home):
    payload = json.dumps({"session_id": "s1", "cwd": str(home.path), "prompt": "hello there"})
    connection.sendall(f"\0claude UserPromptSubmit\n{payload}".encode())
    connection.shutdown(socket.SHUT_WR)


def test_a_purge_that_has_emptied_the_folder_is_finished(home, monkeypatch):
    async def scenario():
        async with running_daemon(home.paths) as daemon, anyio.create_task_group() as serving:

            def delete_and_stop(paths, delete=exchange.delete_memory):
                anyio.from_thread.run_sync(serving.cancel_scope.cancel)
                return delete(paths)

            monkeypatch.setattr(exchange, "delete_memory", delete_and_stop)
            await daemon.dispatcher.answer("emit", b'{"skill": "ledger", "session": "s1"}')
            serving.start_soon(daemon.dispatcher.answer, "purge", b"{}")

    home.stop()
    anyio.run(scenario)
    assert home.start().call("events") == []
    assert home.call("session", list=True) == []


def test_an_opening_that_was_never_sent_is_given_after_the_restart(home, monkeypatch):
    opening, searching = claude.prompt(home, "hello there", "another"), threading.Event()
    assert "favourite" in opening

    async def search_for_ever(*_):
        searching.set()
        await anyio.sleep_forever()

    with monkeypatch.context() as patch, home.connect() as connection:
        patch.setattr(Suggestions, "for_prompt", search_for_ever)
        send_prompt(connection, home)
        assert searching.wait(60)
        home.stop()
        assert connection.recv(1) == b""
    assert claude.prompt(home.start(), "hello there", "s1") == opening


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells that a reply is unread.")
def test_a_reply_that_is_read_once_the_stop_has_begun_counts_as_said(home, monkeypatch):
    monkeypatch.setattr("skillmemd.server._LONGEST_HOOK_S", 600)
    stopping = threading.Thread(target=home.stop)
    with home.connect() as idle, home.connect() as connection, connection.makefile("rb") as reply:
        send_prompt(connection, home)
        assert select.select([connection], [], [], 60)[0]
        stopping.start()
        assert idle.recv(1) == b""
        assert b"favourite" in reply.read()
    stopping.join()
    assert home.start().call("session")["missed"] == 0
    assert "favourite" not in claude.prompt(home, "hello there", "s1")
