"""Real gnome-keyring on a bus of the test's own. Only the dialog's window is a stand-in."""

import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.waiting import wait_for

PASSWORD = "made-up-login"
#: It names no folder of services, so the bus can start nothing of the machine's.
BUS = """<busconfig><type>session</type><listen>unix:path={}</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/>
<allow own="*"/></policy></busconfig>"""
SECRETS, PROMPTER = "org.freedesktop.secrets", "org.gnome.keyring.SystemPrompter"
LOGIN = "/org/freedesktop/secrets/collection/login"

if not all(map(shutil.which, ("dbus-daemon", "gnome-keyring-daemon"))):
    pytest.skip("needs gnome-keyring and dbus (apt install)", allow_module_level=True)

# ruff: noqa: E402 (jeepney is installed on Linux alone)
from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call, new_method_return
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg


class GnomeKeyring:
    def __init__(self, address):
        self.address = address
        #: What the user does with a dialog: "ignore", "cancel" or "unlock".
        self.answer = "ignore"
        self.dialogs = 0

    def lock(self):
        with closing(open_dbus_connection(self.address)) as bus:
            _call(bus, "org.freedesktop.Secret.Service", "Lock", "ao", [LOGIN])

    def unlock(self):
        """As a login does, with no dialog."""
        with closing(open_dbus_connection(self.address)) as bus:
            service = "org.freedesktop.Secret.Service"
            _, session = _call(bus, service, "OpenSession", "sv", "plain", ("s", ""))
            secret = (session, b"", PASSWORD.encode(), "text/plain")
            internal = "org.gnome.keyring.InternalUnsupportedGuiltRiddenInterface"
            _call(bus, internal, "UnlockWithMasterPassword", "o(oayays)", LOGIN, secret)

    def show_dialogs(self, bus, done):
        while not done.is_set():
            with suppress(TimeoutError):
                message = bus.receive(timeout=0.1)
                if message.header.message_type == MessageType.method_call:
                    self._answer(bus, message)

    def _answer(self, bus, message):
        fields = message.header.fields
        if fields[HeaderFields.member] == "GetAll":
            return bus.send(new_method_return(message, "a{sv}", ({},)))
        bus.send(new_method_return(message))
        interface = "org.gnome.keyring.internal.Prompter.Callback"
        caller = DBusAddress(message.body[0], fields[HeaderFields.sender], interface)
        match fields[HeaderFields.member]:
            case "BeginPrompting":
                bus.send(new_method_call(caller, "PromptReady", "sa{sv}s", ("", {}, "")))
            case "PerformPrompt":
                self.dialogs += 1
                if self.answer == "unlock":
                    self.unlock()
                if self.answer != "ignore":
                    bus.send(new_method_call(caller, "PromptReady", "sa{sv}s", ("no", {}, "")))
            case "StopPrompting":
                bus.send(new_method_call(caller, "PromptDone"))


def _call(bus, interface, method, signature, *body):
    service = DBusAddress("/org/freedesktop/secrets", SECRETS, interface)
    message = new_method_call(service, method, signature, body)
    return unwrap_msg(bus.send_and_get_reply(message, timeout=60))


@contextmanager
def _running(command, env):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running_gnome_keyring(*, with_login=True):
    with ExitStack() as stack:
        # A socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "bus.conf").write_text(BUS.format(folder / "bus"))
        ring = GnomeKeyring(f"unix:path={folder / 'bus'}")
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)}
        env["DBUS_SESSION_BUS_ADDRESS"] = ring.address
        stack.enter_context(_running(["dbus-daemon", f"--config-file={folder}/bus.conf"], env))

        def connected():
            with suppress(OSError):
                return open_dbus_connection(ring.address)

        bus = stack.enter_context(closing(wait_for(connected)))
        command = ["gnome-keyring-daemon", "--foreground", "--components=secrets"]
        daemon = stack.enter_context(_running([*command, *["--unlock"] * with_login], env))
        daemon.stdin.write(PASSWORD.encode())
        daemon.stdin.close()
        wait_for(lambda: bus.send_and_get_reply(message_bus.NameHasOwner(SECRETS)).body[0])
        bus.send_and_get_reply(message_bus.RequestName(PROMPTER))
        done = threading.Event()
        window = threading.Thread(target=ring.show_dialogs, args=(bus, done))
        window.start()
        stack.callback(window.join)
        stack.callback(done.set)
        yield ring
