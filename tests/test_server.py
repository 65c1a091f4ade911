import json
import os
import random
import socket
import struct
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from skillmemctl import client
from skillmemd import protocol, server
from skillmemd.errors import SkillmemError
from tests.support.home import Refused


@pytest.fixture
def running(home):
    home.add_skill("a")
    return home.start()


def exchange(home, data):
    with home.connect() as connection, connection.makefile("rb") as replies:
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
        lines = []
        with suppress(ConnectionResetError):
            while line := replies.readline():
                lines.append(line)
        return lines


def test_one_connection_carries_many_requests_and_survives_bad_ones(running):
    lines = b'{"op":"ping"}\r\n\nnot json\n[1]\n{"op":"scors"}\n{"op":"emit"}\n{"op":"ping"}'
    replies = [json.loads(line) for line in exchange(running, lines)]
    assert [reply["ok"] for reply in replies] == [True, False, False, False, False, True]
    assert "Did you mean 'scores'" in replies[3]["error"]["message"]
    assert "skill" in replies[4]["error"]["message"]


def test_a_relative_folder_is_refused(running):
    with pytest.raises(Refused, match="absolute"):
        running.call("scores", dir="shop")


def test_an_oversized_request_is_refused_by_name(running):
    (reply,) = exchange(running, b"x" * (protocol.REQUEST_LIMIT + 1))
    assert "16 MiB" in json.loads(reply)["error"]["message"]
    assert running.pid()


def test_our_own_client_hears_why_its_request_was_refused(running, monkeypatch):
    monkeypatch.setenv("SKILLMEM_HOME", running.env["SKILLMEM_HOME"])
    with pytest.raises(SkillmemError, match="16 MiB"):
        client.call("search", query="x" * 2 * protocol.REQUEST_LIMIT)


def test_an_oversized_hook_call_gives_the_agent_nothing_to_read(running):
    assert exchange(running, b"\0claude Stop\n" + b"x" * protocol.REQUEST_LIMIT) == []
    assert "16 MiB" in running.log.read_text()


def test_a_hundred_clients_at_once_lose_nothing(running):
    with ThreadPoolExecutor(100) as pool:
        list(pool.map(lambda n: running.call("emit", skill="a", session=f"s{n}"), range(100)))
    assert running.uses() == {"a": 100}


def test_clients_that_stall_or_hang_up_hold_nobody_back(running):
    with ExitStack() as stalled:
        for _ in range(server.MAX_CONNECTIONS + 50):
            stalled.enter_context(running.connect()).sendall(b'{"op": "sta')
        with running.connect() as rude:
            rude.sendall(b'{"op": "skills"}\n' * 50)
        assert running.call("status")["problems"] == []


def test_junk_and_misshapen_hook_calls_are_harmless(running):
    chance = random.Random(7)
    keys = ["session_id", "cwd", "prompt", "source", "tool_name", "tool_input", "command_name"]
    values = [None, 1, [], {}, "", "/", "Skill", "Read", "a\0b", "\ud83d", "/" + "x" * 5000, "rel"]
    values += [{"skill": value, "file_path": value} for value in values]
    events = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd", "Other"]
    for _ in range(300):
        payload = {key: chance.choice(values) for key in keys}
        running.hook("claude", chance.choice(events), payload)
        exchange(running, chance.choice([b"", b"\0", b"\0claude Stop\n"]) + chance.randbytes(80))
    exchange(running, b"[" * 100_000 + b"\n" + b'\0claude Stop\n{"a":' + b"[" * 100_000)
    assert running.call("status")["problems"] == []


def test_half_an_emoji_does_not_lose_the_payload():
    assert protocol.decode_payload(b'{"prompt": "cut \\ud83d"}') == {"prompt": "cut \ufffd"}


def test_a_client_hears_of_a_daemon_of_another_version(running):
    (reply,) = exchange(running, b'{"op": "ping", "client": "99.0"}\n')
    assert json.loads(reply)["version"] == running.call("ping")["version"]


def test_the_peer_is_identified():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert server.peer_of(ours) == (os.geteuid(), os.getpid())


def test_the_peer_is_identified_as_macos_reports_it(monkeypatch):
    class DarwinSocket:
        def getsockopt(self, level, option, size=None):
            return {(0, 1): struct.pack("II68x", 0, 501), (0, 2): 4242}[level, option]

    monkeypatch.setattr(sys, "platform", "darwin")
    assert server.peer_of(DarwinSocket()) == (501, 4242)


def test_keys_are_read_as_a_script_would_spell_them(running):
    assert running.call("inject", adaptive=True, **{"dry-run": True}) == []
    assert not running.call("status")["adaptive"]
    assert running.call("emit", skill="a", kind=None)["kind"] == "invoke"
    for op in ("pin", "adopt", "release"):
        assert running.call(op, skills="a")


def test_a_client_that_never_pauses_holds_nobody_back(running):
    lines, answered = b"\n" * 2**16, threading.Event()

    def keep_sending():
        while not answered.is_set():
            busy.sendall(lines)

    with running.connect() as busy, running.connect() as other, ThreadPoolExecutor() as pool:
        busy.sendall(lines)
        pool.submit(keep_sending)
        try:
            other.settimeout(30)
            for _ in range(20):
                other.sendall(b'{"op": "ping"}\n')
                assert json.loads(other.recv(1000))["ok"]
        finally:
            answered.set()
            busy.shutdown(socket.SHUT_RDWR)
