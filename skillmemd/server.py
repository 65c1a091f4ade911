"""The Unix socket: who may connect, and how bytes become requests."""

import errno
import fcntl
import os
import select
import socket
import struct
import sys
import termios
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from pathlib import Path

import anyio

from skillmemd import protocol
from skillmemd.atomic import private_dir
from skillmemd.engine.delivery import Delivery
from skillmemd.engine.timers import Timers, next_poll
from skillmemd.engine.troubles import describe_os_error, report_bug
from skillmemd.errors import BadRequest, SkillmemError
from skillmemd.handlers.dispatch import Dispatcher
from skillmemd.handlers.hooks import Hooks
from skillmemd.logs import log
from skillmemd.paths import SOCKET_NAME, Paths

#: A client that stalls in the middle of a request or a reply is dropped after this long.
STALL_S = 10.0
#: Past this many connections, the one that has waited longest for its client is dropped.
MAX_CONNECTIONS = 200
#: The most bytes of unfinished requests that we hold, over all connections.
MAX_BUFFERED = 3 * protocol.REQUEST_LIMIT
_SMALL_REQUEST = 2**16
_LONGEST_HOOK_S = 2.0


@contextmanager
def listening(paths: Paths) -> Iterator[socket.socket]:
    """Bind the socket. The caller holds the daemon's lock."""
    try:
        folder = private_dir(paths.runtime)
        if folder != paths.data and _answers_in(folder):
            # A daemon of another home has the same runtime folder.
            folder = paths.data
    except OSError:
        # XDG_RUNTIME_DIR outlives its folder after `su`, and in containers.
        folder = paths.data
    path = folder / SOCKET_NAME
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            for stale in (path, paths.socket):
                stale.unlink(missing_ok=True)
            # Bound by a short relative name, since a socket's path is limited to 103 bytes.
            with chdir(folder):
                listener.bind(SOCKET_NAME)
            os.chmod(path, 0o600)
            if path != paths.socket:
                paths.socket.symlink_to(path)
        except OSError as error:
            raise SkillmemError(
                f"Cannot create the socket {path}: {error.strerror}. Make its folder writable, "
                "or set SKILLMEM_HOME to one that is."
            ) from None
        listener.listen(1024)
        listener.setblocking(False)
        try:
            yield listener
        finally:
            for own in (path, paths.socket):
                with suppress(OSError):
                    own.unlink()


def _answers_in(folder: Path) -> bool:
    with chdir(folder), socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(SOCKET_NAME) in (0, errno.EAGAIN)


class Server:
    """Works on bare sockets: a hook's whole budget is a few turns of the event loop."""

    def __init__(self, paths: Paths, timers: Timers, dispatcher: Dispatcher, hooks: Hooks) -> None:
        self._paths, self._timers, self._dispatcher, self._hooks = paths, timers, dispatcher, hooks
        self._connections = 0
        self._buffered = 0
        #: The connections that wait for their client, longest first.
        self._waiting: dict[socket.socket, anyio.CancelScope] = {}

    async def serve(self, listener: socket.socket) -> None:
        async with anyio.create_task_group() as connections:
            while True:
                await anyio.wait_readable(listener)
                try:
                    client, _ = listener.accept()
                except (BlockingIOError, ConnectionAbortedError):
                    continue
                except OSError as error:
                    if error.errno not in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS):
                        raise
                    self._drop_longest_waiting()
                    await anyio.sleep(0.1)
                    continue
                if self._connections >= MAX_CONNECTIONS:
                    self._drop_longest_waiting()
                connections.start_soon(self._connection, client)

    async def stay_reachable(self) -> None:
        """Listen again if the socket is removed, as XDG_RUNTIME_DIR is at the last logout."""
        paths = self._paths
        with ExitStack() as listeners:
            async with anyio.create_task_group() as serving:
                while True:
                    await next_poll()
                    # Without the lock, the data folder is gone too, and we are about to exit.
                    if not os.path.exists(paths.socket) and os.path.exists(paths.lock):
                        with suppress(SkillmemError):
                            again = listening(paths._replace(runtime=paths.data))
                            serving.start_soon(self.serve, listeners.enter_context(again))

    def _drop_longest_waiting(self) -> None:
        if self._waiting:
            self._waiting.pop(next(iter(self._waiting))).cancel()

    async def _connection(self, client: socket.socket) -> None:
        self._connections += 1
        with client, suppress(OSError):
            client.setblocking(False)
            uid, pid = peer_of(client)
            if uid == os.geteuid():
                await self._converse(client, pid)
        self._connections -= 1

    async def _converse(self, client: socket.socket, pid: int) -> None:
        buffer = bytearray()
        try:
            while request := await self._next_request(client, buffer):
                self._timers.note_request()
                if request.startswith(protocol.HOOK_MARK):
                    await self._hook_call(client, request, pid)
                    return
                if request.strip():
                    await self._send(client, await self._operation(request))
                # None of that need wait, so a client that never pauses could keep the loop.
                await anyio.lowlevel.checkpoint()
        except BadRequest as error:
            from_hook = buffer.startswith(protocol.HOOK_MARK)
            buffer.clear()
            if from_hook:
                # Any reply would be printed, and the agent would take it for its hook's verdict.
                log.warning("hook call dropped", message=str(error))
            else:
                await self._refuse(client, error)

    async def _hook_call(self, client: socket.socket, request: bytes, pid: int) -> None:
        delivery, taken = Delivery(), False
        try:
            reply = await self._hooks.answer(*protocol.split_hook_call(request), pid, delivery)
            with suppress(OSError):
                # This fails if the hook has gone.
                await self._send(client, reply)
                taken = not reply or await _was_read(client)
        finally:
            # Also when a stop cancels the call, since the stop waits for those who wait for this.
            delivery.settle(taken=taken)

    async def _refuse(self, client: socket.socket, error: BadRequest) -> None:
        """Most clients read only once they have sent all, so the rest is taken and thrown away."""
        await self._send(client, protocol.failure(error.code, str(error)))
        client.shutdown(socket.SHUT_WR)
        with anyio.move_on_after(STALL_S):
            while await self._receive(client, STALL_S):
                await anyio.lowlevel.checkpoint()

    async def _next_request(self, client: socket.socket, buffer: bytearray) -> bytes:
        """One line, or a whole hook call; empty at the end of input."""
        searched = held = 0
        try:
            while True:
                if not buffer.startswith(protocol.HOOK_MARK):
                    if (end := buffer.find(b"\n", searched) + 1) > 0:
                        break
                    searched = len(buffer)
                data = await self._receive(client, STALL_S if buffer else float("inf"))
                if not data:
                    end = len(buffer)
                    break
                buffer += data
                held, self._buffered = held + len(data), self._buffered + len(data)
                if len(buffer) > protocol.REQUEST_LIMIT:
                    limit = protocol.REQUEST_LIMIT // 2**20
                    raise BadRequest(f"A request is limited to {limit} MiB.", code="too_large")
                if self._buffered > MAX_BUFFERED and held > _SMALL_REQUEST:
                    raise BadRequest("Too many large requests at once. Try again.", code="busy")
        finally:
            self._buffered -= held
        request = bytes(buffer[:end])
        del buffer[:end]
        return request

    async def _receive(self, client: socket.socket, patience: float) -> bytes:
        while True:
            with suppress(BlockingIOError):
                return client.recv(2**16)
            with anyio.move_on_after(patience) as scope:
                self._waiting[client] = scope
                try:
                    await anyio.wait_readable(client)
                finally:
                    self._waiting.pop(client, None)
            if scope.cancelled_caught:
                raise TimeoutError

    async def _send(self, client: socket.socket, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[client.send(rest) :]
            except BlockingIOError:
                with anyio.fail_after(STALL_S):
                    await anyio.wait_writable(client)

    async def _operation(self, line: bytes) -> bytes:
        envelope = protocol.Envelope("")
        try:
            envelope = protocol.open_envelope(line)
            result = await self._dispatcher.answer(envelope.op, line)
            return protocol.success(result, envelope.client)
        except SkillmemError as error:
            return protocol.failure(error.code, str(error), envelope.client)
        except OSError as error:
            return protocol.failure("system", describe_os_error(error), envelope.client)
        except Exception as error:
            return protocol.failure("internal", report_bug(envelope.op, error), envelope.client)


async def _was_read(client: socket.socket) -> bool:
    """Whether the other end read all that we sent. A hook can run out of time with it waiting.

    Only Linux tells: it counts the unread bytes, and resets a connection that is closed on some.
    """
    if sys.platform != "linux":
        return True
    client.shutdown(socket.SHUT_WR)
    # Shielded, or a stop would count a reply as missed that was read a moment before.
    with select.epoll() as changes, anyio.fail_after(_LONGEST_HOOK_S, shield=True):
        changes.register(client, select.EPOLLOUT | select.EPOLLET)
        while True:
            changes.poll(0)
            # In this order: closing drops the unread bytes too, but only after the reset.
            unread = any(fcntl.ioctl(client, termios.TIOCOUTQ, bytes(4)))
            if client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                return False
            if not unread:
                return True
            await anyio.wait_readable(changes.fileno())


def peer_of(client: socket.socket) -> tuple[int, int]:
    """The user id and process id at the other end."""
    if sys.platform == "darwin":
        # SOL_LOCAL with LOCAL_PEERCRED and LOCAL_PEERPID, which Python does not name.
        _, uid = struct.unpack_from("II", client.getsockopt(0, 1, 76))
        return uid, client.getsockopt(0, 2)
    else:
        pid, uid, _ = struct.unpack(
            "iII", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
        return uid, pid
