"""Requests to the daemon. On every command's path, so its imports stay light."""

import _socket
import json
import os
import sys
from contextlib import suppress
from typing import Any

from skillmemd import __version__
from skillmemd.errors import BadRequest, DaemonDown, SkillmemError
from skillmemd.paths import SOCKET_NAME, Paths

_SOCKET_PATH_LIMIT = 103
#: Some work rightly takes minutes. After this much silence, we ask whether the daemon still lives.
PATIENCE_S = 20.0

#: The version of a daemon that answered and is not ours, for the command to mention at its end.
other_version: list[str] = []


def call(
    op: str, /, *, timeout: float | None = None, patience: float | None = None, **arguments: object
) -> Any:
    """The daemon's result. An argument that is None is left out.

    With no `timeout`, it waits for as long as the daemon answers a ping within `patience`.
    """
    request = _request(op, {name: value for name, value in arguments.items() if value is not None})
    patient = timeout is None and op != "ping"
    timeout = timeout or patience or PATIENCE_S
    connection = connect(Paths.from_environment(), timeout)
    chunks = [b""]
    try:
        # The daemon refuses a request that is too large before its end, and says so.
        with suppress(BrokenPipeError, ConnectionResetError):
            connection.sendall(request)
        while not chunks[-1].endswith(b"\n"):
            try:
                chunks.append(connection.recv(1 << 20))
            except TimeoutError:
                if not patient:
                    raise
                call("ping", patience=patience)
                continue
            if not chunks[-1]:
                raise ConnectionResetError
    except TimeoutError:
        raise SkillmemError(
            f"skillmemd did not answer within {timeout:g} s. Run `skillmemctl stop`, then "
            "`skillmemctl start`.",
            code="timeout",
        ) from None
    except OSError:
        raise DaemonDown(
            "skillmemd closed the connection before it answered. `skillmemctl start` starts it."
        ) from None
    finally:
        connection.close()
    reply = json.loads(b"".join(chunks))
    if "version" in reply:
        other_version[:] = [reply["version"]]
    if not reply["ok"]:
        raise SkillmemError(reply["error"]["message"], code=reply["error"]["code"])
    return reply["result"]


def _request(op: str, arguments: dict[str, object]) -> bytes:
    try:
        line = json.dumps({"op": op, "client": __version__, **arguments}, ensure_ascii=False)
        return line.encode() + b"\n"
    except UnicodeEncodeError:
        raise BadRequest(
            "An argument, or the name of this folder, is not UTF-8. Retype or rename it."
        ) from None


def connect(paths: Paths, timeout: float) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        if len(os.fsencode(paths.socket)) <= _SOCKET_PATH_LIMIT:
            connection.connect(str(paths.socket))
        else:
            _connect_by_short_name(connection, str(paths.data))
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError | NotADirectoryError):
            raise DaemonDown("skillmemd is not running. Run `skillmemctl start`.") from None
        raise SkillmemError(
            f"Cannot reach skillmemd at {paths.socket}: {error}. Run `skillmemctl doctor`."
        ) from None
    return connection


def _connect_by_short_name(connection: _socket.socket, folder: str) -> None:
    linux = sys.platform == "linux"
    descriptor = os.open(folder if linux else ".", os.O_RDONLY)
    try:
        if linux:
            connection.connect(f"/proc/self/fd/{descriptor}/{SOCKET_NAME}")
            return
        os.chdir(folder)
        try:
            connection.connect(SOCKET_NAME)
        finally:
            os.fchdir(descriptor)
    finally:
        os.close(descriptor)
