"""Notices to systemd, as sd_notify(3) describes them. Under anything else they do nothing."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Send a notice such as `READY=1`. It never blocks and never fails."""
    address = os.environ.get("NOTIFY_SOCKET", "")
    if not address.startswith(("/", "@")):
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        channel.sendto(message.encode(), address)


def watchdog_interval() -> float | None:
    """Seconds between `WATCHDOG=1` notices, which is half the deadline; None if none is due."""
    deadline = os.environ.get("WATCHDOG_USEC", "")
    meant_for = os.environ.get("WATCHDOG_PID", str(os.getpid()))
    if not deadline.isdecimal() or meant_for != str(os.getpid()):
        return None
    return int(deadline) / 2_000_000 or None
