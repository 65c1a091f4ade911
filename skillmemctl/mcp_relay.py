"""`skillmemctl mcp`: passes an agent's messages to the daemon, and the replies back.

One runs for each session, so it imports only the standard library while the daemon answers.
"""

import json
import os
import threading
from contextlib import suppress
from typing import Any, NoReturn

from skillmemctl.client import call
from skillmemd.errors import DaemonDown, SkillmemError

#: After this much silence we ping the daemon, and after as much again we answer without it.
_TOOL_PATIENCE_S = 10.0
#: Some agents give a server only ten seconds to start and list its tools.
_START_PATIENCE_S = 3.0
_PATIENCE_WHILE_HUNG_S = 0.5
_INVALID_REQUEST = -32600


def relay(agent: str) -> None:
    """Serve on standard input and output until the agent closes them."""
    with suppress(KeyboardInterrupt, OSError):
        _Relay(agent).run()


class _Relay:
    def __init__(self, agent: str) -> None:
        session = os.environ.get("SKILLMEM_SESSION", "")
        self._caller = {"agent": _spellable(agent), "session": _spellable(session), "dir": _here()}
        self._hung = False
        self._writing = threading.Lock()
        # From here on, a stray `print` cannot spoil a reply.
        self._replies = os.dup(1)
        os.dup2(2, 1)

    def run(self) -> None:
        greeting = ""
        with open(0, encoding="utf-8", errors="replace", closefd=False) as lines:
            for line in lines:
                head = _head(line)
                method = head.get("method")
                if method == "initialize":
                    self._answer(line, "", head)
                    greeting = line
                elif method == "tools/call":
                    # A slow tool must not hold up the next.
                    threading.Thread(target=self._answer, args=(line, greeting, head)).start()
                # The server keeps nothing between messages, so it has no use for a notification.
                elif "id" in head or method is None:
                    self._answer(line, greeting, head)

    def _answer(self, line: str, greeting: str, head: dict[str, Any]) -> None:
        request = {"message": line, "greeting": greeting, **self._caller}
        patience = _PATIENCE_WHILE_HUNG_S if self._hung else _START_PATIENCE_S
        if head.get("method") == "tools/call":
            patience = _TOOL_PATIENCE_S
        try:
            reply = call("mcp", timeout=None, patience=patience, **request)
            self._hung = False
        except SkillmemError as error:
            self._hung = error.code == "timeout"
            if error.code in ("too_large", "busy"):
                refusal = {"code": _INVALID_REQUEST, "message": str(error)}
                reply = json.dumps({"jsonrpc": "2.0", "id": head.get("id"), "error": refusal})
            else:
                reply = _without_the_daemon(request, error)
        data = reply.encode() + b"\n" if reply else b""
        with self._writing, suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._replies, data) :]


def _without_the_daemon(request: dict[str, str], error: SkillmemError) -> str:
    from skillmemd.mcp.offline import reply_alone

    # Not asked again: a daemon that died with the request in hand may have carried it out.
    def refuse(op: str, **arguments: object) -> NoReturn:
        raise DaemonDown(str(error))

    if error.code == "unknown_op":
        # A daemon from before an upgrade knows the tools' operations, though not MCP.
        return reply_alone(call, **request)
    return reply_alone(refuse, **request)


def _head(line: str) -> dict[str, Any]:
    """A message's `id` and `method`, where it has them. The SDK judges the rest."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return {key: message[key] for key in ("id", "method") if key in message}
    return {}


def _here() -> str:
    """Empty if the folder is gone or its name is not UTF-8: skills must load there too."""
    with suppress(OSError):
        if (folder := os.getcwd()) == _spellable(folder):
            return folder
    return ""


def _spellable(text: str) -> str:
    return text.encode(errors="replace").decode()
