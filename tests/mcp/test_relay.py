"""The relay and the daemon behind it. The tools themselves are tested with their features."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from skillmemd.inject.launchers import install_launchers
from skillmemd.protocol import REQUEST_LIMIT
from tests.support.relay import Relay
from tests.support.waiting import wait_for

#: Runs the program, and at its end says which modules from outside the standard library it loaded.
TELLING_IMPORTS = """
import json, sys
before = set(sys.modules)
from skillmemctl.entry import main
main()
loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
open("imports.json", "w").write(json.dumps(sorted(loaded - sys.stdlib_module_names)))
"""
WITHOUT_THE_OPERATION = """
import skillmemd.app, skillmemd.mcp.handlers
skillmemd.mcp.handlers.McpHandlers.operations.clear()
skillmemd.app.main()
"""


@pytest.fixture
def home(home):
    home.add_skill("review")
    return home


def has_the_sdk(pid):
    return any("pydantic_core" in part.path for part in psutil.Process(pid).memory_maps())


@pytest.mark.parametrize("modern", [False, True])
def test_a_session_outlives_its_daemon_and_goes_back_to_the_next(home, modern):
    home.start()
    with Relay(home, modern=modern) as relay:
        assert "load_skill" in relay.opening["instructions"]
        tools = relay.tools()
        home.kill()
        assert relay.tools() == tools
        assert relay.use("load_skill", name="review") == "BODY-OF-review"
        assert home.start().uses() == {}
        assert relay.use("load_skill", name="review") == "BODY-OF-review"
        assert home.uses() == {"review": 1}


def test_with_a_daemon_the_relay_loads_only_the_standard_library(home):
    home.start().call("mcp", message="{}")
    with Relay(home, program=[sys.executable, "-c", TELLING_IMPORTS]) as relay:
        relay.use("load_skill", name="review")
    assert json.loads((home.path / "imports.json").read_text()) == ["skillmemctl", "skillmemd"]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not list a process's libraries")
def test_the_daemon_loads_the_sdk_on_first_use(home):
    install_launchers(home.paths)
    assert not has_the_sdk(home.start().pid())
    with Relay(home, program=[home.paths.bin / "skillmemctl"]):
        assert has_the_sdk(home.pid())


def test_tools_are_listed_while_the_daemon_hangs(home):
    home.start().daemon.send_signal(signal.SIGSTOP)
    try:
        with Relay(home) as relay:
            assert len(relay.tools()) == 3
    finally:
        home.daemon.send_signal(signal.SIGCONT)


def test_a_call_that_the_daemon_dies_with_is_answered(home):
    home.start()
    with Relay(home) as relay:
        home.daemon.send_signal(signal.SIGSTOP)
        load = {"name": "load_skill", "arguments": {"name": "review"}}
        relay.send({"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": load})
        wait_for(lambda: psutil.Process(relay.process.pid).net_connections("unix"))
        home.daemon.kill()
        assert relay.receive()["result"]["content"][0]["text"] == "BODY-OF-review"


def test_a_daemon_from_before_the_upgrade_still_counts_loads(home):
    home.daemon = subprocess.Popen([sys.executable, "-c", WITHOUT_THE_OPERATION], env=home.env)
    wait_for(home.pid, timeout=120)
    with Relay(home) as relay:
        relay.use("load_skill", name="review")
    assert home.uses() == {"review": 1}


def test_every_tool_refuses_an_unknown_argument(home):
    project = home.add_project("shop", {"README.md": "# Shop\n"})
    home.configure({"tokens.enabled": True})
    home.start().call("memory_init", dir=project)
    with Relay(home, cwd=project) as relay:
        names = [tool["name"] for tool in relay.tools()]
        assert {"load_skill", "memory_log", "memory_stats"} < set(names)
        for name in names:
            assert "'colour' is unknown" in relay.use(name, colour="red", fails=True)
        assert "Did you mean 'file'" in relay.use("load_skill", name="a", files="b", fails=True)
        assert relay.use("load_skill", name="review", wait_for_previous=True) == "BODY-OF-review"


def test_junk_is_refused_or_passed_over_and_never_logged(home):
    home.start()
    with Relay(home) as relay:
        unanswered = (b"", b"\xff zanzibar", b'{"jsonrpc": "2.0", "id": 9, "result": {}}')
        for junk in (*unanswered, b"[" * 100_000):
            relay.send(junk)
        relay.send({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": "zanzibar"})
        while (reply := relay.receive())["id"] != "a":
            assert "error" in reply
        assert "error" in reply
        relay.send({"jsonrpc": "2.0", "id": "b", "method": "ping", "pad": "x" * REQUEST_LIMIT})
        assert "limited to" in relay.receive()["error"]["message"]
        assert len(relay.tools()) == 3
    assert "zanzibar" not in home.log.read_text()
