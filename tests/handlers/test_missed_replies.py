"""A text counts as said only if the hook was still there to take it."""

import json
import os
import select
import signal
import socket
import subprocess
import sys

import pytest

from tests.routing.library import PROMPTS, Chat, stock
from tests.support.waiting import wait_for

pytestmark = pytest.mark.in_process


def gone_before_the_reply(connection):
    # A close would race with the daemon. To the daemon's `send`, this is the same.
    connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def gone_with_the_reply_unread(connection):
    if sys.platform != "linux":
        pytest.skip("only Linux tells of unread bytes")
    connection.shutdown(socket.SHUT_WR)
    assert select.select([connection], [], [], 60)[0]
    connection.close()


@pytest.fixture(params=[gone_before_the_reply, gone_with_the_reply_unread])
def miss(request, home):
    def call(chat, event, **fields):
        before = missed(home)
        connection = home.connect()
        connection.sendall(f"\0claude {event}\n{json.dumps(chat.common | fields)}".encode())
        request.param(connection)
        wait_for(lambda: missed(home) == before + 1)

    return call


@pytest.fixture
def chat(home):
    (home.path / ".claude").mkdir()
    stock(home, into=".claude/skills")
    home.configure({"memory.working_memory_max": 1})
    home.setup()
    home.call("pin", skill="go-tests")
    home.call("index", wait=True)
    return Chat(home, cwd=home.add_project("shop", {"README.md": "# Shop\n"}))


def missed(home):
    return home.call("status")["agents"][0]["missed"]


def test_a_missed_opening_goes_with_the_next_prompt_once(home, chat, miss):
    miss(chat, "SessionStart", source="startup")
    assert "- go-tests" in chat.say("hello")
    assert chat.say("hello") == ""
    assert missed(home) == 1
    assert "too late for its hooks: 1" in home.ctl("status").stdout


def test_a_missed_suggestion_is_not_logged_and_comes_again(home, chat, miss):
    def logged():
        return [event["skill_ref"] for event in home.call("events") if event["kind"] == "suggest"]

    chat.start()
    miss(chat, "UserPromptSubmit", prompt=PROMPTS["pdf-forms"])
    assert logged() == []
    again = chat.say(PROMPTS["pdf-forms"])
    assert "Fill in PDF forms" in again and "go-tests" not in again
    assert logged() == ["pdf-forms"]


def test_a_missed_new_member_comes_again(home, chat, miss):
    chat.start()
    home.call("unpin", skill="go-tests")
    home.call("pin", skill="css-layout")
    miss(chat, "UserPromptSubmit", prompt="hello")
    assert "- css-layout" in chat.say("hello")


def test_a_missed_note_of_project_memory_comes_again(home, chat, miss):
    home.call("memory_init", dir=chat.common["cwd"])
    miss(chat, "SessionStart", source="startup")
    assert "memory_log" in chat.say("hello")
    assert chat.say("hello") == ""


def test_replies_in_time_count_for_nothing(home, chat):
    assert "- go-tests" in chat.start()
    assert chat.say("hello") == ""
    assert missed(home) == 0
    assert "too late" not in home.ctl("status").stdout


@pytest.mark.real_daemon
def test_the_real_hook_gives_up_on_a_frozen_daemon(home, chat):
    pid, payload = home.pid(), json.dumps(chat.common | {"source": "startup"}).encode()
    os.kill(pid, signal.SIGSTOP)
    try:
        printed = subprocess.check_output(
            home.hook_command("claude", "SessionStart"), input=payload
        )
    finally:
        os.kill(pid, signal.SIGCONT)
    assert printed == b""
    wait_for(lambda: missed(home))
    assert "- go-tests" in chat.say("hello")
