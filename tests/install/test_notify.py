import os
import socket

import pytest

from skillmemd.notify import notify, watchdog_interval


@pytest.mark.skipif(not hasattr(socket, "SO_PEERCRED"), reason="abstract sockets are Linux's")
def test_an_abstract_address_is_reached(monkeypatch):
    name = f"skillmem-test-{os.urandom(8).hex()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + name)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + name)
        notify("READY=1")
        assert manager.recv(100) == b"READY=1"


def test_a_manager_that_is_gone_costs_nothing(monkeypatch, tmp_path):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "gone"))
    notify("READY=1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("deadline", "ours", "interval"),
    [("60000000", True, 30), ("60000000", False, None), ("0", True, None), ("soon", True, None)],
)
def test_the_watchdog_is_fed_at_half_its_deadline(monkeypatch, deadline, ours, interval):
    monkeypatch.setenv("WATCHDOG_USEC", deadline)
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid() if ours else os.getppid()))
    assert watchdog_interval() == interval
