"""`skillmemctl mcp`, spoken to line by line as an agent does."""

import json
import subprocess
import sys

GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Relay:
    """`modern` chooses the protocol of 2026-07-28, which has no handshake."""

    def __init__(self, home, *, cwd=None, modern=False, program=None):
        self.process = subprocess.Popen(
            [*(program or [sys.executable, "-m", "skillmemctl"]), "mcp", "--agent", "gemini"],
            env=home.env,
            cwd=cwd or home.path,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._meta = {"_meta": ENVELOPE} if modern else {}
        self._count = 0
        self.opening = self.ask("server/discover") if modern else self.ask("initialize", **GREETING)
        if not modern:
            self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.stdin.close()
        with self.process.stdout:
            assert self.process.stdout.read() == b""
        assert self.process.wait(60) == 0

    def send(self, message):
        data = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(data + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, /, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params | self._meta}
        self.send({"jsonrpc": "2.0", **request})
        reply = self.receive()
        assert reply["id"] == self._count and "result" in reply, reply
        return reply["result"]

    def tools(self):
        return self.ask("tools/list")["tools"]

    def use(self, tool, /, *, fails=False, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert result.get("isError", False) == fails, result
        return result["content"][0]["text"]
